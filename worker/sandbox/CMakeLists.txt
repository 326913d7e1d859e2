optswarm_library(sandbox SOURCES channel.cc sandbox.cc trail_page.cc USES optswarm::session)
