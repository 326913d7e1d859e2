optswarm_library(search
  SOURCES decision.cc endings.cc episodes.cc function_episodes.cc head_start.cc judge.cc
          module_episodes.cc narrowing.cc own_choices.cc refining.cc shortlist.cc slowdown.cc
          speed_episodes.cc stopwatch.cc surveys.cc
  USES optswarm::session)
