#pragma once

// What a compiler implements to be searched and served. A backend knows nothing of sockets or
// actors, runs on one thread in a sandbox process, and reports expected failures by throwing Error.
// It must be deterministic: the same actions on the same program give the same state.

#include <atomic>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proto/cluster.pb.h"
#include "worker/session/function_lab.h"
#include "worker/session/monitor.h"

namespace optswarm {

/// A program being transformed. It never outlives its Environment.
class CompilationSession {
 public:
  CompilationSession() { ++alive_; }
  CompilationSession(const CompilationSession& /*other*/) : CompilationSession() {}
  CompilationSession& operator=(const CompilationSession&) = default;
  virtual ~CompilationSession() { --alive_; }

  /// How many this process has. One that is left when every Environment has ended is a leak.
  static size_t alive() { return alive_; }

  /// Applies the catalog's action with this index, and returns whether that changed the program.
  virtual bool apply(uint32_t action) = 0;

  /// `space` is one of Backend::observation_spaces().
  virtual pb::Observation observe(const std::string& space) = 0;

  /// An independent copy; or null, and the runtime makes one by replay.
  virtual std::unique_ptr<CompilationSession> fork() { return nullptr; }

  /// A setting or query of the backend's own.
  virtual std::string parameter(const std::string& key, const std::string& value);

 private:
  static inline std::atomic<size_t> alive_ = 0;
};

/// One program under one catalog and objective.
struct Subject {
  pb::Program program;
  pb::Catalog catalog;
  pb::SearchOptions options;
};

/// A backend's hold on one Subject, with whatever it caches for it.
class Environment {
 public:
  explicit Environment(Subject subject) : subject_(std::move(subject)) {}
  virtual ~Environment() = default;

  [[nodiscard]] const pb::Program& program() const { return subject_.program; }
  [[nodiscard]] const pb::Catalog& catalog() const { return subject_.catalog; }
  [[nodiscard]] const pb::SearchOptions& options() const { return subject_.options; }

  /// A session on the unchanged program.
  virtual std::unique_ptr<CompilationSession> start() = 0;

  /// The scalar observation that steers a session: the objective, or a cheaper estimate of it.
  [[nodiscard]] virtual std::string guide() const { return options().objective(); }

  /// Spells a candidate out.
  virtual pb::Recipe recipe(const pb::Candidate& candidate);

  /// The way back, for a search to start from a result for an earlier version of the program.
  virtual std::optional<pb::Candidate> candidate(const pb::Recipe& /*recipe*/) {
    return std::nullopt;
  }

  /// Carries a recipe out from the unchanged program. This score is the one that counts. Throws
  /// Error if the result is not valid. The object may be left out unless `with_object`. By default
  /// it replays the actions, and takes the observation "program" as the result.
  virtual pb::Build build(const pb::Recipe& recipe, bool with_object);

  /// The same for a result that will ship, with what checks a backend spares its many candidates.
  virtual pb::Build build_to_ship(const pb::Recipe& recipe) { return build(recipe, true); }

  /// As much of that as gives Build.bitcode, which is all that `compare` needs.
  virtual pb::Build optimise(const pb::Recipe& recipe) { return build(recipe, false); }

  /// Runs the program and a build of it on the same inputs. Empty if the backend cannot.
  virtual pb::Comparison compare(const pb::Build& /*build*/) { return {}; }

  /// Runs the machine code of the build of `recipe`. Empty if the backend cannot.
  virtual pb::Comparison run_machine_code(const pb::Recipe& /*recipe*/,
                                          const pb::Build& /*build*/) {
    return {};
  }

  /// The stock command that runs these passes on input.bc, without its output; empty if none does.
  virtual std::string pass_command(const std::string& /*passes*/) { return ""; }

  /// Builds the baseline, and finds out what planning needs.
  virtual pb::Prepared prepare();

  /// Adds Survey.sources. Without them, nothing of the program is remembered.
  virtual void name_sources(pb::Survey& /*survey*/) {}

  /// Carries out ModuleEpisode::HARVEST on the code of `recipe`, and ModuleEpisode::MINE. A backend
  /// without rules finds nothing.
  virtual pb::Mining harvest(const pb::Recipe& /*recipe*/, const pb::ModuleEpisode& /*spec*/) {
    return {};
  }
  virtual pb::Mining mine(const pb::Mining& /*windows*/) { return {}; }

  /// Null if functions cannot be searched alone.
  virtual FunctionLab* function_lab() { return nullptr; }

  /// Links an object into `executable`, for the runtime objective.
  virtual void link(const std::string& object, const std::string& executable);

  /// A build as a file that runs.
  std::string executable(const pb::Build& build);

  /// Runs the user's workloads on an executable, with "NAME=value" added to their environment.
  using Workloads = std::function<void(const std::string&, const std::vector<std::string>&)>;
  /// Finds where the time goes. Adds Survey.heat, and for run time the catalog's speed choices.
  virtual void profile(const Workloads& /*run*/, pb::Prepared& /*prepared*/) {}

 private:
  Subject subject_;
};

class Backend {
 public:
  virtual ~Backend() = default;

  /// Reads a user's input. By default its bytes are the program.
  virtual pb::LoadedProgram load(const pb::Source& source);

  /// Needs only `actions`, each with a name and a pipeline without top-level commas, and `space`.
  virtual pb::Catalog catalog(const pb::Program& program, const pb::SearchOptions& options) = 0;

  virtual std::vector<pb::ObservationSpace> observation_spaces() = 0;

  /// For `optswarm compare`. Throws a usage Error if the backend cannot.
  virtual pb::Comparison compare(const pb::Compare& task, Monitor& monitor);

  /// `monitor` outlives the result.
  virtual std::unique_ptr<Environment> open(Subject subject, Monitor& monitor) = 0;
};

/// A backend, as a program that hosts it names it.
struct BackendInfo {
  /// With its version, such as "LLVM 22.1.8". Peers with another are refused.
  std::string compiler;
  /// The first is the default.
  std::vector<std::string> objectives;
  /// Lower-case endings of the files that are taken from a folder.
  std::vector<std::string> extensions;
  std::function<std::unique_ptr<Backend>()> make;
  /// Optional, for reports: a symbol as its source spells it, and the stock command that compiles
  /// a result's bitcode, saved under the given name.
  std::function<std::string(const std::string&)> demangle{};
  std::function<std::string(std::string_view, const pb::Recipe&, const std::string&)>
      compile_command{};
  /// Optional, for reports: the source file of each symbol that a program defines.
  std::function<std::map<std::string, std::string>(const pb::Program&)> source_files{};
  /// Optional, for reports: the worst-case stack of a linked build, beside the stock link's.
  std::function<std::vector<pb::EntryStack>(const pb::Program&, const pb::Build&)> stack{};
};

/// Cuts a pipeline at its top-level commas.
std::vector<std::string> pipeline_steps(std::string_view pipeline);

pb::Observation scalar_observation(int64_t value);
pb::ObservationSpace observation_space(const std::string& name, const std::string& kind);

}  // namespace optswarm
