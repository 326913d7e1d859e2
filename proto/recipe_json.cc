#include "proto/recipe_json.h"

#include <fmt/ranges.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "proto/recipe_fields.h"
#include "proto/recipe_text.h"
#include "system/error.h"
#include "system/files.h"
#include "system/text.h"

namespace optswarm {
namespace json = google::protobuf::util;

namespace {

std::string complaint_about(const std::string& text) {
  pb::Recipe unused;
  return first_line(json::JsonStringToMessage(text, &unused).message().as_string());
}

/// The beginning of a JSON text, with its lists and objects closed.
std::string completed(std::string_view beginning) {
  std::string text(trim(beginning));
  if (text.ends_with(',')) text.pop_back();
  std::string ends;
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] == '"') quoted = !quoted;
    if (quoted && text[i] == '\\') ++i;
    if (quoted) continue;
    if (text[i] == '{' || text[i] == '[') ends += text[i] == '{' ? '}' : ']';
    if ((text[i] == '}' || text[i] == ']') && !ends.empty()) ends.pop_back();
  }
  return text.append(ends.rbegin(), ends.rend());
}

/// Protobuf's complaints have no place, so this finds the first line with which it makes the same.
size_t line_at_fault(std::string_view text) {
  const std::string whole = complaint_about(std::string(text));
  std::vector<size_t> ends;
  for (size_t at = text.find('\n'); at < text.size() - 1; at = text.find('\n', at + 1))
    ends.push_back(at);
  const auto is_before = [&](size_t end) {
    return complaint_about(completed(text.substr(0, end))) != whole;
  };
  return 1 + (std::ranges::partition_point(ends, is_before) - ends.begin());
}

/// " (line N)" for the first line that has `part`; empty if none does.
std::string line_with(std::string_view text, std::string_view part) {
  const size_t at = text.find(part);
  if (at == std::string_view::npos) return "";
  return fmt::format(" (line {})", 1 + std::ranges::count(text.substr(0, at), '\n'));
}

pb::Recipe parse_json(const std::string& plain) {
  pb::Recipe recipe;
  json::JsonParseOptions lenient;
  lenient.ignore_unknown_fields = true;
  auto status = json::JsonStringToMessage(plain, &recipe, lenient);
  if (status.ok() && recipe.version() > kRecipeVersion) {
    refuse("it is a version {} recipe, and this optswarm reads up to version {}", recipe.version(),
           kRecipeVersion);
  }
  if (status.ok() && recipe.version() == 0) refuse("it is not a recipe: it has no \"version\"");
  if (status.ok()) status = json::JsonStringToMessage(plain, &recipe);
  if (!status.ok()) {
    refuse("it is not a recipe: {} (line {})", first_line(status.message().as_string()),
           line_at_fault(plain));
  }
  return recipe;
}

}  // namespace

std::string to_json(const pb::Recipe& recipe) {
  std::vector<std::string> members;
  for (const FieldText& field : fields_of(recipe)) {
    const std::string values = fmt::format("{}", fmt::join(field.values, ",\n  "));
    members.push_back(fmt::format(" \"{}\": {}", field.name,
                                  field.lists_messages ? "[\n  " + values + "\n ]" : values));
  }
  return fmt::format("{{\n{}\n}}\n", fmt::join(members, ",\n"));
}

pb::Recipe parse_recipe(std::string_view text) {
  const std::string plain = plain_text(text);
  if (trim(plain).empty()) refuse("it is empty");
  pb::Recipe recipe = is_recipe_text(plain) ? parse_recipe_text(plain) : parse_json(plain);
  if (recipe.scope() != "module" && recipe.scope() != "function") {
    refuse("its scope is \"{}\", not \"module\" or \"function\"{}", recipe.scope(),
           line_with(plain, is_recipe_text(plain) ? "scope \"" : "\"scope\""));
  }
  return recipe;
}

std::string with_recipe_line(const std::string& complaint, const std::filesystem::path& file) {
  const size_t open = complaint.find_first_of("\"'");
  const size_t close = open < complaint.size() ? complaint.find(complaint[open], open + 1) : open;
  if (close >= complaint.size() || close == open + 1) return complaint;
  const std::string text = plain_text(read_file(file, kMaxProgramBytes));
  std::string line = line_with(text, "\"" + complaint.substr(open + 1, close - open - 1) + "\"");
  if (line.empty()) line = line_with(text, complaint.substr(open + 1, close - open - 1));
  return line.empty() ? complaint : fmt::format("{}, in {}{}", complaint, file.string(), line);
}

pb::Recipe read_recipe(const std::filesystem::path& file) {
  const std::string text = read_file(file, kMaxProgramBytes);
  return with_context(file.string(), [&] { return parse_recipe(text); });
}

}  // namespace optswarm
