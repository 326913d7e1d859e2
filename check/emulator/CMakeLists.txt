optswarm_library(emulator
  SOURCES arithmetic.cc calls.cc code.cc compare.cc cpu.cc difference.cc explorer.cc floats.cc
          image.cc memory.cc pairing.cc translator.cc wording.cc world.cc
  USES optswarm::proto)
optswarm_optimize(arithmetic.cc cpu.cc memory.cc world.cc)
