#include "cli/inputs.h"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "cli/compiler_args.h"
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

Input input_of_entry(const nlohmann::json& entry, const fs::path& file, const pb::Source& common) {
  const fs::path directory = fs::absolute(file).parent_path() / entry.value("directory", ".");
  const std::string source = entry.at("file");
  Input input = input_at(source, common);
  input.source.set_directory(directory.lexically_normal());
  input.foreign_flags = true;
  try {
    const CompilerArgs args = with_context(source, [&] {
      return CompilerArgs::parse(entry.contains("arguments")
                                     ? entry["arguments"].get<std::vector<std::string>>()
                                     : shell_words(entry.at("command").get<std::string>()),
                                 directory);
    });
    // As the command spells it, since __FILE__ ends up in the program.
    for (const std::string& spelled : args.inputs) {
      if ((directory / spelled).lexically_normal() == (directory / source).lexically_normal())
        input.source.set_path(spelled);
    }
    const std::vector<std::string> flags = args.flags_for_clang(source);
    input.source.mutable_flags()->Assign(flags.begin(), flags.end());
    input.source.mutable_flags()->MergeFrom(common.flags());
    input.skipped = !is_c_family(source, flags);
  } catch (const Error& error) {
    input.error = error.what();
  }
  return input;
}

}  // namespace

std::vector<Input> read_compile_commands(std::string_view text, const fs::path& file,
                                         const pb::Source& common) {
  std::vector<Input> inputs;
  std::string place;
  try {
    const nlohmann::json entries = nlohmann::json::parse(plain_text(text));
    if (!entries.is_array())
      refuse("{}: it is not a compilation database, which is a list", file.string());
    if (entries.empty()) refuse("{}: it lists no files", file.string());
    for (const nlohmann::json& entry : entries) {
      place = fmt::format("entry {}: ", inputs.size() + 1);
      inputs.push_back(input_of_entry(entry, file, common));
    }
  } catch (const nlohmann::json::exception& error) {
    const std::string_view words = error.what();
    refuse("{}: it is not a compilation database: {}{}", file.string(), place,
           words.substr(words.find(' ') + 1));
  }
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
