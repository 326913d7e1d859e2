#include "proto/recipe_json.h"

#include <google/protobuf/util/json_util.h>

#include "system/error.h"
#include "system/files.h"
#include "system/text.h"

namespace optswarm {
namespace json = google::protobuf::util;

std::string to_json(const pb::Recipe& recipe) {
  json::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  std::string text;
  if (!json::MessageToJsonString(recipe, &text, options).ok()) fail("cannot write the recipe");
  // Protobuf escapes the angle brackets that every pass parameter has; people read this file.
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.compare(i, 6, "\\u003c") == 0 || text.compare(i, 6, "\\u003e") == 0) {
      plain += text[i + 5] == 'c' ? '<' : '>';
      i += 5;
    } else {
      if (text[i] == '\\') plain += text[i++];
      plain += text[i];
    }
  }
  return plain;
}

pb::Recipe parse_recipe(std::string_view text) {
  const std::string plain = plain_text(text);
  if (trim(plain).empty()) refuse("it is empty");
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
  if (!status.ok()) refuse("it is not a recipe: {}", first_line(status.message().as_string()));
  if (recipe.scope() != "module" && recipe.scope() != "function") {
    refuse("its scope is \"{}\", not \"module\" or \"function\"", recipe.scope());
  }
  return recipe;
}

pb::Recipe read_recipe(const std::filesystem::path& file) {
  const std::string text = read_file(file, kMaxProgramBytes);
  return with_context(file.string(), [&] { return parse_recipe(text); });
}

}  // namespace optswarm
