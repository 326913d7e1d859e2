// The compiler launcher: it stands before a build's compiler, and applies recipes to what that
// makes.
#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "project/compiler_args.h"
#include "proto/recipe.pb.h"
#include "proto/versions.h"

namespace optswarm {

/// One call of the launcher.
struct Launch {
  /// The compiler's own command line.
  std::vector<std::string> words;
  /// Empty if there are none to apply.
  fs::path recipes{};
  /// Where links are recorded; empty if they are not.
  fs::path record{};
  /// Adds -flto to clang's compiles and links.
  bool add_lto = false;
  /// Fails the build where a recipe is missing or not applied.
  bool strict = false;
  /// A link that has no recipe gets the presets.
  bool quick = false;
};

/// Runs the command, and returns its exit status. Throws Error for a strict launch that lost a
/// gain.
int launch(Launch call);

// The rest is for the launcher's own files.

struct FoundRecipe {
  /// What stands in for a recipe under `quick`.
  static FoundRecipe presets();

  /// Empty for the presets.
  fs::path file;
  pb::Recipe recipe;
};

/// What became of a recipe.
struct Applied {
  /// The plain compiler's.
  int status = 0;
  /// Why the plain compiler's output stands, if it does.
  std::string declined{};
  /// Functions that got the baseline, and what the guards overruled.
  std::vector<std::string> stale{};
  std::vector<std::string> overruled{};
  /// For the log: how a link compares with the plain one.
  std::string sizes{};
  /// Build.drift
  std::string drift{};
};

/// The plain compiler always runs, so its diagnostics, dependency files and exit status are the
/// build's. The recipe's object then replaces its object, if that is smaller.
Applied compile_unit(const Launch& call, const CompilerArgs& args, const FoundRecipe& found);

/// Runs GCC as it is, and keeps clang's reading of each source beside its object. Returns GCC's
/// exit status.
int compile_with_gcc(const Launch& call, const CompilerArgs& args);

/// Whether the launcher has compiled one of a link's inputs in that way.
bool has_gcc_units(const CompilerArgs& args);

/// Links by the recipe, under the audit. The plain command runs if that gives no smaller file.
Applied link_program(const Launch& call, const CompilerArgs& args, const FoundRecipe& found);

/// Builds with cargo, and links its binary anew by the recipe. `file` becomes the binary.
Applied build_cargo_binary(const Launch& call, fs::path& file);

/// Runs the plain command with the launcher's own streams, and returns its exit status.
int run_plain(const std::vector<std::string>& words, std::vector<std::string> environment = {});

/// Why `compiler` cannot have its output replaced, if that is so.
std::optional<std::string> objection_to_compiler(const std::string& compiler);

/// Runs `work` in a child, so that a crash of LLVM costs only the gain. The launcher has one
/// thread, so it can fork without exec, and saves loading LLVM again.
class Attempt {
 public:
  explicit Attempt(const std::function<Applied()>& work);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt();

  /// What `work` returned; an error or a crash is a reason to decline. Throws its Trouble.
  Applied finish();

 private:
  Fd answer_ = memory_file();
  Fd errors_ = memory_file();
  /// The child's TMPDIR, since it ends without destructors.
  TempFolder scratch_;
  pid_t pid_;
};

}  // namespace optswarm
