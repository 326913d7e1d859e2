// Where the launcher keeps what it knows of an object that GCC compiled.
//
// That is a hidden file beside the object, so the object stays byte for byte GCC's. An archive does
// not say where its members came from, so an index in the user's cache leads from an object's
// digest to those files.
#pragma once

#include <optional>
#include <string_view>

#include "proto/program.pb.h"
#include "proto/versions.h"
#include "system/files.h"

namespace optswarm::gcc {

struct StoredUnit {
  /// Writes it to `file`, unless that cannot be written.
  void save() const;

  fs::path file;
  pb::GccUnit unit;
};

/// Replaces what was kept for the object at this path.
void keep_unit(const fs::path& object, const pb::GccUnit& unit);

/// For an object with this content, which is the file `holder` or a member of it. Of several, it is
/// the nearest to `holder`.
std::optional<StoredUnit> find_unit(std::string_view content, const fs::path& holder);

/// An ELF file, by itself or in an archive.
struct Member {
  /// Empty unless it is in an archive.
  std::string name;
  uint64_t offset = 0;
  std::string_view content;
};

/// None of a file that is neither ELF nor an archive that holds its members.
std::vector<Member> members_of(std::string_view file);

/// Whether the launcher has compiled the file, or a member of it, for GCC.
bool has_units(const fs::path& file);

}  // namespace optswarm::gcc
