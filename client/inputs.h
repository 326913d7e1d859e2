#pragma once

#include <functional>
#include <string>
#include <vector>

#include "proto/program.pb.h"
#include "worker/host/slot.h"

namespace optswarm {

/// One program to search, on its way from the command line to a job.
struct Input {
  pb::Source source;
  /// Unique among its job's, and the same from run to run.
  std::string name{};
  /// See Recipe.source.
  std::string project_path{};
  /// From a compilation database: flags that clang does not know are dropped.
  bool foreign_flags = false;
  /// It is no C or C++, so passing it over is no failure.
  bool skipped = false;
  std::string error{};
  pb::LoadedProgram loaded{};
  /// From a compilation database: the entry's own compiler, which is asked when it is loaded.
  std::string compiler{};
  std::vector<std::string> compiler_flags{};
  /// Its build compiles it with -flto, so a recipe for the unit would never apply.
  bool lto = false;
  /// `source` as loading first tried it.
  pb::Source asked{};
};

/// Expands files, folders, compilation databases and generators. `common` has the flags, target and
/// objective for all. What cannot be expanded becomes an Input with an error.
std::vector<Input> gather_inputs(const std::vector<std::string>& arguments,
                                 const pb::Source& common,
                                 const std::vector<std::string>& extensions);

/// The links that `search --link` names: a command, or folders and files of recorded ones.
std::vector<Input> gather_links(const std::vector<std::string>& records,
                                const std::vector<std::string>& command, const pb::Source& common);

/// Has cargo build its binary with these flags.
std::vector<Input> gather_cargo_binary(const std::vector<std::string>& flags,
                                       const pb::Source& common);

/// The entries of a compile_commands.json. Throws a usage Error if it is none.
std::vector<Input> read_compile_commands(std::string_view text, const fs::path& file,
                                         const pb::Source& common);

class LoadCache;

/// Loads each input in a sandbox, `parallel` at a time, and sets `loaded` or `error`. `progress` is
/// told often how many are done.
void load_inputs(std::vector<Input>& inputs, unsigned parallel, const SlotOptions& options,
                 const std::function<void(size_t)>& progress = {},
                 const LoadCache* cache = nullptr);

}  // namespace optswarm
