optswarm_library(gcc LLVM ir
  SOURCES assembly.cc boundaries.cc comparison.cc dialect.cc evaluation_order.cc
          helpers.cc likeness.cc link_units.cc
          merging.cc object_symbols.cc positions.cc running.cc selection.cc surroundings.cc
          trial_link.cc type_layouts.cc undefined.cc unit_store.cc
  USES optswarm::emit)
