#include "client/earlier.h"

#include <algorithm>

#include "client/results.h"
#include "proto/digest.h"
#include "proto/recipe_json.h"
#include "system/error.h"

namespace optswarm {

EarlierRun::EarlierRun(fs::path folder)
    : folder_(std::move(folder)),
      spec_(folder_.empty() ? pb::JobSpec() : recorded_job(folder_).value_or(pb::JobSpec())) {}

const pb::ProgramEntry& EarlierRun::entry_named(const std::string& name) const {
  const auto entry = std::ranges::find(spec_.programs(), name, &pb::ProgramEntry::name);
  return entry != spec_.programs().end() ? *entry : pb::ProgramEntry::default_instance();
}

pb::Program EarlierRun::same_program(const Input& input) const {
  // Release 0.1.0 did without this flag, which only adds a table for the linker.
  pb::Program plain = input.loaded.program();
  auto& flags = *plain.mutable_llc_flags();
  flags.erase(std::remove(flags.begin(), flags.end(), "-addrsig"), flags.end());
  // And earlier releases without a link's frames, which only save time.
  pb::Program frameless = input.loaded.program();
  if (frameless.has_link()) frameless.mutable_compiler_build()->clear_frames();
  const std::string& stored = entry_named(input.name).digest();
  if (!stored.empty() && digest_of(canonical_bytes(frameless)) == stored) return frameless;
  return !stored.empty() && digest_of(canonical_bytes(plain)) == stored ? plain
                                                                        : input.loaded.program();
}

std::optional<pb::Recipe> EarlierRun::recipe_before_edit(const pb::ProgramEntry& entry) const {
  const std::string& stored = entry_named(entry.name()).digest();
  if (stored.empty() || stored == entry.digest()) return std::nullopt;
  try {
    return recipe_named(folder_, entry.name());
  } catch (const Error&) {
    return std::nullopt;  // This run will write it anew.
  }
}

std::optional<pb::Recipe> recipe_named(const fs::path& folder, const std::string& name) {
  std::error_code unused;
  for (const fs::path& file :
       {folder / (name + ".recipe"), folder / (name + ".json"), folder / name / "recipe.json",
        folder / "programs" / name / "recipe.json", folder / name / (name + ".recipe"),
        folder / "programs" / name / (name + ".recipe")}) {
    if (fs::exists(file, unused)) return read_recipe(file);
  }
  return std::nullopt;
}

}  // namespace optswarm
