optswarm_library(emulator
  SOURCES aim.cc arithmetic.cc calls.cc code.cc compare.cc cpu.cc difference.cc explorer.cc
          floats.cc habits.cc image.cc memory.cc pairing.cc steering.cc translator.cc wording.cc
          world.cc
  USES optswarm::proto)
optswarm_optimize(arithmetic.cc cpu.cc memory.cc world.cc)
