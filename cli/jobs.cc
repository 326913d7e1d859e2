// The small clients of a coordinator: jobs, workers, cancel, delete and fetch.

#include <iostream>
#include <nlohmann/json.hpp>
#include <thread>

#include "cli/command_line.h"
#include "cli/progress.h"
#include "cli/shared_flags.h"
#include "cli/summary.h"
#include "cli/watch.h"

namespace optswarm {
namespace {

using Json = nlohmann::ordered_json;

Json json_of(const pb::JobStatus& job) {
  return {{"id", job.id()},
          {"state", job.state()},
          {"objective", job.options().objective()},
          {"strategy", job.options().strategy()},
          {"programs", job.program_count()},
          {"episodes", job.episodes()},
          {"steps", job.steps()},
          {"crashes", job.crashes()},
          {"seconds", static_cast<double>(job.elapsed_ms()) / 1e3},
          {"ratio", std::round(job.ratio() * 1e4) / 1e4}};
}

class ClientCommand : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    client_.add_to(flags);
    flags.toggle("--json", "JSON on stdout", json_);
  }

 protected:
  /// `list` holds objects with the keys of `example`, of which the first `text_columns` are text.
  void print_list(const Json& list, const Json& example, size_t text_columns) const {
    if (json_) {
      print_json(list);
      return;
    }
    std::vector<std::vector<std::string>> rows(1);
    for (const auto& [key, value] : example.items()) rows[0].push_back(key);
    for (const Json& entry : list) {
      rows.emplace_back();
      for (const Json& value : entry)
        rows.back().push_back(value.is_string() ? value.get<std::string>() : value.dump());
    }
    print_table(rows, text_columns);
  }

  ClientFlags client_;
  bool json_ = false;
};

class JobCommand : public ClientCommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& backend) override {
    flags.argument("JOB", "The job's id", id_);
    ClientCommand::add_flags(flags, backend);
  }

 protected:
  void print_state(const std::string& state) const {
    if (json_) {
      print_json({{"id", id_}, {"state", state}});
    } else {
      std::cout << "job " << id_ << " is " << state << '\n';
    }
  }

  std::string id_;
};

struct ListJobs final : ClientCommand {
  int run(const Invocation& /*invocation*/) override {
    pb::Request request;
    request.mutable_list_jobs();
    const pb::Response response = client_.connect()->ask(request);
    Json list = Json::array();
    for (const pb::JobStatus& job : response.jobs()) list.push_back(json_of(job));
    print_list(list, json_of({}), 4);
    return 0;
  }
};

struct ListWorkers final : ClientCommand {
  static Json json_of(const pb::WorkerStatus& worker) {
    return {{"name", worker.name()},
            {"slots", worker.slots()},
            {"leases", worker.leases()},
            {"episodes", worker.episodes()},
            {"allow_exec", worker.allow_exec()},
            {"draining", worker.draining()},
            {"trouble", worker.trouble()}};
  }

  int run(const Invocation& /*invocation*/) override {
    pb::Request request;
    request.mutable_list_workers();
    const pb::Response response = client_.connect()->ask(request);
    Json list = Json::array();
    for (const pb::WorkerStatus& worker : response.workers()) list.push_back(json_of(worker));
    print_list(list, json_of({}), 1);
    return 0;
  }
};

struct CancelJob final : JobCommand {
  int run(const Invocation& /*invocation*/) override {
    const auto client = client_.connect();
    pb::Request request;
    request.set_cancel(id_);
    std::string state = client->ask(request).jobs(0).state();
    for (const TimePoint end = Clock::now() + 20s; state == "running" && Clock::now() < end;
         state = client->job(id_, false).state()) {
      std::this_thread::sleep_for(50ms);
    }
    print_state(state == "running" ? "being cancelled" : state);
    return 0;
  }
};

struct DeleteJob final : JobCommand {
  int run(const Invocation& /*invocation*/) override {
    pb::Request request;
    request.set_delete_job(id_);
    client_.connect()->ask(request);
    print_state("deleted");
    return 0;
  }
};

class FetchJob final : public JobCommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& backend) override {
    JobCommand::add_flags(flags, backend);
    flags.text("--out", "DIR", "Default optswarm-out", out_);
  }

  int run(const Invocation& invocation) override {
    const auto client = client_.connect(30min);
    pb::JobStatus job = status_of(*client, id_, /*remote=*/true);
    const Fd lock = lock_folder(out_);
    if (const auto other = recorded_job(out_); other && other->id() != id_) {
      refuse("{}: it holds another run, job {}\n  choose another folder", out_, other->id());
    }
    for (Progress progress; job.state() == "running"; job = status_of(*client, id_, true)) {
      progress.show(job);
      std::this_thread::sleep_for(200ms);
    }
    const JobResult result = write_results(*client, id_, out_, invocation.backend);
    pb::JobSpec spec;
    spec.set_id(id_);
    spec.set_compiler(invocation.backend.compiler);
    *spec.mutable_options() = job.options();
    *spec.mutable_budget() = job.budget();
    for (const ProgramResult& program : result.programs)
      *spec.add_programs() = program.status.entry();
    record_remote_job(*client, spec, out_);
    print_result(result, json_, static_cast<double>(job.elapsed_ms()) / 1e3);
    return result.exit_status();
  }

 private:
  std::string out_ = "optswarm-out";
};

template <class Command>
SubcommandInfo client_command(const std::string& name, const std::string& summary,
                              const std::string& arguments = "") {
  return {.name = name,
          .summary = summary,
          .examples = fmt::format("  optswarm {}{} --coordinator build-farm:7400", name, arguments),
          .kind = SubcommandInfo::Kind::kBrief,
          .make = make_subcommand<Command>};
}

}  // namespace

std::vector<SubcommandInfo> job_commands() {
  return {
      client_command<ListJobs>("jobs", "List a coordinator's jobs"),
      client_command<ListWorkers>("workers", "List a coordinator's workers"),
      client_command<CancelJob>("cancel", "Stop a job, and keep its best so far", " 3f9a61c07be2"),
      client_command<FetchJob>("fetch", "Wait for a job, and write its results",
                               " 3f9a61c07be2 --out results"),
      client_command<DeleteJob>("delete", "Delete a job that has ended", " 3f9a61c07be2")};
}

}  // namespace optswarm
