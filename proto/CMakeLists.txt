set(generated_dir ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${generated_dir})
foreach(name api cluster program recipe sandbox search session store)
  list(APPEND protos ${CMAKE_CURRENT_SOURCE_DIR}/${name}.proto)
  list(APPEND generated ${generated_dir}/proto/${name}.pb.cc ${generated_dir}/proto/${name}.pb.h)
endforeach()
add_custom_command(OUTPUT ${generated} DEPENDS ${protos}
  COMMAND protobuf::protoc -I ${PROJECT_SOURCE_DIR} --cpp_out=${generated_dir} ${protos})
set_source_files_properties(${generated} PROPERTIES COMPILE_OPTIONS -w)

optswarm_library(proto
  SOURCES checked.cc comparison.cc digest.cc episode_range.cc frame.cc machine_checks.cc recipe_json.cc
          recipe_fields.cc recipe_text.cc recipe_text_reader.cc short_names.cc versions.cc ${generated}
  USES optswarm::system protobuf::libprotobuf ${XXHASH_LIBRARY})
target_include_directories(optswarm_proto SYSTEM PUBLIC $<BUILD_INTERFACE:${generated_dir}>)
target_compile_definitions(optswarm_proto PRIVATE OPTSWARM_VERSION="${PROJECT_VERSION}")
target_link_libraries(optswarm_proto PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
