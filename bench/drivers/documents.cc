// Turns XML into JSON and reads that back, with templates and exceptions.
#include <picojson.h>

#include <cstdio>
#include <rapidxml/rapidxml.hpp>
#include <string>

static picojson::value converted(const rapidxml::xml_node<>& node) {
  picojson::object object{{"text", picojson::value(std::string(node.value(), node.value_size()))}};
  for (auto* one = node.first_attribute(); one != nullptr; one = one->next_attribute())
    object[one->name()] = picojson::value(one->value());
  picojson::array children;
  for (auto* child = node.first_node(); child != nullptr; child = child->next_sibling())
    children.push_back(converted(*child));
  object["children"] = picojson::value(children);
  return picojson::value(object);
}

int main() {
  for (std::string text : {"<a k='1 &amp; 2'><b>x</b><!-- c --><![CDATA[\t]]></a>", "<a><b></a>"}) {
    try {
      rapidxml::xml_document<> document;
      document.parse<rapidxml::parse_full>(text.data());
      picojson::value again;
      std::puts(picojson::parse(again, converted(document).serialize(true)).c_str());
      std::puts(again.serialize().c_str());
      std::printf("%g\n", again.get("children").get<double>());
    } catch (const std::exception& error) {
      std::puts(error.what());
    }
  }
}
