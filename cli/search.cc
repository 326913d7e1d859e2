#include <fmt/format.h>
#include <unistd.h>

#include <charconv>
#include <iostream>
#include <nlohmann/json.hpp>
#include <random>
#include <thread>

#include "cli/boards.h"
#include "cli/command_line.h"
#include "cli/progress.h"
#include "cli/shared_flags.h"
#include "cli/summary.h"
#include "cli/watch.h"
#include "client/earlier.h"
#include "client/inputs.h"
#include "client/load_cache.h"
#include "client/regions.h"
#include "coordinator/memory.h"
#include "proto/digest.h"
#include "proto/options.h"
#include "rules/book.h"
#include "search/mining.h"
#include "search/objective.h"
#include "search/strategies.h"
#include "system/signals.h"
#include "system/text.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

/// How long a watching client waits for a coordinator that has gone.
constexpr Millis kWatchPatience = 30min;
/// About how long it takes to fetch and write one program's result.
constexpr auto kWritingEach = 1500us;

std::string new_job_id() {
  std::random_device device;
  return fmt::format("{:08x}{:04x}", device(), device() & 0xFFFFU);
}

/// "5%" or "5", as a share.
double parse_percent(const std::string& text) {
  const std::string_view number =
      trim(std::string_view(text).substr(0, text.size() - (text.ends_with('%') ? 1 : 0)));
  double percent = -1;
  if (std::from_chars(number.begin(), number.end(), percent).ptr != number.end() ||
      !(percent >= 0 && percent <= 1e4))
    refuse("\"{}\" is no percentage, such as 5%", text);
  return percent / 100;
}

uint64_t parse_snapshot(const std::string& text) {
  uint64_t number = Memory::kLatest;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  if (text != "latest" && (error != std::errc{} || *end != '\0'))
    refuse("\"{}\" is neither a whole number nor latest", text);
  return number;
}

class SearchCommand final : public Subcommand {
 public:
  void add_flags(Flags& flags, const BackendInfo& backend) override {
    objective_ = backend.objectives.at(0);
    flags.optional_arguments(
        "INPUT",
        "Source, IR or bitcode files, folders, compile_commands.json, generator://csmith/SEED",
        arguments_);
    flags.toggle("--link",
                 "Search the linked program: its link command goes after --, or INPUT is a folder "
                 "from `cc --record`",
                 link_);
    flags.toggle("--cargo", "Search a cargo binary; cargo's flags go after -- (default --release)",
                 cargo_);
    flags.text("--ship", "'CMD {}'",
               "With a link: score the file after CMD has changed it in place", ship_);
    flags.toggle("--gzip", "With a link: score the file after gzip", gzip_);
    flags.value("--budget", "SIZE", "Say whether the result fits so many bytes",
                [this](const std::string& given) { budget_ = parse_bytes(given); });
    flags.value("--budget-each", "SIZE",
                "What each link has to fit; those that do not yet get the time first",
                [this](const std::string& given) { budget_each_ = parse_bytes(given); });
    memory_.add_to(flags, "Start from, and add to, what earlier searches found");
    flags.value("--snapshot", "N|latest",
                "Start from the memory as it was then, to repeat a search; 0 is empty",
                [this](const std::string& given) { snapshot_ = parse_snapshot(given); });
    flags.text("--rules", "FILE", "Rules for shorter machine code, beside the built-in ones",
               rules_);
    flags.text("--from", "DIR", "Start from these recipes, of an earlier version of the input",
               from_);
    flags.repeated("--keep-function", "PATTERN",
                   "Leave these functions as the baseline has them; repeatable", kept_functions_);
    flags.repeated("--keep-section", "PATTERN", "The same, by section", kept_sections_);
    flags.repeated("--keep-file", "PATTERN", "The same, by source file", kept_files_);
    flags.toggle("--any-level", "Search a GCC build's units at -O0, -Og, -O2 and -O3 too",
                 any_level_);
    flags.toggle("--shrink-handlers", "Let interrupt handlers, and what they call, get slower too",
                 shrink_handlers_);
    flags.number("--max-stack-growth",
                 "Bytes by which a stack frame may outgrow the baseline's (default 64)", 0,
                 INT32_MAX, stack_growth_);
    flags.value("--max-stack", "SIZE",
                "With a link: no entry point may need more stack than this, or than it did before",
                [this](const std::string& given) {
                  max_stack_ =
                      given == "0" ? 0 : std::min<uint64_t>(parse_bytes(given), UINT32_MAX);
                });
    flags.choice("--objective", backend.objectives, "What to minimise (default " + objective_ + ")",
                 objective_);
    flags.choice("--strategy", strategy_names(), "How to search (default " + strategy_ + ")",
                 strategy_);
    flags.choice("--scope", {"module", "function"},
                 "One pipeline, or one for each function (default: the best that the strategy has)",
                 scope_);
    flags.duration("--time", "Wall-clock budget for the whole job (default 60s)", time_);
    flags.number("--episodes", "Budget for each program, in place of --time; reproducible", 1,
                 INT64_MAX, episodes_);
    flags.rivals("--time", "--episodes");
    flags.number("--patience",
                 "random: steps without gain before an episode ends (default 1.25 x actions)", 1,
                 INT32_MAX, patience_);
    flags.number("--max-steps", "The longest episode", 1, INT32_MAX, max_steps_);
    flags.number("--seed", "Default 0", 0, UINT64_MAX, seed_);
    sandboxes_.add_to(flags, "--workers");
    flags.text("--target", "TRIPLE", "Default: the module's own", target_);
    flags.text("--cpu", "NAME", "With --target, such as cortex-m4", cpu_);
    flags.repeated("--extra-action", "PASSES",
                   "Add a pass or pipeline to the action space; repeatable", extra_actions_);
    flags.text("--check", "'CMD {}'",
               "A candidate wins only if CMD succeeds on its object, or linked file", check_);
    flags.toggle("--no-compare", "Do not run winners against the input", no_compare_);
    flags.toggle("--trust-untested",
                 "Keep lightly tested passes in code that the behaviour check did not run",
                 trust_untested_);
    flags.repeated("--run", "'CMD {}'",
                   "A command to time; {} is the linked program. Of several, the last only decides",
                   runs_);
    flags.text("--figure", "TEXT", "--run prints its own cost, such as cycles, after this text",
               figure_);
    flags.value("--max-slowdown", "PERCENT",
                "size with --run: how much longer a winner may take, such as 5%",
                [this](const std::string& given) { slowdown_ = parse_percent(given); });
    flags.duration("--pass-timeout",
                   "CPU time for one pass (default: 25 builds of the program, at least 5s)",
                   pass_timeout_);
    flags.duration("--check-timeout",
                   "For one --check (default: 20 times what the baseline's took, at least 10s)",
                   check_timeout_);
    flags.repeated("--without", "PART",
                   fmt::format("Leave a part of auto out: {}", fmt::join(current_parts(), ", ")),
                   without_);
    flags.text("--out", "DIR",
               "Default optswarm-out; the same again resumes, and a larger budget goes on", out_);
    remote_.add_to(flags);
    flags.toggle("--detach", "With --coordinator: print the job's id and return", detach_);
    metrics_.add_to(flags);
    flags.toggle("--json", "One JSON document on stdout", json_);
  }

  int run(const Invocation& invocation) override {
    const BackendInfo& backend = invocation.backend;
    pb::JobSpec spec = spec_for(backend);
    std::unique_ptr<Client> remote =
        remote_.coordinator ? remote_.connect(kWatchPatience) : nullptr;
    std::error_code unused;
    // A folder that is in use is refused at once; a new one is made only if there is work for it.
    Fd lock = !detach_ && fs::exists(out_, unused) ? lock_folder(out_) : Fd();
    earlier_ = EarlierRun(lock ? out_ : "");
    if (!earlier_.job_id().empty()) spec.set_id(earlier_.job_id());
    // Release 0.1.0 had only module scope for run time, and its runs go on in that.
    if (const pb::SearchOptions& before = earlier_.options();
        scope_.empty() && objective_of(before).is_timed() && before.objective() == objective_ &&
        before.scope() == "module")
      spec.mutable_options()->set_scope(before.scope());

    JobRules rules = rules_for(backend);
    if (!memory_.folder.empty()) {
      rules.memory = std::make_shared<Memory>(memory_.folder, memory_.checked_limit());
      rules.memory->open();
    }

    std::vector<Input> inputs = load(invocation, spec);
    if (stop_signal() != 0) return 128 + stop_signal();
    if (std::ranges::none_of(inputs, [](const Input& input) { return input.error.empty(); }))
      return report_nothing_loaded(inputs);
    if (!detach_ && !lock) lock = lock_folder(out_);

    if (remote) {
      submit(*remote, spec, inputs);
      if (detach_) return report_detached(spec.id());
      record_remote_job(*remote, spec, out_);
      return finish(*remote, spec.id(), backend, 100ms);
    }
    // A job's links share their work through a memory, even if none is to be kept.
    if (!rules.memory && link_ && inputs.size() > 1 && !episodes_)
      rules.memory = std::make_shared<Memory>();
    Registry registry(backend.compiler);
    Node node(registry, /*networked=*/false);
    const auto endpoint = metrics_.serve(registry, {.healthy = [&] { return node.is_healthy(); },
                                                    .ready = [] { return stop_signal() == 0; }});
    node.start_coordinator({.store = fs::path(out_) / "run.db", .rules = std::move(rules)});
    submit(node, spec, inputs);
    node.start_worker(sandboxes_.worker_options(backend, /*allow_exec=*/true));
    while (!node.state().welcome) std::this_thread::sleep_for(1ms);
    const int status = finish(node, spec.id(), backend, 40ms);
    return leak_check(node.stop(), status);
  }

 private:
  /// The job without its programs.
  pb::JobSpec spec_for(const BackendInfo& backend) {
    if (time_ && episodes_) refuse("give --time or --episodes, not both");
    if (detach_ && !remote_.coordinator) refuse("--detach needs --coordinator");
    if (out_.empty()) refuse("--out needs a folder");
    if (arguments_.empty() && !link_ && !cargo_) refuse("INPUT is required");
    if (cargo_ && (link_ || !arguments_.empty()))
      refuse("--cargo takes no other input; cargo's own flags go after --");
    if ((gzip_ || !ship_.empty()) && !link_ && !cargo_)
      refuse("--ship and --gzip need --link or --cargo");
    if ((link_ || cargo_) && !(target_ + cpu_).empty())
      refuse("a link has its own target, so give no --target or --cpu");
    if (!from_.empty() && !fs::is_directory(from_))
      refuse("{}: there is no such folder of recipes", from_);
    if ((!rules_.empty() || strategy_ == "mine") && !link_ && !cargo_)
      refuse("--rules and --strategy mine need --link or --cargo");
    if (budget_each_ && !link_ && !cargo_) refuse("--budget-each needs --link or --cargo");
    if (remote_.coordinator && (!memory_.folder.empty() || memory_.limit))
      refuse("a coordinator has its own memory, so give no --memory or --memory-limit");
    if (!remote_.coordinator && memory_.folder.empty() &&
        (memory_.limit || snapshot_.value_or(0) != 0))
      refuse("--memory-limit and --snapshot need --memory");
    std::erase(runs_, "");
    std::vector<std::string> commands = runs_;
    commands.insert(commands.end(), {check_, ship_});
    for (const std::string& command : commands) {
      if (!command.empty() && command.find("{}") == std::string::npos)
        refuse("\"{}\" lacks {{}}, which stands for the file to test", command);
    }
    for (const std::string& part : without_) {
      if (std::ranges::count(optional_parts(), part) == 0)
        refuse("--without: \"{}\" is not one of {}", part, fmt::join(current_parts(), ", "));
    }
    pb::JobSpec spec;
    spec.set_id(new_job_id());
    spec.set_compiler(backend.compiler);
    spec.mutable_budget()->set_episodes(episodes_.value_or(0));
    spec.mutable_budget()->set_time_ms(episodes_ ? 0 : time_.value_or(60s).count());
    if (snapshot_ || !memory_.folder.empty())
      spec.set_snapshot(snapshot_.value_or(Memory::kLatest));
    spec.set_size_budget(budget_each_.value_or(0));
    pb::SearchOptions& options = *spec.mutable_options();
    options.set_objective(objective_);
    options.set_strategy(strategy_);
    options.set_scope(scope_.empty() ? default_scope(strategy_, objective_) : scope_);
    options.set_seed(seed_.value_or(0));
    options.set_patience(patience_.value_or(0));
    options.set_max_steps(max_steps_.value_or(0));
    options.mutable_extra_actions()->Add(extra_actions_.begin(), extra_actions_.end());
    options.mutable_without()->Add(without_.begin(), without_.end());
    if (!rules_.empty()) read_rules(options);
    options.set_no_compare(no_compare_);
    options.set_trust_untested(trust_untested_);
    options.set_check(check_);
    if (!runs_.empty()) {
      options.set_run(runs_[0]);
      options.mutable_more_runs()->Add(runs_.begin() + 1, runs_.end());
    }
    options.set_figure(figure_);
    if (slowdown_) options.set_max_slowdown(*slowdown_);
    if (stack_growth_) options.set_max_stack_growth(*stack_growth_);
    if (max_stack_ && !link_ && !cargo_) refuse("--max-stack needs --link or --cargo");
    if (max_stack_) options.set_max_stack(*max_stack_);
    if (!ship_.empty()) options.mutable_shipping()->set_command(ship_);
    if (gzip_) options.mutable_shipping()->set_gzip(true);
    if (runs_commands(options)) options.set_directory(valid_utf8(fs::current_path().string()));
    options.set_pass_timeout_ms(pass_timeout_.value_or(0ms).count());
    options.set_check_timeout_ms(check_timeout_.value_or(0ms).count());
    return spec;
  }

  void read_rules(pb::SearchOptions& options) const {
    const std::string text = read_file(rules_, kMaxProgramBytes);
    for (std::string& line :
         with_context(rules_, [&] { return rules::proved_lines(plain_text(text), kMostRules); }))
      options.add_rules(std::move(line));
  }

  [[nodiscard]] std::vector<Input> gather(const Invocation& invocation) const {
    pb::Source common;
    common.set_target(target_);
    common.set_cpu(cpu_);
    common.set_objective(objective_);
    common.set_runs(!runs_.empty());
    pb::Fences& fences = *common.mutable_fences();
    fences.set_handlers(!shrink_handlers_ && !objective_named(objective_).is_timed());
    fences.mutable_functions()->Add(kept_functions_.begin(), kept_functions_.end());
    fences.mutable_sections()->Add(kept_sections_.begin(), kept_sections_.end());
    fences.mutable_files()->Add(kept_files_.begin(), kept_files_.end());
    fences.set_any_level(any_level_);
    if (link_) return gather_links(arguments_, invocation.rest, common);
    if (cargo_)
      return gather_cargo_binary(
          invocation.rest.empty() ? std::vector<std::string>{"--release"} : invocation.rest,
          common);
    common.mutable_flags()->Add(invocation.rest.begin(), invocation.rest.end());
    std::vector<Input> inputs = gather_inputs(arguments_, common, invocation.backend.extensions);
    if (const auto lto = std::ranges::find_if(inputs, &Input::lto); lto != inputs.end()) {
      log::warning(
          "{}: its build has -flto, so the link would undo a gain in single units\n"
          "  search the link instead, with --link",
          lto->source.path());
    }
    return inputs;
  }

  void warn_of_idle_fences(const std::vector<Input>& inputs) const {
    for (const auto* patterns : {&kept_functions_, &kept_sections_, &kept_files_}) {
      for (const std::string& pattern : *patterns) {
        if (std::ranges::none_of(inputs, [&](const Input& input) {
              return std::ranges::count(input.loaded.fences_met(), pattern) != 0;
            }))
          log::warning("no function matches \"{}\", so it keeps nothing", pattern);
      }
    }
  }

  /// Also refuses a bad option before any time goes into loading.
  std::vector<Input> load(const Invocation& invocation, pb::JobSpec& spec) {
    std::vector<Input> inputs = gather(invocation);
    std::erase_if(inputs, [](const Input& input) {
      if (input.skipped) log::warning("{}: skipped: it is not C or C++", input.source.path());
      return input.skipped;
    });
    for (const Input& input : inputs) spec.add_programs()->set_name(input.name);
    check_spec(spec, rules_for(invocation.backend));

    {
      Progress progress;
      const LoadCache cache(out_);
      load_inputs(
          inputs, sandboxes_.count(), sandboxes_.slot_options(),
          [&](size_t loaded) { progress.show_loading(loaded, inputs.size()); }, &cache);
    }
    if (stop_signal() != 0) return inputs;
    for (const Input& input : inputs) {
      if (!input.error.empty()) log::error("{}", input.error);
      for (const std::string& note : input.loaded.notes())
        log::warning("{}: {}", input.source.path(), note);
    }
    warn_of_idle_fences(inputs);
    const auto loaded =
        std::ranges::find_if(inputs, [](const Input& input) { return input.error.empty(); });
    if (!extra_actions_.empty() && loaded != inputs.end()) {
      pb::Task task;
      task.mutable_list_actions()->set_target(loaded->loaded.program().target());
      *task.mutable_lease()->mutable_options() = spec.options();
      Slot(sandboxes_.slot_options()).call(task);
    }
    return inputs;
  }

  [[nodiscard]] int report_nothing_loaded(const std::vector<Input>& inputs) const {
    JobResult result{.job = {}, .folder = out_};
    for (const Input& input : inputs) {
      pb::ProgramStatus& status = result.programs.emplace_back().status;
      status.mutable_entry()->set_name(input.name);
      status.set_status("failed");
      status.set_error(input.error);
    }
    if (json_) print_result(result, true, to_seconds(Clock::now() - started_));
    return static_cast<int>(Exit::kUsage);
  }

  [[nodiscard]] int report_detached(const std::string& id) const {
    if (json_) {
      print_json({{"job", id}, {"id", id}});
    } else {
      std::cout << id << '\n';
    }
    return 0;
  }

  void submit(Client& client, pb::JobSpec& spec, std::vector<Input>& inputs) const {
    auto entry = spec.mutable_programs()->begin();
    for (Input& input : inputs) {
      entry->set_source(input.project_path);
      entry->set_error(input.error);
      entry->set_cpu(cpu_);
      entry->set_target_option(target_);
      *entry->mutable_compiler_flags() = input.source.flags();
      if (input.error.empty())
        entry->set_digest(client.put_blob(canonical_bytes(earlier_.same_program(input))));
      if (input.source.fences().ByteSizeLong() > 0)
        *entry->mutable_fences() = input.source.fences();
      const auto recipe =
          from_.empty() ? earlier_.recipe_before_edit(*entry) : recipe_named(from_, input.name);
      if (recipe && recipe->objective() == objective_) *entry->mutable_earlier() = *recipe;
      const pb::Program& program = input.loaded.program();
      if (const auto headroom =
              headroom_of(program.compiler_build().linked().content(), regions_of(program.link())))
        entry->set_headroom(headroom->bytes);
      if (!detach_) LoadCache(out_).keep(input);
      input.loaded = {};
      ++entry;
    }
    const Clock::duration writing = episodes_ || detach_ ? 0ms : std::ssize(inputs) * kWritingEach;
    spec.set_spent_ms(to_ms(Clock::now() - started_ + writing));
    pb::Request request;
    *request.mutable_submit() = spec;
    const pb::Response response = client.ask(request);
    for (const std::string& note : response.jobs(0).notes()) std::cerr << note << '\n';
  }

  int finish(Client& client, const std::string& id, const BackendInfo& backend, Millis poll) const {
    watch(client, id, poll, remote_.coordinator.has_value());
    JobResult result = write_results(client, id, out_, backend, budget_);
    if (budget_each_) hold_each_to(*budget_each_, result);
    print_result(result, json_, to_seconds(Clock::now() - started_));
    if (stop_signal() != 0) return 128 + stop_signal();
    if (result.job.state() == "cancelled")
      fail("job {} was cancelled; the best so far is written", id);
    return result.exit_status();
  }

  TimePoint started_ = Clock::now();
  std::string rules_;
  std::vector<std::string> arguments_, extra_actions_, without_;
  std::string objective_, scope_, target_, cpu_, check_, figure_;
  std::vector<std::string> runs_;
  std::optional<double> slowdown_;
  std::string strategy_ = strategy_names().at(0);
  std::string out_ = "optswarm-out";
  std::optional<Millis> time_, pass_timeout_, check_timeout_;
  std::optional<uint64_t> episodes_, patience_, max_steps_, seed_;
  std::vector<std::string> kept_functions_, kept_sections_, kept_files_;
  std::string ship_, from_;
  std::optional<uint64_t> stack_growth_, max_stack_, budget_, budget_each_, snapshot_;
  MemoryFlags memory_;
  bool link_ = false;
  bool cargo_ = false;
  bool gzip_ = false;
  bool any_level_ = false;
  bool shrink_handlers_ = false;
  bool no_compare_ = false;
  bool trust_untested_ = false;
  EarlierRun earlier_{""};
  SandboxFlags sandboxes_;
  ClientFlags remote_;
  MetricsFlag metrics_;
  bool detach_ = false;
  bool json_ = false;
};

}  // namespace

SubcommandInfo search_command() {
  return {.name = "search",
          .summary = "Search for smaller or faster code; compiler flags go after --",
          .examples =
              "  optswarm search --link --time 2m -- clang-22 -Oz -flto -fuse-ld=lld *.o -o app\n"
              "  optswarm search main.c --time 30s -- -DNDEBUG -Iinclude\n"
              "  optswarm search build/compile_commands.json --time 10m\n"
              "  optswarm search fw.c --target thumbv7em-none-eabi --cpu cortex-m4\n"
              "  optswarm search src/ --episodes 500 --seed 1 --coordinator build-farm:7400",
          .kind = SubcommandInfo::Kind::kSaving,
          .make = make_subcommand<SearchCommand>};
}

}  // namespace optswarm
