optswarm_library(equivalence SOURCES claim.cc solver.cc USES optswarm::emulator)
target_link_libraries(optswarm_equivalence PRIVATE ${Z3_LIBRARY})
optswarm_optimize(claim.cc)
