optswarm_library(session SOURCES backend.cc monitor.cc retreat.cc runtime.cc USES optswarm::planners)
