optswarm_library(proof LLVM machine
  SOURCES code.cc conventions.cc frames.cc literals.cc liveness.cc order.cc preserved.cc
          registers.cc rewriting.cc rows.cc sharing.cc state.cc stretch.cc stub_rules.cc target.cc
          throwing.cc
  USES optswarm::equivalence)
