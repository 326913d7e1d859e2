#include "proto/recipe_fields.h"

#include <google/protobuf/util/json_util.h>

#include <nlohmann/json.hpp>

#include "system/error.h"

namespace optswarm {
namespace {

using Json = nlohmann::ordered_json;

/// Protobuf escapes the angle brackets that every pass parameter has, so its text is not kept.
Json json_of(const google::protobuf::Message& message) {
  google::protobuf::util::JsonPrintOptions options;
  options.preserve_proto_field_names = true;
  std::string text;
  if (!google::protobuf::util::MessageToJsonString(message, &text, options).ok())
    fail("cannot write the recipe");
  return Json::parse(text);
}

std::string spaced(const Json& value) {
  if (!value.is_structured()) return value.dump();
  std::string text;
  for (const auto& member : value.items()) {
    text += text.empty() ? "" : ", ";
    if (value.is_object()) text += Json(member.key()).dump() + ": ";
    text += spaced(member.value());
  }
  return value.is_object() ? "{" + text + "}" : "[" + text + "]";
}

}  // namespace

std::vector<FieldText> fields_of(const google::protobuf::Message& message) {
  const Json whole = json_of(message);
  std::vector<FieldText> fields;
  for (const auto& member : whole.items()) {
    const Json& value = member.value();
    FieldText& field = fields.emplace_back();
    field.name = member.key();
    field.lists_messages = value.is_array() && !value.empty() && value[0].is_object();
    if (field.lists_messages) {
      for (const Json& element : value) field.values.push_back(spaced(element));
    } else {
      field.values.push_back(spaced(value));
    }
  }
  return fields;
}

std::string json_line(const google::protobuf::Message& message) { return spaced(json_of(message)); }

}  // namespace optswarm
