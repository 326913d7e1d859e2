optswarm_library(system
  SOURCES any_bytes.cc file_batch.cc files.cc network.cc process.cc resources.cc scratch.cc
          signals.cc text.cc trouble.cc units.cc
  USES fmt::fmt Threads::Threads)
optswarm_use_llvm(optswarm_system)
