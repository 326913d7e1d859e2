#include "client/load_cache.h"

#include <algorithm>

#include "proto/digest.h"
#include "system/any_bytes.h"
#include "system/error.h"

namespace optswarm {
namespace {

/// Of what was asked, and of the answer, which may have been cut short.
std::string seal(const Input& input, std::string_view content) {
  std::string asked = canonical_bytes(input.asked) + stamp_of("/proc/self/exe");
  std::error_code unused;
  asked += fs::current_path(unused).string();
  for (const char* name : {"CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "SOURCE_DATE_EPOCH"})
    asked += fmt::format("\n{}", getenv(name) != nullptr ? getenv(name) : "");
  return digest_of(asked + digest_of(content));
}

}  // namespace

bool LoadCache::recall(Input& input) const {
  const fs::path file = folder_ / digest_of(input.name);
  std::error_code unused;
  if (!fs::is_regular_file(file, unused)) return false;
  const std::string bytes = read_file(file, SIZE_MAX);
  const size_t length = std::min(bytes.size(), digest_of("").size());
  pb::LoadedProgram loaded;
  if (bytes.substr(0, length) != seal(input, bytes.substr(length)) ||
      !loaded.ParseFromString(bytes.substr(length)))
    return false;
  for (const pb::Stamp& stamp : loaded.stamps()) {
    if (stamp_of(fs::path(from_utf8(input.source.directory())) / stamp.path()) != stamp.stamp())
      return false;
  }
  loaded.clear_stamps();
  input.loaded = std::move(loaded);
  return true;
}

void LoadCache::keep(const Input& input) const {
  // Flags that had to be dropped are found only by trying them.
  if (input.loaded.stamps().empty() || input.source.flags_size() != input.asked.flags_size())
    return;
  const std::string content = input.loaded.SerializeAsString();
  write_scratch(folder_ / digest_of(input.name), seal(input, content) + content);
}

}  // namespace optswarm
