add_subdirectory(ir)
add_subdirectory(link/preload)
add_subdirectory(guards)
add_subdirectory(passes)
add_subdirectory(choices)
add_subdirectory(wasm)
add_subdirectory(link)
add_subdirectory(inspect)
add_subdirectory(checks)
add_subdirectory(emit)
add_subdirectory(gcc)
add_subdirectory(load)
add_subdirectory(speed)
add_subdirectory(lab)
add_subdirectory(gym)
optswarm_library(llvm LLVM ir
  SOURCES llvm_backend.cc llvm_environment.cc machine_runs.cc mining.cc reference.cc quick.cc
          replay.cc source_files.cc
  USES optswarm::gym optswarm::speed)
