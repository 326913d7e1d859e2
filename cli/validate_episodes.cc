// Replays the rows of one of CompilerGym's result files.

#include <cmath>

#include "cli/findings.h"
#include "system/error.h"
#include "system/text.h"

namespace optswarm {
namespace {

class EpisodeCheck {
 public:
  EpisodeCheck(fs::path file, Slot& slot, std::string datasets, std::string measure)
      : file_(std::move(file)),
        slot_(slot),
        datasets_(std::move(datasets)),
        measure_(std::move(measure)) {}

  void check(const CsvRow& row, Finding& finding) {
    const double claimed = csv_number(row, "reward");
    finding.claimed = fmt::format("{:.4f}", claimed);
    pb::Task task;
    task.mutable_load()->set_path(path_of(finding.name));
    pb::HostRequest start;
    start.set_program(slot_.call(task).loaded().program().SerializeAsString());
    start.set_new_session(1);
    start.mutable_request()->mutable_start()->set_program(finding.name);
    ask(start);

    pb::HostRequest replay;
    pb::SessionParameter& command = *replay.mutable_request()->mutable_parameter();
    command.set_session(1);
    command.set_key("replay");
    command.set_value(valid_utf8(row.cells.at("commandline")));
    const std::string gone = ask(replay).value();

    pb::HostRequest look;
    look.mutable_request()->mutable_step()->set_session(1);
    for (const char* level : {"", "_O0", "_Oz"})
      look.mutable_request()->mutable_step()->add_observations(measure_ + level);
    const pb::SessionReply seen = ask(look);
    for (const pb::Observation& observation : seen.observations()) {
      if (observation.has_error()) fail("{}", observation.error());
    }
    const int64_t before = seen.observations(1).scalar();
    const double reward =
        static_cast<double>(before - seen.observations(0).scalar()) /
        static_cast<double>(std::max<int64_t>(before - seen.observations(2).scalar(), 1));
    finding.measured = fmt::format("{:.4f}", reward);
    if (!gone.empty()) fail("these passes no longer exist, and were left out: {}", gone);
    if (std::abs(reward - claimed) > 1e-3) fail("the rewards differ");
  }

 private:
  pb::SessionReply ask(const pb::HostRequest& request) {
    pb::Task task;
    *task.mutable_session() = request;
    const pb::HostReply reply = slot_.call(task).session();
    if (reply.missing()) fail("its passes crashed the sandbox");
    if (!reply.error().empty()) fail("{}", reply.error());
    return reply.reply();
  }

  [[nodiscard]] std::string path_of(const std::string& benchmark) const {
    if (benchmark.starts_with("generator://")) return replace_all(benchmark, "-v0/", "/");
    if (benchmark.starts_with("benchmark://")) {
      if (datasets_.empty())
        fail("pass --datasets DIR, a folder that holds {}.bc", benchmark.substr(12));
      return fs::path(datasets_) / (benchmark.substr(12) + ".bc");
    }
    const fs::path path = benchmark.starts_with("file://") ? benchmark.substr(7) : benchmark;
    std::error_code unused;
    return fs::exists(path, unused) ? path : file_.parent_path() / path;
  }

  fs::path file_;
  Slot& slot_;
  std::string datasets_;
  std::string measure_;
};

}  // namespace

std::vector<Finding> validate_episodes(const fs::path& file, Slot& slot,
                                       const std::string& datasets, const std::string& measure) {
  EpisodeCheck episodes(file, slot, datasets, measure);
  return check_rows(read_table(file, {"benchmark", "reward", "commandline"}), "benchmark",
                    std::bind_front(&EpisodeCheck::check, &episodes));
}

}  // namespace optswarm
