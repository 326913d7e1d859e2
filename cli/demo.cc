#include <csignal>
#include <deque>
#include <iostream>

#include "cli/command_line.h"
#include "system/error.h"
#include "system/process.h"
#include "system/signals.h"

namespace optswarm {

/// The text of examples/lzpack.c.
extern const std::string_view kSampleProgram;

namespace {

class DemoCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& /*backend*/) override {
    flags.text("--time", "TIME", "The sample job's budget (default 10m)", time_);
  }

  int run(const Invocation& /*invocation*/) override {
    parse_duration(time_);
    if (!find_program("prometheus"))
      fail("the demo needs Prometheus; Debian's package is prometheus");
    const TempFolder folder;
    std::vector<Fd> reserved;
    const auto free_address = [&] {
      Address address{.host = "127.0.0.1", .port = 0};
      reserved.push_back(reserve(address));
      return address.str();
    };
    const std::string clients = free_address();
    const std::string workers = free_address();
    const std::string prometheus = free_address();
    const std::vector metrics{free_address(), free_address(), free_address()};
    write_file(folder / "lzpack.c", kSampleProgram);
    write_file(folder / "prometheus.yml",
               fmt::format("global: {{scrape_interval: 1s}}\nscrape_configs:\n- job_name: "
                           "optswarm\n  static_configs:\n  - targets: ['{}', '{}', '{}']\n",
                           metrics[0], metrics[1], metrics[2]));
    const std::string self = fs::canonical("/proc/self/exe");
    std::deque<Process> children;
    const auto start = [&](std::vector<std::string> words) {
      children.emplace_back(Command{.argv = std::move(words), .directory = folder.path()});
    };
    start({self, "coordinator", "--listen", clients, "--workers-listen", workers, "--state",
           "state", "--metrics", metrics[0]});
    start({"prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data",
           "--web.listen-address=" + prometheus, "--log.level=error"});
    for (const int worker : {1, 2})
      start({self, "worker", "--join", workers, "--slots", "1", "--metrics", metrics[worker]});

    Completed submitted{.status = 1, .timed_out = false, .out = "", .err = ""};
    for (int tries = 0; submitted.status != 0 && !wait_for_stop(300ms); ++tries) {
      if (tries == 20) fail("the sample job was not taken: {}", submitted.err);
      submitted = optswarm::run({.argv = {self, "search", "lzpack.c", "--time", time_,
                                          "--coordinator", clients, "--detach"},
                                 .directory = folder.path()},
                                1min);
    }
    std::cout << fmt::format(
                     "Coordinator  {0}    try: optswarm jobs --coordinator {0}\nWorkers join "
                     "{1}\nMetrics      http://{2}/metrics\n"
                     "Prometheus   http://{3}/    try the query optswarm_job_best_ratio\nSample "
                     "job   {4}Ctrl-C stops them all.\n",
                     clients, workers, metrics[0], prometheus, submitted.out)
              << std::flush;
    bool lost = false;
    while (!lost && !wait_for_stop(500ms))
      lost =
          std::ranges::any_of(children, [](Process& child) { return child.wait(0ms).has_value(); });
    for (; !children.empty(); children.pop_back()) {
      children.back().signal(SIGTERM);
      children.back().wait(4s);
    }
    if (lost) fail("one of the demo's processes ended by itself");
    return 0;
  }

 private:
  std::string time_ = "10m";
};

}  // namespace

SubcommandInfo demo_command() {
  return {.name = "demo",
          .summary = "Run a local cluster with Prometheus and a sample job",
          .examples = "  optswarm demo",
          .kind = SubcommandInfo::Kind::kSaving,
          .make = make_subcommand<DemoCommand>};
}

}  // namespace optswarm
