#include <nlohmann/json.hpp>

#include "cli/command_line.h"
#include "cli/summary.h"
#include "worker/host/slot.h"

namespace optswarm {
namespace {

class ActionsCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.text("--target", "TRIPLE", "Default: this machine's", target_);
    flags.toggle("--json", "A JSON list on stdout", json_);
  }

  int run(const Invocation& /*invocation*/) override {
    pb::Task task;
    task.mutable_list_actions()->set_target(target_);
    const pb::Catalog catalog =
        Slot({.memory_limit = default_memory_limit(1)}).call(task).catalog();
    std::vector<std::vector<std::string>> rows{{"name", "pipeline", "trust"}};
    auto list = nlohmann::ordered_json::array();
    for (int i = 0; std::cmp_less(i, catalog.space()); ++i) {
      const pb::Action& action = catalog.actions(i);
      const std::string trust = action.lightly_tested() ? "lightly tested" : "stock";
      rows.push_back({action.name(), action.pipeline(), trust});
      list.push_back({{"name", action.name()}, {"pipeline", action.pipeline()}, {"trust", trust}});
    }
    if (json_) {
      print_json(list);
    } else {
      print_table(rows, 3);
    }
    return 0;
  }

 private:
  std::string target_;
  bool json_ = false;
};

}  // namespace

SubcommandInfo actions_command() {
  return {.name = "actions",
          .summary = "List the action space",
          .examples = "  optswarm actions --target wasm32-wasi --json",
          .kind = SubcommandInfo::Kind::kBrief,
          .make = make_subcommand<ActionsCommand>};
}

}  // namespace optswarm
