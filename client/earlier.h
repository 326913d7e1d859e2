// What earlier runs have left for a new job.
#pragma once

#include <optional>

#include "client/inputs.h"
#include "proto/api.pb.h"

namespace optswarm {

/// A folder of results that a job is about to use again.
class EarlierRun {
 public:
  explicit EarlierRun(fs::path folder);

  /// Empty if there was none.
  [[nodiscard]] const std::string& job_id() const { return spec_.id(); }

  [[nodiscard]] const pb::SearchOptions& options() const { return spec_.options(); }

  /// The program as that run stored it, if it means the same as `input`'s; else `input`'s own.
  [[nodiscard]] pb::Program same_program(const Input& input) const;

  /// The recipe that it found for another version of this program, if any.
  [[nodiscard]] std::optional<pb::Recipe> recipe_before_edit(const pb::ProgramEntry& entry) const;

 private:
  [[nodiscard]] const pb::ProgramEntry& entry_named(const std::string& name) const;

  fs::path folder_;
  pb::JobSpec spec_;
};

/// NAME.json, NAME/recipe.json or programs/NAME/recipe.json of a folder, or else NAME.recipe in one
/// of those places.
std::optional<pb::Recipe> recipe_named(const fs::path& folder, const std::string& name);

}  // namespace optswarm
