# Parsing the same headers again for each file would be much of the build's time.
set(common_headers <algorithm> <chrono> <filesystem> <functional> <iostream> <map> <memory>
  <optional> <set> <thread> <fmt/format.h> <google/protobuf/generated_message_reflection.h>
  <google/protobuf/map_field_inl.h> <google/protobuf/message.h>)
file(CONFIGURE OUTPUT common_headers.cc CONTENT "")
add_library(common_headers OBJECT ${PROJECT_BINARY_DIR}/common_headers.cc)
target_link_libraries(common_headers PRIVATE fmt::fmt Threads::Threads)
target_precompile_headers(common_headers PRIVATE ${common_headers})
