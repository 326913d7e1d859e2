#pragma once

#include <google/protobuf/message.h>
#include <google/protobuf/unknown_field_set.h>

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace optswarm {

/// A fuzzer's input, read as a row of choices. Past its end, every choice is 0.
class Script {
 public:
  using Message = google::protobuf::Message;

  explicit Script(std::string_view bytes) : rest_(bytes) {}

  [[nodiscard]] bool is_over() const { return rest_.empty(); }

  std::string bytes(size_t most) {
    const std::string_view taken = rest_.substr(0, most);
    rest_.remove_prefix(taken.size());
    return std::string(taken);
  }

  int below(int count) { return static_cast<uint8_t>(bytes(1)[0]) % count; }

  /// Changes a few fields at any depth, or merges bytes into it.
  void distort(Message& message) {
    if (below(8) == 0) message.MergeFromString(bytes(below(64)));
    for (int changes = 1 + below(3); changes > 0; --changes) change(message, 0);
  }

 private:
  using Field = google::protobuf::FieldDescriptor;

  uint64_t number() {
    constexpr std::array<uint64_t, 7> kEdges{
        0, 1 << 16, INT32_MAX, UINT32_MAX, uint64_t{1} << 40, INT64_MAX, UINT64_MAX};
    return below(2) == 0 ? below(16) : kEdges[below(kEdges.size())] + below(3) - 1;
  }

  std::string text() {
    constexpr std::array<const char*, 10> kWords{"",     "job", "f0",      "f1",    "function",
                                                 "auto", "..",  "runtime", "calls", "greedy"};
    return below(4) == 0 ? bytes(below(8)) : kWords[below(kWords.size())];
  }

  void change(Message& message, int depth) {
    const google::protobuf::Reflection& access = *message.GetReflection();
    const google::protobuf::Descriptor& type = *message.GetDescriptor();
    if (type.field_count() == 0 || depth > 8) return;
    // Mostly a field that is there.
    std::vector<const Field*> set;
    access.ListFields(message, &set);
    const Field* field = set.empty() || below(4) == 0 ? type.field(below(type.field_count()))
                                                      : set[below(static_cast<int>(set.size()))];
    if (below(8) == 0) {
      access.ClearField(&message, field);
    } else if (field->cpp_type() != Field::CPPTYPE_MESSAGE) {
      assign(message, field);
    } else if (!field->is_repeated()) {
      change(*access.MutableMessage(&message, field), depth + 1);
    } else {
      const int index = below(access.FieldSize(message, field) + 1);
      change(index == access.FieldSize(message, field)
                 ? *access.AddMessage(&message, field)
                 : *access.MutableRepeatedMessage(&message, field, index),
             depth + 1);
    }
  }

  /// By way of the wire format, which has but three shapes for all the scalar types.
  void assign(Message& message, const Field* field) {
    google::protobuf::UnknownFieldSet wire;
    const auto real = static_cast<double>(static_cast<int64_t>(number()));
    if (field->cpp_type() == Field::CPPTYPE_STRING) {
      wire.AddLengthDelimited(field->number(), text());
    } else if (field->type() == Field::TYPE_FLOAT) {
      wire.AddFixed32(field->number(), std::bit_cast<uint32_t>(static_cast<float>(real)));
    } else if (field->type() == Field::TYPE_DOUBLE || field->type() == Field::TYPE_FIXED64) {
      wire.AddFixed64(field->number(), std::bit_cast<uint64_t>(real));
    } else {
      wire.AddVarint(field->number(), number());
    }
    std::string encoded;
    wire.SerializeToString(&encoded);
    message.MergeFromString(encoded);
  }

  std::string_view rest_;
};

}  // namespace optswarm
