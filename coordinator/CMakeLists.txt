optswarm_library(coordinator
  SOURCES blobs.cc closing.cc closing_time.cc database.cc followers.cc job.cc job_api.cc
          job_table.cc lasting_ids.cc memory.cc open_round.cc parts.cc preparation.cc
          program_memory.cc scheduler.cc scheduler_trouble.cc search.cc search_memory.cc
          search_spares.cc search_tasks.cc session_router.cc sliced_surveys.cc soundness.cc store.cc
  USES optswarm::planners optswarm::telemetry)
target_link_libraries(optswarm_coordinator PRIVATE SQLite::SQLite3)
