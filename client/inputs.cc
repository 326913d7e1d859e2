#include "client/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "project/cargo.h"
#include "project/compiler_args.h"
#include "project/database.h"
#include "project/link_records.h"
#include "project/link_source.h"
#include "project/linker_call.h"
#include "proto/digest.h"
#include "system/text.h"

namespace optswarm {
namespace {

constexpr std::string_view kScheme = "generator://";
constexpr size_t kLongestName = 120;

Input input_at(const std::string& path, const pb::Source& common, const std::string& error = "") {
  Input input{.source = common, .error = valid_utf8(error)};
  input.source.set_path(valid_utf8(path));
  if (input.source.path() != path)
    input.error = input.source.path() + ": its name is not valid UTF-8";
  return input;
}

std::vector<Input> inputs_in(const fs::path& folder, const pb::Source& common,
                             const std::vector<std::string>& extensions) {
  std::set<std::string> files;
  std::error_code error;
  for (fs::recursive_directory_iterator
           entry(folder, fs::directory_options::skip_permission_denied, error),
       end;
       !error && entry != end; entry.increment(error)) {
    const fs::path& path = entry->path();
    std::error_code unused;
    // Results of earlier runs are no inputs.
    if (path.filename().string().starts_with('.') || fs::exists(path / "run.db", unused)) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory(unused) &&
               std::ranges::count(extensions, lower_case(path.extension().string())) != 0) {
      files.insert(path.lexically_normal());
    }
  }
  if (error) refuse("{}: {}", folder.string(), error.message());
  if (files.empty())
    refuse("{}: the folder has no {} files", folder.string(), fmt::join(extensions, ", "));
  std::vector<Input> inputs;
  inputs.reserve(files.size());
  for (const std::string& file : files) inputs.push_back(input_at(file, common));
  return inputs;
}

fs::path full_path(const Input& input) {
  if (input.source.path().starts_with(kScheme))
    return "/" + replace_all(input.source.path().substr(kScheme.size()), "/", "-");
  return input.source.path().empty()
             ? "/input"
             : fs::absolute(fs::path(input.source.directory()) / input.source.path())
                   .lexically_normal();
}

std::string flags_of(const Input& input) {
  return fmt::format("{}", fmt::join(input.source.flags(), "\n"));
}

/// The stem; where that is taken, with as much of the path, or then of the flags, as sets it apart.
std::string name_of(const Input& input, int detail) {
  std::string name = fs::path(input.project_path).stem();
  if (detail >= 1) name = fs::path(input.project_path).replace_extension();
  if (detail >= 2) name = input.project_path;
  name = valid_utf8(name.substr(name.size() - std::min(name.size(), kLongestName)));
  std::ranges::replace_if(name, [](unsigned char c) { return c == '/' || c < ' '; }, '_');
  if (detail >= 3) name += "-" + digest_of(input.project_path + flags_of(input)).substr(0, 6);
  return name.find_first_not_of('.') == std::string::npos ? "input" + name : name;
}

void name_all(std::vector<Input>& inputs) {
  fs::path root = inputs.empty() ? "" : full_path(inputs[0]).parent_path();
  for (const Input& input : inputs) {
    while (*full_path(input).lexically_relative(root).begin() == ".." || full_path(input) == root) {
      if (!root.has_relative_path()) break;
      root = root.parent_path();
    }
  }
  std::vector<int> details(inputs.size());
  for (Input& input : inputs)
    input.project_path = valid_utf8(full_path(input).lexically_relative(root).string());
  for (int round = 0; round <= 3; ++round) {
    std::map<std::string, int> uses;
    for (size_t i = 0; i < inputs.size(); ++i)
      ++uses[inputs[i].name = name_of(inputs[i], details[i])];
    for (size_t i = 0; i < inputs.size(); ++i) details[i] += uses[inputs[i].name] > 1 ? 1 : 0;
  }
}

Input input_of_link(const DatabaseEntry& link, const pb::Source& common) {
  // The path only names it.
  Input input = input_at(valid_utf8(link.source), common);
  set_link(link.command, link.directory, input.source);
  return input;
}

Input input_of_entry(const DatabaseEntry& entry, const pb::Source& common) {
  Input input = input_at(entry.source, common);
  input.source.set_directory(entry.directory);
  input.foreign_flags = true;
  try {
    const CompilerArgs args = with_context(
        entry.source, [&] { return CompilerArgs::parse(entry.command, entry.directory); });
    // As the command spells it, since __FILE__ ends up in the program.
    for (const std::string& spelled : args.inputs) {
      if ((entry.directory / spelled).lexically_normal() ==
          (entry.directory / entry.source).lexically_normal())
        input.source.set_path(valid_utf8(spelled));
    }
    input.source.clear_flags();
    for (const std::string& flag : args.flags_for_clang(entry.source))
      input.source.add_flags(valid_utf8(flag));
    input.source.mutable_flags()->MergeFrom(common.flags());
    input.skipped = !is_c_family(entry.source, args.flags);
    input.compiler = args.compiler;
    input.lto = args.lto && std::ranges::count(common.flags(), "-fno-lto") == 0;
    input.compiler_flags = args.flags;
    input.compiler_flags.insert(input.compiler_flags.end(), common.flags().begin(),
                                common.flags().end());
  } catch (const Error& error) {
    input.error = valid_utf8(error.what());
  }
  return input;
}

}  // namespace

std::vector<Input> read_compile_commands(std::string_view text, const fs::path& file,
                                         const pb::Source& common) {
  std::vector<Input> inputs;
  for (const DatabaseEntry& entry : read_database(text, file))
    inputs.push_back(input_of_entry(entry, common));
  return inputs;
}

std::vector<Input> gather_links(const std::vector<std::string>& records,
                                const std::vector<std::string>& command, const pb::Source& common) {
  if (records.empty() == command.empty())
    refuse("--link takes a link command after --, or else a folder of recorded links");
  std::vector<DatabaseEntry> links;
  if (!command.empty())
    links.push_back({.directory = "", .source = output_of(command, "."), .command = command});
  for (const std::string& record : records)
    std::ranges::move(recorded_links(record), std::back_inserter(links));
  std::vector<Input> inputs;
  inputs.reserve(links.size());
  for (const DatabaseEntry& link : links) inputs.push_back(input_of_link(link, common));
  name_all(inputs);
  return inputs;
}

std::vector<Input> gather_cargo_binary(const std::vector<std::string>& flags,
                                       const pb::Source& common) {
  const CargoBinary binary = build_with_cargo("cargo", flags);
  std::vector inputs{input_at(valid_utf8(binary.executable.native()), common)};
  set_link(binary, inputs[0].source);
  name_all(inputs);
  return inputs;
}

std::vector<Input> gather_inputs(const std::vector<std::string>& arguments,
                                 const pb::Source& common,
                                 const std::vector<std::string>& extensions) {
  std::vector<Input> inputs;
  std::set<std::string> seen;
  for (const std::string& argument : arguments) {
    std::vector<Input> found{input_at(argument, common)};
    std::error_code unused;
    try {
      if (fs::is_directory(argument, unused)) {
        found = inputs_in(argument, common, extensions);
      } else if (lower_case(argument).ends_with(".json")) {
        found = read_compile_commands(read_file(argument, kMaxProgramBytes), argument, common);
      }
    } catch (const Error& error) {
      found = {input_at(argument, common, error.what())};
    }
    for (Input& input : found) {
      if (seen.insert(full_path(input).string() + flags_of(input)).second)
        inputs.push_back(std::move(input));
    }
  }
  name_all(inputs);
  return inputs;
}

}  // namespace optswarm
