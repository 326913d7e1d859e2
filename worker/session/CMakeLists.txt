optswarm_library(session SOURCES backend.cc monitor.cc runtime.cc USES optswarm::planners)
