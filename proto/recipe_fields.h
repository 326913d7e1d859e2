// Any field of a recipe as JSON, on one line. Both forms of a recipe are written with this.
#pragma once

#include <google/protobuf/message.h>

#include <string>
#include <vector>

namespace optswarm {

struct FieldText {
  std::string name;
  /// The elements of a list of messages; or else the one value, which may be a list.
  std::vector<std::string> values;
  bool lists_messages = false;
};

/// The fields that are set, in the order of their numbers.
std::vector<FieldText> fields_of(const google::protobuf::Message& message);

/// One element of a list of messages.
std::string json_line(const google::protobuf::Message& message);

}  // namespace optswarm
