optswarm_library(link LLVM ir
  SOURCES link_command.cc link_merging.cc link_packing.cc linker.cc linker_behind.cc overflow.cc
          placement_probe.cc plain_object.cc shipping.cc
          debug_names.cc global_pointer.cc unwind_entries.cc wasm_rewriting.cc wrapper_files.cc
  USES optswarm::choices optswarm::project optswarm::wasm)
