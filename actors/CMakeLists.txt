optswarm_library(actors
  SOURCES client.cc coordinator_actor.cc gateway.cc keys.cc link.cc node.cc tls_scribe.cc
          worker_actor.cc
  USES optswarm::coordinator optswarm::host)
target_link_libraries(optswarm_actors PRIVATE ${CAF_LIBRARIES} ${ZeroMQ_LINK_LIBRARIES} OpenSSL::SSL)
if(OPTSWARM_INSTRUMENT STREQUAL tsan)
  target_sources(optswarm_actors PRIVATE tsan.cc)
else()
  # For clang-tidy's sake.
  add_library(tsan_unused OBJECT EXCLUDE_FROM_ALL tsan.cc)
endif()
