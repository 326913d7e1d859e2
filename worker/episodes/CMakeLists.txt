optswarm_library(search
  SOURCES decision.cc endings.cc episodes.cc function_episodes.cc head_start.cc judge.cc
          module_episodes.cc narrowing.cc shortlist.cc speed_episodes.cc stopwatch.cc surveys.cc
  USES optswarm::session)
