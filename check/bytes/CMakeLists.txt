optswarm_library(check_bytes
  SOURCES aarch64.cc aarch64_relocations.cc elf.cc frame_rules.cc image.cc instructions.cc
          placement.cc proof.cc references.cc riscv.cc riscv_relocations.cc thumb.cc unwinding.cc
          walk.cc x86.cc
  USES optswarm::audit)
optswarm_use_llvm(optswarm_check_bytes)
