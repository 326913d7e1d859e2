#include "compiler/inspect/stack.h"

#include <fmt/ranges.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command_line.h"
#include "cli/summary.h"
#include "client/stack_report.h"
#include "system/error.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

/// Beyond these, only --json lists them.
constexpr size_t kShownNames = 12;

struct Analysed {
  explicit Analysed(const std::string& path)
      : content(read_file(path, kMaxLinkBytes)),
        file(with_context(path, [&] { return std::make_unique<inspect::CodeFile>(content); })),
        stacks(*file) {}

  std::string content;
  std::unique_ptr<inspect::CodeFile> file;
  inspect::Stacks stacks;
};

class StackCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.argument("FILE", "A linked file, with its symbols", path_);
    flags.text("--before", "FILE", "The file to set it beside, such as the plain link's", before_);
    flags.repeated("--function", "SYMBOL", "Start from this function instead; repeatable",
                   functions_);
    flags.value("--max-stack", "SIZE", "Fail if one of them needs more",
                [this](const std::string& given) { limit_ = parse_bytes(given); });
    flags.toggle("--json", "One JSON document on stdout", json_);
  }

  int run(const Invocation& invocation) override {
    const Analysed after(path_);
    std::optional<Analysed> before;
    if (!before_.empty()) before.emplace(before_);
    const inspect::Stacks* stock = before ? &before->stacks : nullptr;
    std::vector<pb::EntryStack> entries;
    if (functions_.empty()) entries = after.stacks.entries(stock);
    for (const std::string& name : functions_)
      entries.push_back(with_context(path_, [&] { return after.stacks.from(name, stock); }));
    if (json_) {
      print_json({{"stack", stack_json(entries)}});
    } else {
      print(entries, invocation.backend);
    }
    int status = 0;
    for (const pb::EntryStack& entry : entries) {
      if (!limit_ || std::cmp_less_equal(entry.bytes(), *limit_)) continue;
      log::error("{}: {} needs {} bytes of stack, and --max-stack is {}", path_, entry.function(),
                 entry.bytes(), *limit_);
      status = static_cast<int>(Exit::kFailed);
    }
    return status;
  }

 private:
  static void print(const std::vector<pb::EntryStack>& entries, const BackendInfo& backend) {
    print_table(stack_rows(entries, backend.demangle), 3);
    std::string text;
    const auto add = [&](const std::string& heading, const auto& symbols, const char* between,
                         size_t most) {
      std::vector<std::string> names;
      for (const std::string& symbol : symbols) {
        if (names.size() < most) names.push_back(backend.demangle(symbol));
      }
      const size_t more = symbols.size() - names.size();
      if (!names.empty())
        text += fmt::format("{}: {}{}\n", heading, fmt::join(names, between),
                            more > 0 ? fmt::format(" and {} more", more) : "");
    };
    std::array<std::set<std::string>, 3> left_out;
    for (const pb::EntryStack& entry : entries) {
      if (entry.kind() != "uncalled" || entries.size() <= kShownNames)
        add("Deepest chain", entry.path(), " > ", entry.path_size() > 1 ? SIZE_MAX : 0);
      left_out[0].insert(entry.recursive().begin(), entry.recursive().end());
      left_out[1].insert(entry.indirect().begin(), entry.indirect().end());
      left_out[2].insert(entry.dynamic().begin(), entry.dynamic().end());
    }
    add("Recursive, and counted once", left_out[0], ", ", kShownNames);
    add("Indirect calls, whose callees are not counted", left_out[1], ", ", kShownNames);
    add("Dynamic frames, of which the fixed part is counted", left_out[2], ", ", kShownNames);
    if (!text.empty()) std::cout << '\n' << replace_all(text, "\033", "?");
  }

  std::string path_, before_;
  std::vector<std::string> functions_;
  std::optional<uint64_t> limit_;
  bool json_ = false;
};

}  // namespace

SubcommandInfo stack_command() {
  return {.name = "stack",
          .summary = "Show the deepest stack from each entry point of a linked file",
          .examples =
              "  optswarm stack firmware.elf --before plain.elf\n"
              "  optswarm stack firmware.elf --function logger_task --max-stack 512",
          .kind = SubcommandInfo::Kind::kBrief,
          .make = make_subcommand<StackCommand>};
}

}  // namespace optswarm
