#include "coordinator/memory.h"

#include <fmt/format.h>

#include <iostream>
#include <nlohmann/json.hpp>

#include "cli/command_line.h"
#include "cli/shared_flags.h"
#include "cli/summary.h"

namespace optswarm {
namespace {

class MemoryCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.arguments("ACTION", "show, export FILE, import FILE or clear", words_);
    memory_.add_to(flags, "A search's --memory, or the folder memory of a coordinator's --state");
    flags.require("--memory");
    flags.toggle("--json", "One JSON document on stdout", json_);
  }

  int run(const Invocation& /*invocation*/) override {
    const std::string& action = words_.at(0);
    const bool has_file = action == "export" || action == "import";
    if (!has_file && action != "show" && action != "clear")
      refuse("\"{}\" is not one of show, export, import, clear", action);
    if (words_.size() != (has_file ? 2 : 1))
      refuse("`memory {}` takes {}", action, has_file ? "one file" : "no file");
    if (memory_.folder.empty()) refuse("--memory needs a folder");
    std::error_code unused;
    if (action != "import" && !fs::exists(Memory::file_in(memory_.folder), unused))
      refuse("{}: there is no memory in it", memory_.folder);

    // Only an import adds, and so only an import may drop entries for the limit.
    Memory memory(memory_.folder, action == "import" ? memory_.checked_limit() : UINT64_MAX);
    nlohmann::ordered_json json = nlohmann::ordered_json::object();
    std::string done;
    if (has_file) {
      const bool exports = action == "export";
      const uint64_t count = exports ? memory.export_to(words_[1]) : memory.import_from(words_[1]);
      json[action + "ed"] = count;
      done = fmt::format("{} {} entries.\n", exports ? "Exported" : "Imported", count);
    } else if (action == "clear") {
      memory.clear();
    }
    const uint64_t errors = memory.errors();
    const Memory::Summary summary = memory.summary();
    if (memory.errors() != errors) return static_cast<int>(Exit::kFailed);
    json.update(
        {{"snapshot", summary.snapshot}, {"entries", summary.entries}, {"bytes", summary.bytes}});
    if (json_) {
      print_json(json);
    } else {
      std::cout << fmt::format("{}{}: snapshot {}, {} entries, {} bytes\n", done, memory_.folder,
                               summary.snapshot, summary.entries, summary.bytes);
    }
    return 0;
  }

 private:
  std::vector<std::string> words_;
  MemoryFlags memory_;
  bool json_ = false;
};

}  // namespace

SubcommandInfo memory_command() {
  return {.name = "memory",
          .summary = "Show, export, import or clear what searches have remembered",
          .examples =
              "  optswarm memory show --memory cache\n"
              "  optswarm memory export team.memory --memory cache\n"
              "  optswarm memory import team.memory --memory optswarm-state/memory",
          .kind = SubcommandInfo::Kind::kBrief,
          .make = make_subcommand<MemoryCommand>};
}

}  // namespace optswarm
