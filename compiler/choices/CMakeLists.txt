optswarm_library(choices LLVM ir
  SOURCES action_space.cc catalog.cc choices.cc conventions.cc earlier.cc function_choices.cc
          knobs.cc link_choices.cc move_model.cc targets.cc tweaks.cc wasm_steps.cc
  USES optswarm::passes optswarm::session)
optswarm_embed(optswarm_choices kLearned learned.txt)
optswarm_optimize(move_model.cc)
