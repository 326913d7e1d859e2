optswarm_library(search
  SOURCES edits.cc endings.cc episodes.cc function_episodes.cc function_planner.cc
          function_rounds.cc inlining.cc judge.cc module_episodes.cc module_planners.cc
          narrowing.cc shortlist.cc stopwatch.cc strategies.cc
  USES optswarm::session)
