#include <fstream>
#include <iostream>

#include "cli/command_line.h"
#include "cli/summary.h"
#include "proto/comparison.h"
#include "system/text.h"
#include "worker/host/slot.h"

namespace optswarm {
namespace {

/// It leaves a pipe unread, for the loader.
bool is_elf(const std::string& path) {
  std::error_code unused;
  std::string start(4, 0);
  return fs::is_regular_file(path, unused) &&
         std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start)) &&
         start == "\177ELF";
}

class CompareCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.argument("A", "The original, as .bc or .ll, or linked for Thumb or RISC-V", first_);
    flags.argument("B", "The version to check", second_);
    flags.duration("--time", "How long to look for a difference (default 3s)", time_);
    flags.toggle("--json", "One JSON document on stdout", json_);
  }

  int run(const Invocation& invocation) override {
    pb::Comparison comparison;
    try {
      comparison = compare();
    } catch (const Error& error) {
      refuse("{}", error.what());  // Status 1 is for a difference alone.
    }
    if (json_) {
      std::cout << comparison_json(comparison) << '\n';
    } else {
      print(comparison, invocation.backend);
    }
    return first_difference(comparison) != nullptr ? static_cast<int>(Exit::kFailed) : 0;
  }

 private:
  [[nodiscard]] pb::Comparison compare() const {
    Slot slot({.memory_limit = default_memory_limit(1)});
    const bool linked = is_elf(first_) || is_elf(second_);
    const auto load = [&](const std::string& path) {
      if (linked) return linked_file(path);
      pb::Task task;
      task.mutable_load()->set_path(path);
      return slot.call(task).loaded().program();
    };
    pb::Task task;
    *task.mutable_compare()->mutable_first() = load(first_);
    *task.mutable_compare()->mutable_second() = load(second_);
    task.mutable_compare()->set_time_ms(time_.value_or(3s).count());
    task.mutable_compare()->set_linked(linked);
    pb::Comparison comparison =
        with_context(first_ + " and " + second_, [&] { return slot.call(task).comparison(); });
    if (comparison.functions().empty() && linked)
      refuse("{} and {}: they have no global function in common", first_, second_);
    if (comparison.functions().empty()) refuse("{}: it has no function that a CPU runs", first_);
    return comparison;
  }

  [[nodiscard]] pb::Program linked_file(const std::string& path) const {
    pb::Program file;
    file.set_content(read_file(path, kMaxLinkBytes));
    if (!is_elf(path)) {
      refuse("{}: it is not a linked ELF file, as {} is\n  compare IR with IR, or two linked files",
             path, path == first_ ? second_ : first_);
    }
    return file;
  }

  static void print(const pb::Comparison& comparison, const BackendInfo& backend) {
    std::vector<std::vector<std::string>> rows{{"function", "verdict", "blocks run", "runs"}};
    std::string notes;
    for (const pb::FunctionComparison& function : comparison.functions()) {
      const std::string name = backend.demangle(function.name());
      rows.push_back({name.substr(0, 70), function.verdict(),
                      fmt::format("{}/{}", function.blocks_run(), function.blocks()),
                      std::to_string(function.runs())});
      if (function.verdict() == "differs")
        notes += fmt::format("{} differs:\n{}\n", name, describe_difference(function));
      if (function.verdict() == "unknown")
        notes += fmt::format("{} is unknown: {}\n", name, function.reason());
    }
    print_table(rows, 2);
    std::cout << '\n'
              << replace_all(notes, "\033", "?") << "In all, " << summary_of(comparison) << ".\n";
  }

  std::string first_, second_;
  std::optional<Millis> time_;
  bool json_ = false;
};

}  // namespace

SubcommandInfo compare_command() {
  return {.name = "compare",
          .summary = "Run two versions of a program on generated inputs, and show any difference",
          .examples =
              "  optswarm compare input.bc best.bc --time 10s\n"
              "  optswarm compare before.elf after.elf",
          .kind = SubcommandInfo::Kind::kBrief,
          .make = make_subcommand<CompareCommand>};
}

}  // namespace optswarm
