// fleet_replay WORKERS CORE_SECONDS SECONDS SEED STRATEGY PART (FILE | LINK COMMAND...)
//
// A real search on a simulated fleet. The coordinator and its store are real, and each lease runs
// in a real sandbox, one after the other. Only the clock is made up: a lease takes its worker the
// CPU time that it really took, and a message 5 ms and its bytes at a gigabit a second. It prints
// the seconds of work, of the fleet and of the longest chain, the gain, a function sandbox's most
// MiB, and the share of the fleet that mined from the first window to the last. The search has a
// budget of SECONDS, loading included, and goes without PART, if that is not empty. It is cancelled
// after CORE_SECONDS of work. Work that comes too late for its round does not count.
//
// All workers share two sandboxes, which forget what they have cached whenever the worker changes.
// So their caches are colder than a real fleet's.
// With OPTSWARM_VERBOSE set, it also prints each round.
#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <iterator>
#include <map>
#include <set>

#include "cli/command_line.h"
#include "client/inputs.h"
#include "compiler/llvm_backend.h"
#include "coordinator/scheduler.h"
#include "proto/digest.h"
#include "search/strategies.h"
#include "telemetry/log.h"
#include "worker/host/slot.h"

namespace optswarm {
namespace {

constexpr double kDelay = 0.005;
constexpr double kBytesPerSecond = 125e6;
constexpr Millis kTick = 20ms;
constexpr int kTicksPerHeartbeat = 50;

double carry(size_t bytes) { return kDelay + static_cast<double>(bytes) / kBytesPerSecond; }

/// Of this process, its sandboxes and their linkers, whether they have ended or not.
double cpu_seconds() {
  rusage ended{};
  getrusage(RUSAGE_CHILDREN, &ended);
  const auto seconds_of = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  double seconds = seconds_of(CLOCK_PROCESS_CPUTIME_ID);
  for (const timeval time : {ended.ru_utime, ended.ru_stime})
    seconds += static_cast<double>(time.tv_sec) + 1e-6 * static_cast<double>(time.tv_usec);
  for (const auto& thread : fs::directory_iterator("/proc/self/task")) {
    std::ifstream children(thread.path() / "children");
    for (pid_t child = 0; children >> child;) {
      if (clockid_t clock = 0; clock_getcpuclockid(child, &clock) == 0)
        seconds += seconds_of(clock);
      // The 16th and 17th fields are the ticks of the children that it has waited for.
      std::ifstream status(fmt::format("/proc/{}/stat", child));
      const std::vector<std::string> fields{std::istream_iterator<std::string>(status), {}};
      seconds += (std::stod(fields.at(15)) + std::stod(fields.at(16))) /
                 static_cast<double>(sysconf(_SC_CLK_TCK));
    }
  }
  return seconds;
}

/// Runs a lease, and gives the times that it would have taken with a core to itself.
pb::LeaseResult run_undisturbed(Slot& slot, const Assignment& assignment) {
  const double before = cpu_seconds();
  pb::LeaseResult result = slot.run(assignment);
  const double share = std::clamp(
      1e6 * (cpu_seconds() - before) / static_cast<double>(result.busy_us() + 1), 0.0, 1.0);
  const auto scaled = [&](uint64_t time) {
    return std::llround(share * static_cast<double>(time));
  };
  result.set_busy_us(scaled(result.busy_us()));
  if (result.has_prepared()) {
    pb::Survey& survey = *result.mutable_prepared()->mutable_survey();
    survey.set_build_ms(survey.build_cpu_ms());
  }
  return result;
}

/// A sandbox that stands for those of many workers.
class SharedSlot {
 public:
  /// A worker's first lease includes the time to open the program.
  pb::LeaseResult run(WorkerId worker, Assignment assignment) {
    const bool was_bare = std::exchange(is_bare_, false);
    const bool has_changed = std::exchange(last_, worker) != worker || was_bare;
    // Each set of options has caches of its own, and without --check this one has no other effect.
    assignment.lease.mutable_options()->set_check_timeout_ms(turn_ += has_changed ? 1 : 0);
    uint64_t opening_us = 0;
    if (has_changed && assignment.lease.has_episodes()) {
      const bool is_new = served_.insert(worker).second;
      if (!is_new && !may_link(assignment.lease)) drop_linkers_files(assignment);
      Assignment empty = assignment;
      empty.lease.mutable_episodes()->Clear();
      const double before = cpu_seconds();
      slot.call({}, empty);
      if (is_new) opening_us = std::llround(1e6 * (cpu_seconds() - before));
    }
    pb::LeaseResult result = run_undisturbed(slot, assignment);
    result.set_busy_us(result.busy_us() + opening_us);
    return result;
  }

  Slot slot{{.memory_limit = default_memory_limit(2)}};

 private:
  static bool may_link(const pb::Lease& lease) {
    return lease.episodes().tracks(0).module().kind() == pb::ModuleEpisode::BUILD;
  }

  /// They are most of the time to open a program, which only the replay would spend again.
  void drop_linkers_files(Assignment& assignment) {
    if (!bare_) {
      pb::Program program;
      if (!program.ParseFromString(assignment.blobs[0]->content())) fail("a damaged program");
      if (program.has_link()) program.mutable_link()->clear_contents();
      bare_ = std::make_shared<pb::Blob>();
      bare_->set_digest(assignment.blobs[0]->digest());
      bare_->set_content(program.SerializeAsString());
    }
    assignment.blobs[0] = bare_;
    is_bare_ = true;
  }

  std::shared_ptr<pb::Blob> bare_;
  bool is_bare_ = false;
  std::optional<WorkerId> last_;
  uint64_t turn_ = 0;
  std::set<WorkerId> served_;
};

class Fleet {
 public:
  explicit Fleet(size_t workers) : workers_(workers) {}

  void run(const pb::Source& source, const pb::JobSpec& spec, double core_seconds) {
    submit(source, spec);
    for (WorkerId id = 0; id < workers_.size(); ++id) {
      pb::ToCoordinator hello;
      hello.mutable_hello()->set_protocol(kProtocolVersion);
      hello.mutable_hello()->set_compiler(llvm_backend().compiler);
      hello.mutable_hello()->set_slots(1);
      send(id, now_, hello);
    }
    tick(0);
    for (bool cancelled = false; scheduler_.is_busy();) {
      const auto event = events_.extract(events_.begin());
      now_ = std::max(now_, event.key());
      event.mapped()();
      if (work_ < core_seconds || std::exchange(cancelled, true)) continue;
      pb::Request cancel;
      cancel.set_cancel("replay");
      scheduler_.answer(cancel);
    }
    pb::Request request;
    request.mutable_get_job()->set_id("replay");
    request.mutable_get_job()->set_details(true);
    const pb::ProgramStatus end = scheduler_.answer(request).jobs(0).programs(0);
    for (const pb::Crash& crash : end.crash_reports()) log::warning("{}", describe(crash));
    fmt::print("{} {} {} {} {} {}\n", work_, now_, static_cast<double>(end.chain_ms()) / 1000,
               static_cast<double>(end.baseline()) / static_cast<double>(end.best()), memory_ >> 20,
               mining_share());
  }

 private:
  struct Worker {
    double free_at = 0;
    /// No message overtakes another.
    double heard_at = 0;
    std::set<uint64_t> leases;
    std::set<std::string> blobs;
  };

  void submit(const pb::Source& source, pb::JobSpec spec) {
    pb::Task load;
    *load.mutable_load() = source;
    load.mutable_load()->set_objective("size");
    pb::Request request;
    pb::Blob& blob = *request.mutable_put_blob();
    const double before = cpu_seconds();
    blob.set_content(canonical_bytes(for_programs_.slot.call(load).loaded().program()));
    blob.set_digest(digest_of(blob.content()));
    const std::string digest = blob.digest();
    scheduler_.answer(request);
    ticked_ = now_ = cpu_seconds() - before;
    spec.set_spent_ms(std::llround(1000 * now_));
    spec.set_id("replay");
    spec.set_compiler(llvm_backend().compiler);
    spec.mutable_options()->set_objective("size");
    spec.mutable_options()->set_scope("function");
    spec.add_programs()->set_name("program");
    spec.mutable_programs(0)->set_digest(digest);
    *request.mutable_submit() = std::move(spec);
    scheduler_.answer(request);
  }

  [[nodiscard]] double mining_share() const {
    if (mines_.size() < 2) return 0;
    const double end = mines_.back().first;
    double busy = 0;
    for (const auto& [begin, length] : mines_) busy += std::min(length, end - begin);
    return busy / (end - mines_[0].first) / static_cast<double>(workers_.size());
  }

  /// The coordinator's own time counts too.
  void coordinate(const std::function<void()>& step) {
    const TimePoint begin = Clock::now();
    step();
    now_ += to_seconds(Clock::now() - begin);
  }

  void send(WorkerId from, double when, const pb::ToCoordinator& message) {
    events_.emplace(when + carry(message.ByteSizeLong()), [this, from, message] {
      workers_[from].leases.erase(message.result().lease());
      const uint64_t stage = message.result().work().stage();
      if ((stage == stage_ || stage == Search::kSpareStage) &&
          firsts_.contains(message.result().lease()))
        work_ += static_cast<double>(message.result().busy_us()) / 1e6;
      coordinate([&] { scheduler_.on_message(from, message); });
    });
  }

  void tick(int count) {
    const Millis elapsed(std::llround(1000 * (now_ - ticked_)));
    ticked_ += to_seconds(elapsed);
    coordinate([&] { scheduler_.tick(elapsed); });
    for (WorkerId id = count % kTicksPerHeartbeat; count > 0 && id < workers_.size();
         id += kTicksPerHeartbeat) {
      pb::ToCoordinator beat;
      beat.mutable_heartbeat()->mutable_leases()->Add(workers_[id].leases.begin(),
                                                      workers_[id].leases.end());
      send(id, now_, beat);
    }
    events_.emplace(now_ + to_seconds(kTick), [this, count] { tick(count + 1); });
  }

  void receive(WorkerId id, const pb::ToWorker& message) {
    if (message.has_blob())
      blobs_[message.blob().digest()] = std::make_shared<pb::Blob>(message.blob());
    for (const uint64_t lease : message.recall().leases()) recalled_.insert(lease);
    if (!message.has_lease()) return;
    if (const uint64_t stage = message.lease().work().stage(); stage != Search::kSpareStage)
      stage_ = stage;
    Worker& worker = workers_[id];
    worker.leases.insert(message.lease().id());
    worker.heard_at = std::max(worker.heard_at, now_ + carry(message.ByteSizeLong()));
    events_.emplace(worker.heard_at, [this, id, lease = message.lease()] { start(id, lease); });
  }

  void start(WorkerId id, const pb::Lease& lease) {
    Worker& worker = workers_[id];
    if (worker.free_at > now_) {
      events_.emplace(worker.free_at, [this, id, lease] { start(id, lease); });
      return;
    }
    worker.free_at = now_;
    Assignment assignment{.lease = lease};
    for (const std::string& digest : {lease.program(), lease.catalog()}) {
      if (digest.empty()) continue;
      pb::ToCoordinator need;
      need.set_need_blob(digest);
      if (!blobs_.contains(digest)) scheduler_.on_message(id, need);
      assignment.blobs.push_back(blobs_.at(digest));
      if (worker.blobs.insert(digest).second)
        worker.free_at += kDelay + carry(blobs_[digest]->content().size());
    }
    pb::ToCoordinator answer;
    *answer.mutable_result() = result_of(id, assignment);
    worker.free_at += static_cast<double>(answer.result().busy_us()) / 1e6;
    send(id, worker.free_at, answer);
  }

  /// A lease that doubles another takes as long, but its work is not done or counted twice.
  pb::LeaseResult result_of(WorkerId id, const Assignment& assignment) {
    const pb::Lease& lease = assignment.lease;
    const auto key =
        std::tuple(lease.work().stage(), lease.work().task() + lease.episodes().first(),
                   lease.episodes().tracks_size());
    pb::LeaseResult result;
    if (recalled_.contains(lease.id())) {
      *result.mutable_work() = lease.work();
      result.set_handed_back(true);
    } else if (done_.contains(key)) {
      result = done_[key];
    } else {
      const bool on_functions = lease.has_episodes() && lease.episodes().tracks(0).has_function();
      const bool mines = lease.has_episodes() &&
                         lease.episodes().tracks(0).module().kind() == pb::ModuleEpisode::MINE;
      result = done_[key] = (on_functions ? for_functions_ : for_programs_).run(id, assignment);
      firsts_.insert(lease.id());
      if (mines) mines_.emplace_back(now_, static_cast<double>(result.busy_us()) / 1e6);
      if (on_functions) memory_ = std::max(memory_, for_functions_.slot.memory());
    }
    result.set_lease(lease.id());
    return result;
  }

  std::vector<Worker> workers_;
  TempFolder folder_;
  Store store_{folder_ / "run.db"};
  Scheduler scheduler_{
      store_,
      {.compiler = llvm_backend().compiler, .objectives = {"size"}, .planner_for = planner_for},
      {.send = [this](WorkerId id, const pb::ToWorker& message) { receive(id, message); },
       .drop = [](WorkerId id) { fail("worker {} was dropped", id); }}};
  SharedSlot for_functions_;
  SharedSlot for_programs_;
  /// When each lease of mines began, and how long it took.
  std::vector<std::pair<double, double>> mines_;
  std::multimap<double, std::function<void()>> events_;
  std::map<std::string, std::shared_ptr<const pb::Blob>> blobs_;
  std::map<std::tuple<uint64_t, uint64_t, int>, pb::LeaseResult> done_;
  std::set<uint64_t> recalled_;
  /// The leases that doubled no other.
  std::set<uint64_t> firsts_;
  uint64_t stage_ = 0;
  double now_ = 0;
  /// How much of that the scheduler has been told of.
  double ticked_ = 0;
  double work_ = 0;
  uint64_t memory_ = 0;
};

}  // namespace
}  // namespace optswarm

int main(int argc, char** argv) {
  using namespace optswarm;
  const std::vector<std::string> words(argv, argv + argc);
  if (argc < 8) return run_command_line(argc, argv, llvm_backend());  // As a sandbox.
  if (std::getenv("OPTSWARM_VERBOSE") != nullptr)
    log::configure(log::Level::kTrace, log::Format::kPlain);
  pb::Source source;
  source.set_path(words[7]);
  if (argc > 8) source = gather_links({}, {words.begin() + 7, words.end()}, {}).at(0).source;
  pb::JobSpec spec;
  spec.mutable_budget()->set_time_ms(1000 * std::stoul(words[3]));
  spec.mutable_options()->set_seed(std::stoul(words[4]));
  spec.mutable_options()->set_strategy(words[5]);
  if (!words[6].empty()) spec.mutable_options()->add_without(words[6]);
  Fleet(std::stoul(words[1])).run(source, spec, std::stod(words[2]));
}
