// Compiles with GCC, and keeps bitcode beside each object.

#include <deque>

#include "compiler/gcc/unit_store.h"
#include "compiler/load/gcc_front_end.h"
#include "launcher/dependencies.h"
#include "launcher/launch.h"
#include "launcher/recipes.h"
#include "project/gcc_translation.h"
#include "proto/digest.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

/// Clang reads one source while GCC compiles.
class Reading {
 public:
  Reading(const CompilerArgs& args, const std::string& source)
      : object_(args.output.empty() ? fs::path(source).filename().replace_extension(".o")
                                    : fs::path(args.output)),
        unit_(gcc::unit_of(quiet_command(args), source, ".")),
        attempt_([this] {
          gcc::read_source(unit_);
          if (!write_all(answer_.get(), unit_.SerializeAsString()))
            fail("cannot write to memory: {}", errno_text());
          return Applied();
        }) {}

  void keep() {
    if (!fs::is_regular_file(object_)) return;
    if (const std::string crash = attempt_.finish().declined; !crash.empty()) {
      unit_.set_doubt("clang does not compile it: " + first_line(crash));
    } else {
      unit_.ParseFromString(read_tail(answer_.get(), kMaxMessageBytes));
    }
    unit_.set_object_digest(digest_of(read_file(object_, SIZE_MAX)));
    gcc::keep_unit(object_, unit_);
  }

  [[nodiscard]] const fs::path& object() const { return object_; }

 private:
  fs::path object_;
  pb::GccUnit unit_;
  Fd answer_ = memory_file();
  Attempt attempt_;
};

}  // namespace

int compile_with_gcc(const Launch& call, const CompilerArgs& args) {
  std::deque<Reading> readings;
  for (const std::string& source : args.inputs) {
    if (source != "-" && is_c_family(source, args.flags)) readings.emplace_back(args, source);
  }
  const int status = run_plain(call.words);
  if (status != 0) return status;
  // Few build tools ask a link what it read, so its objects answer for its recipe.
  std::vector<fs::path> recipes;
  if (!call.recipes.empty()) recipes = recipe_files(call.recipes);
  for (Reading& reading : readings) {
    reading.keep();
    if (!recipes.empty()) depend_on(args, reading.object(), call.recipes, recipes);
  }
  return 0;
}

bool has_gcc_units(const CompilerArgs& args) {
  return std::ranges::any_of(args.inputs, gcc::has_units);
}

}  // namespace optswarm
