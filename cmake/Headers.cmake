# The headers that are installed. A header that a release has installed stays here for good.
set(include_dir ${CMAKE_INSTALL_INCLUDEDIR}/optswarm)

# optswarm_install_headers(FOLDER name...)
function(optswarm_install_headers folder)
  list(TRANSFORM ARGN REPLACE ".+" "${folder}/\\0.h")
  install(FILES ${ARGN} DESTINATION ${include_dir}/${folder})
endfunction()

# optswarm_forward(OLD new...) installs a header at the path OLD that includes the new ones.
function(optswarm_forward old)
  list(TRANSFORM ARGN REPLACE ".+" "#include \"\\0\"\n")
  list(JOIN ARGN "" includes)
  file(CONFIGURE OUTPUT forwarding/${old} CONTENT "// This header has moved.\n#pragma once\n\n${includes}")
  cmake_path(GET old PARENT_PATH folder)
  install(FILES ${PROJECT_BINARY_DIR}/forwarding/${old} DESTINATION ${include_dir}/${folder})
endfunction()

# optswarm_moved(FROM TO name... [ALSO header...]) forwards headers that only changed their folder.
function(optswarm_moved from to)
  cmake_parse_arguments(ARG "" "" ALSO ${ARGN})
  foreach(name IN LISTS ARG_UNPARSED_ARGUMENTS)
    optswarm_forward(${from}/${name}.h ${to}/${name}.h ${ARG_ALSO})
  endforeach()
endfunction()

optswarm_install_headers(actors client gateway keys messages node tls_scribe)
optswarm_install_headers(cli command_line flags progress recipe_audit replay shared_flags summary
  watch)
optswarm_install_headers(client csv data_set earlier hot_code inputs load_cache regions report results)
optswarm_install_headers(coordinator blobs closing closing_time database deciding followers job job_table memory
  open_round parts preparation released_names scheduler search session_router sliced_surveys
  soundness store task_queue)
optswarm_install_headers(launcher launch recipes)
optswarm_install_headers(machine/arch architecture attributes instructions liveness short_forms
  sizes stub_parts)
optswarm_install_headers(machine arguments block_order conventions function_order late_passes
  observer outliner packing registers released_names reserved shared_frames stubs units)
optswarm_install_headers(project cargo compiler_args compilers database link_records link_stamps
  linker_call options)
optswarm_install_headers(proto comparison digest episode_range frame options planner recipe_json
  versions)
optswarm_install_headers(search call_trials chains edits function_planner function_rounds inlining
  module_planners objective race rng scores shares slices spare_chains spare_mines speed_model
  speed_planner strategies)
optswarm_install_headers(system error files instrumented lru_cache name_set network process
  resources signals text trouble units)
optswarm_install_headers(telemetry coordinator_metrics endpoint log registry worker_metrics)
optswarm_install_headers(worker/episodes decision episodes head_start judge narrowing shortlist
  stopwatch)
optswarm_install_headers(worker/host health host session_host session_slot slot worker)
optswarm_install_headers(worker/sandbox channel sandbox trail_page)
optswarm_install_headers(worker/session backend function_lab monitor runtime)
foreach(name api cluster program recipe sandbox search session store)
  install(FILES proto/${name}.proto ${PROJECT_BINARY_DIR}/generated/proto/${name}.pb.h
    DESTINATION ${include_dir}/proto)
endforeach()

# The paths that c3afb5a and 4cf665b installed.
optswarm_moved(cli project compiler_args)
optswarm_moved(cli client csv inputs report results)
optswarm_moved(worker/machine machine arguments block_order conventions function_order late_passes
  outliner packing registers shared_frames stubs units ALSO machine/released_names.h)
optswarm_moved(worker/machine machine/arch instructions liveness ALSO machine/released_names.h)
optswarm_moved(worker/search worker/episodes decision episodes head_start judge narrowing shortlist
  stopwatch)
optswarm_moved(worker/search search edits function_planner function_rounds inlining module_planners
  rng strategies)
optswarm_forward(coordinator/spread.h coordinator/released_names.h)
optswarm_forward(search/work_graph.h coordinator/released_names.h)
optswarm_forward(worker/machine/register_costs.h machine/released_names.h)
