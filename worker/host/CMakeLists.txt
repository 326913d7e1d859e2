optswarm_library(host
  SOURCES copies.cc health.cc host.cc session_host.cc session_slot.cc slot.cc worker.cc
  USES optswarm::sandbox optswarm::search optswarm::telemetry)
