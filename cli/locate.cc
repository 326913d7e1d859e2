#include "compiler/inspect/locate.h"

#include <charconv>
#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command_line.h"
#include "cli/summary.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

using Json = nlohmann::ordered_json;

uint64_t parse_address(const std::string& text) {
  const std::string lower = lower_case(text);
  const std::string_view digits = std::string_view(lower).substr(lower.starts_with("0x") ? 2 : 0);
  uint64_t address = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), address, 16);
  if (error != std::errc() || end != digits.end())
    refuse("\"{}\" is no address in hexadecimal, such as 0x080012a4", text);
  return address;
}

std::string text_of(const inspect::SourcePlace& place) {
  std::string text;
  for (const inspect::SourceLine& line : place) {
    text += (text.empty() ? "" : "\n  inlined in ") + line.function;
    if (!line.file.empty()) text += " at " + line.file;
    if (line.line != 0) text += fmt::format(":{}", line.line);
  }
  return text + "\n";
}

Json json_of(const inspect::SourcePlace& place) {
  Json json = Json::array();
  for (const inspect::SourceLine& line : place) {
    json.push_back({{"function", valid_utf8(line.function)},
                    {"file", line.file.empty() ? Json() : Json(valid_utf8(line.file))},
                    {"line", line.line == 0 ? Json() : Json(line.line)}});
  }
  return json;
}

Json json_of(const inspect::Location& location) {
  Json json{
      {"symbol", valid_utf8(location.symbol)},
      {"shared", location.is_shared},
      {"places", Json::array()},
      {"caller", location.caller.empty() ? Json() : json_of(location.caller)},
      {"return_address", location.return_address.empty() ? Json() : Json(location.return_address)}};
  for (const inspect::SourcePlace& place : location.places)
    json["places"].push_back(json_of(place));
  return json;
}

std::string text_of(const inspect::Location& location) {
  std::string text;
  if (location.places.size() > 1)
    text += fmt::format("It ran for one of these {} places:\n", location.places.size());
  for (const inspect::SourcePlace& place : location.places) text += text_of(place);
  if (!location.caller.empty()) text += "called from " + text_of(location.caller);
  if (location.is_shared) text += fmt::format("The PC is in shared code, {}.\n", location.symbol);
  if (!location.return_address.empty())
    text += fmt::format("At this PC, the return address is in {}.\n", location.return_address);
  return replace_all(text, "\033", "?");
}

class LocateCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.argument("FILE", "The linked file that ran, with its symbols", path_);
    flags.optional_arguments("ADDRESS",
                             "The PC and the return address, in hexadecimal; with none, each line "
                             "of standard input has those of one fault",
                             addresses_);
    flags.toggle("--json", "One JSON document on stdout", json_);
  }

  int run(const Invocation& /*invocation*/) override {
    const std::string content = read_file(path_, kMaxLinkBytes);
    const auto file =
        with_context(path_, [&] { return std::make_unique<inspect::CodeFile>(content); });
    inspect::Locator locator(*file);
    std::vector<std::vector<std::string>> faults;
    if (!addresses_.empty()) faults.push_back(addresses_);
    for (std::string line; addresses_.empty() && std::getline(std::cin, line);) {
      if (!trim(line).empty()) faults.push_back(split(trim(replace_all(line, "\t", " ")), ' '));
    }
    if (faults.empty()) refuse("ADDRESS is required: the fault's PC, and its return address");
    Json all = Json::array();
    for (const std::vector<std::string>& words : faults) {
      if (words.size() > 2)
        refuse("a fault has a PC and a return address, and not {} addresses", words.size());
      const uint64_t pc = parse_address(words[0]);
      const auto back = words.size() > 1 ? std::optional(parse_address(words[1])) : std::nullopt;
      const inspect::Location location =
          with_context(path_, [&] { return locator.locate(pc, back); });
      if (json_) {
        all.push_back(json_of(location));
      } else {
        std::cout << (&words != faults.data() ? "\n" : "") << text_of(location);
      }
    }
    if (json_) print_json({{"faults", all}});
    return 0;
  }

 private:
  std::string path_;
  std::vector<std::string> addresses_;
  bool json_ = false;
};

}  // namespace

SubcommandInfo locate_command() {
  return {.name = "locate",
          .summary = "Turn a fault's PC and return address into the function and line that ran",
          .examples = "  optswarm locate firmware.elf 0x08001a3c 0x080004d1",
          .kind = SubcommandInfo::Kind::kBrief,
          .make = make_subcommand<LocateCommand>};
}

}  // namespace optswarm
