optswarm_library(planners
  SOURCES call_trials.cc chains.cc edits.cc function_planner.cc function_results.cc
          function_rounds.cc inlining.cc mining.cc module_planners.cc objective.cc presets.cc
          race.cc shares.cc slices.cc spare_chains.cc spare_mines.cc speed_model.cc
          speed_planner.cc strategies.cc
  USES optswarm::proto)
