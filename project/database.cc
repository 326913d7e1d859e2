#include "project/database.h"

#include <clang/Tooling/JSONCompilationDatabase.h>

#include <nlohmann/json.hpp>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Json = nlohmann::json;

/// Clang's reader names no entry in its errors, and refuses keys that other tools add. So each
/// entry is first cut down to what it reads, with a full path for its folder.
Json plain_entries(std::string_view text, const fs::path& file) {
  Json plain = Json::array();
  std::string place;
  try {
    const Json entries = Json::parse(plain_text(text));
    if (!entries.is_array())
      refuse("{}: it is not a compilation database, which is a list", file.string());
    if (entries.empty()) refuse("{}: it lists no files", file.string());
    for (const Json& entry : entries) {
      place = fmt::format("entry {}: ", plain.size() + 1);
      const fs::path folder = fs::absolute(file).parent_path() / entry.value("directory", ".");
      Json one{{"directory", valid_utf8(folder.lexically_normal().string())},
               {"file", entry.at("file").get<std::string>()}};
      if (entry.contains("arguments")) {
        one["arguments"] = entry["arguments"].get<std::vector<std::string>>();
      } else {
        one["command"] = entry.at("command").get<std::string>();
      }
      plain.push_back(std::move(one));
    }
  } catch (const Json::exception& error) {
    const std::string_view words = error.what();
    refuse("{}: it is not a compilation database: {}{}", file.string(), place,
           words.substr(words.find(' ') + 1));
  }
  return plain;
}

}  // namespace

std::vector<DatabaseEntry> read_database(std::string_view text, const fs::path& file) {
  namespace tooling = clang::tooling;
  std::string problem;
  const auto database = tooling::JSONCompilationDatabase::loadFromBuffer(
      plain_entries(text, file).dump(), problem, tooling::JSONCommandLineSyntax::Gnu);
  if (!database) refuse("{}: it is not a compilation database: {}", file.string(), problem);
  std::vector<DatabaseEntry> entries;
  for (tooling::CompileCommand& command : database->getAllCompileCommands())
    entries.push_back({command.Directory, command.Filename, std::move(command.CommandLine)});
  return entries;
}

}  // namespace optswarm
