// Parses XML from the seed in argv[1], turns it into JSON, and reads that back.
#include <picojson.h>

#include <cstdio>
#include <cstdlib>
#include <rapidxml/rapidxml.hpp>
#include <string>

static unsigned seed;

static unsigned roll(unsigned count) { return ((seed = seed * 1664525 + 1013904223) >> 8) % count; }

static std::string word() {
  std::string text;
  for (unsigned length = 2 + roll(9); length > 0; --length)
    text += static_cast<char>('a' + roll(26));
  return text;
}

static std::string element(int depth) {
  const std::string name = word();
  std::string text = "<" + name;
  for (unsigned count = roll(4); count > 0; --count) text += " " + word() + "='" + word() + "'";
  text += ">";
  for (unsigned count = roll(12); count > 0; --count) text += word() + (roll(9) ? " " : " &amp; ");
  for (int child = 0; child < 4 && depth > 0; ++child) text += element(depth - 1);
  return text + "</" + name + ">\n";
}

static picojson::value converted(const rapidxml::xml_node<>& node) {
  picojson::object object{{"text", picojson::value(std::string(node.value(), node.value_size()))}};
  for (auto* one = node.first_attribute(); one != nullptr; one = one->next_attribute())
    object[one->name()] = picojson::value(one->value());
  picojson::array children;
  for (auto* child = node.first_node(); child != nullptr; child = child->next_sibling())
    children.push_back(converted(*child));
  object["children"] = picojson::value(std::move(children));
  return picojson::value(std::move(object));
}

int main(int argc, char** argv) {
  seed = argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 1;
  const std::string xml = element(5);
  std::string json;
  for (int turn = 0; turn < 150; ++turn) {
    std::string text = xml;
    rapidxml::xml_document<> document;
    document.parse<0>(text.data());
    if (turn == 0) json = converted(document).serialize(true);
  }
  size_t bytes = 0;
  for (int turn = 0; turn < 12; ++turn) {
    picojson::value again;
    picojson::parse(again, json);
    bytes += again.serialize().size();
  }
  std::printf("%zu\n", bytes);
}
