optswarm_library(coordinator
  SOURCES blobs.cc job.cc job_api.cc job_table.cc scheduler.cc search.cc session_router.cc
          soundness.cc store.cc
  USES optswarm::proto optswarm::telemetry)
target_link_libraries(optswarm_coordinator PRIVATE SQLite::SQLite3)
