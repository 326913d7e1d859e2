optswarm_library(checks LLVM ir
  SOURCES byte_proof.cc encodings.cc recorder.cc
          comparing.cc link_audit.cc proof.cc signatures.cc stack_bound.cc taking_back.cc
  USES optswarm::check_bytes optswarm::check_ir optswarm::emulator optswarm::inspect optswarm::link
       optswarm::proof)
