#include "worker/host/host.h"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <fstream>
#include <iostream>

#include "proto/digest.h"
#include "system/error.h"
#include "system/instrumented.h"
#include "system/resources.h"
#include "system/scratch.h"
#include "system/text.h"
#include "system/trouble.h"
#include "worker/episodes/episodes.h"
#include "worker/episodes/head_start.h"
#include "worker/episodes/shortlist.h"
#include "worker/host/copies.h"
#include "worker/sandbox/channel.h"
#include "worker/sandbox/trail_page.h"

namespace optswarm {
namespace {

/// Programs kept open: up to this many bytes of bitcode, with each counted as at least the least.
constexpr size_t kOpenBytes = size_t{4} << 20;
constexpr size_t kLeastBytes = kOpenBytes / 16;
constexpr Millis kUsageEvery = 200ms;
/// A client whose last step came this soon is waited for awake.
constexpr Millis kQuickClient = 1ms;

/// Of this process, and of the commands that it has run.
uint64_t cpu_us() {
  uint64_t sum = 0;
  for (const auto whose : {RUSAGE_SELF, RUSAGE_CHILDREN}) {
    rusage usage{};
    getrusage(whose, &usage);
    for (const timeval time : {usage.ru_utime, usage.ru_stime})
      sum += 1'000'000 * time.tv_sec + time.tv_usec;
  }
  return sum;
}

template <class Message>
bool parse_blob(const pb::Task& task, const std::string& digest, Message& message) {
  const auto blob = std::ranges::find(task.blobs(), digest, &pb::Blob::digest);
  if (blob == task.blobs().end()) return false;
  if (!message.ParseFromString(blob->content())) fail("what was sent as {} is damaged", digest);
  return true;
}

}  // namespace

Host::Host(const BackendInfo& backend, Monitor& monitor)
    : backend_(backend.make()),
      monitor_(monitor),
      sessions_(monitor),
      clients_(*backend_, sessions_),
      judges_(kOpenBytes) {}

void Host::perform(const pb::Task& task, const Emit& emit) {
  monitor_.capture_stage(task.capture());
  try {
    dispatch(task, emit);
  } catch (const Error& error) {
    pb::Reply reply;
    reply.set_error(valid_utf8(error.what()));
    reply.set_usage_error(error.status() == Exit::kUsage);
    emit(std::move(reply));
  } catch (const Trouble& trouble) {
    pb::Reply reply;
    reply.set_trouble(valid_utf8(trouble.what()));
    emit(std::move(reply));
  }
}

std::shared_ptr<Judge> Host::judge_for(const pb::Task& task) {
  const pb::Lease& lease = task.lease();
  const std::string key = lease.program() + lease.catalog() + canonical_bytes(lease.options());
  if (const auto* known = judges_.find(key)) return *known;
  monitor_.enter("opening the program");
  Subject subject;
  subject.options = lease.options();
  if (!parse_blob(task, lease.program(), subject.program)) return nullptr;
  if (lease.has_prepare() && lease.catalog().empty()) {
    subject.catalog = backend_->catalog(subject.program, subject.options);
  } else if (!lease.catalog().empty() && !parse_blob(task, lease.catalog(), subject.catalog)) {
    return nullptr;
  }
  const size_t cost = std::max(subject.program.content().size(), kLeastBytes);
  auto judge = std::make_shared<Judge>(backend_->open(std::move(subject), monitor_), sessions_);
  return lease.catalog().empty() || lease.has_prepare() ? judge : judges_.put(key, judge, cost);
}

void Host::run_episodes(Judge& judge, const pb::Episodes& episodes, const Emit& emit) {
  uint64_t number = episodes.first();
  for (const pb::Track& track : episodes.tracks()) {
    for (uint32_t i = 0; i < track.count() && !judge.monitor().stop_requested(); ++i, ++number) {
      pb::Reply reply;
      const uint64_t begin = cpu_us();
      try {
        *reply.mutable_outcome() =
            run_episode(judge, episodes.context(), track, number, episodes.parts());
      } catch (const Error& error) {
        reply.mutable_outcome()->set_episode(number);
        pb::Crash& crash = *reply.mutable_outcome()->mutable_crash();
        crash.set_action("an episode");
        crash.set_action_index(-1);
        crash.set_cause("failed");
        crash.set_output(valid_utf8(error.what()));
      }
      // Against its lease's wall time, this tells how much other load has slowed it.
      reply.mutable_outcome()->set_busy_us(cpu_us() - begin + 1);
      emit(std::move(reply));
    }
  }
}

void Host::dispatch(const pb::Task& task, const Emit& emit) {
  const pb::Lease& lease = task.lease();
  pb::Reply reply;
  std::shared_ptr<Judge> judge;
  if (task.has_session()) {
    *reply.mutable_session() = clients_.serve(task.session());
  } else if (task.has_load()) {
    monitor_.enter("reading it");
    pb::Source source = task.load();
    // After a crash, the compiler's own process tells better what went wrong.
    source.set_in_process(task.capture().empty());
    *reply.mutable_loaded() = backend_->load(source);
  } else if (task.has_compare()) {
    *reply.mutable_comparison() = backend_->compare(task.compare(), monitor_);
  } else if (task.has_list_actions()) {
    *reply.mutable_catalog() = backend_->catalog(task.list_actions(), lease.options());
  } else if (judge = judge_for(task); !judge) {
    reply.set_missing_blobs(true);
  } else if (judge->recall_survey(lease); task.has_verify()) {
    *reply.mutable_verdict() = judge->verify(task.verify());
  } else if (lease.prepare().head_start() != 0) {
    if (auto outcome = make_head_start(*judge, lease.prepare())) {
      *reply.mutable_outcome() = std::move(*outcome);
      emit(std::exchange(reply, {}));
    }
    reply.set_end(true);
  } else if (lease.has_prepare()) {
    *reply.mutable_prepared() = judge->prepare(lease.prepare().heat());
    pb::Survey& survey = *reply.mutable_prepared()->mutable_survey();
    survey.set_target(judge->environment().program().target());
    *survey.mutable_llc_flags() = judge->environment().program().llc_flags();
    if (lease.prepare().for_memory()) judge->environment().name_sources(survey);
    if (auto earlier = lease.prepare().has_earlier()
                           ? judge->environment().candidate(lease.prepare().earlier())
                           : std::nullopt)
      *survey.mutable_earlier() = std::move(*earlier);
  } else if (lease.has_episodes()) {
    run_episodes(*judge, lease.episodes(), emit);
    reply.set_end(true);
  } else {
    make_shortlist(*judge, lease.shortlist(), [&](pb::Finalist finalist) {
      pb::Reply one;
      *one.mutable_finalist() = std::move(finalist);
      emit(std::move(one));
    });
    reply.set_end(true);
  }
  reply.mutable_usage()->set_sessions_open(sessions_.open_sessions());
  emit(std::move(reply));
}

std::optional<std::string> Host::shut_down() {
  // Clients' sessions are the service's to count; it knows which of them it ended.
  clients_.end_all();
  if (auto open = sessions_.leaks()) return open;
  if (CompilationSession::alive() == 0) return std::nullopt;
  // A backend may keep sessions for as long as their environment.
  clients_.close_programs();
  judges_.clear();
  if (CompilationSession::alive() == 0) return std::nullopt;
  return fmt::format("{} of the backend's sessions outlived their program",
                     CompilationSession::alive());
}

int sandbox_main(const BackendInfo& backend) {
  if (fcntl(kCaptureFd, F_GETFD) < 0) refuse("`sandbox` is for optswarm's own use");
  adopt_scratch(temp_root());
  prctl(PR_SET_NAME, "optswarm-box");
  const rlimit no_core{.rlim_cur = 0, .rlim_max = 0};
  setrlimit(RLIMIT_CORE, &no_core);
  // When memory runs out, the kernel should take a sandbox, not its worker.
  std::ofstream("/proc/self/oom_score_adj") << 1000;

  const TrailPage trail(kTrailFd);
  Monitor monitor(*trail, kCaptureFd);
  Channel channel{Fd(kChannelFd)};
  Host host(backend, monitor);
  TimePoint reported = Clock::now();
  TimePoint answered = reported;
  const bool has_spare_core = usable_cores() > 1;
  for (pb::Task task; channel.receive(task, -1ms) == Channel::Received::kMessage;) {
    const bool quick = task.has_session() && Clock::now() - answered < kQuickClient;
    const auto emit = [&](pb::Reply reply) {
      if (reply.has_end() || Clock::now() - reported > kUsageEvery) {
        reply.mutable_usage()->MergeFrom(monitor.take_usage());
        reported = Clock::now();
      }
      channel.send(reply);
      channel.flush();
    };
    if (!asks_for_copy(task)) {
      host.perform(task, emit);
    } else if (!run_in_copy([&] { host.perform(task, emit); })) {
      _exit(static_cast<int>(Exit::kFailed));  // Half of a reply may have been sent.
    }
    monitor.enter("an idle sandbox");
    answered = Clock::now();
    if (quick && has_spare_core) channel.stay_awake(kQuickClient);
  }
  const auto leaks = host.shut_down();
  if (leaks) std::cerr << *leaks << '\n';
  const int status = static_cast<int>(leaks ? Exit::kLeaked : Exit::kOk);
  // Freeing the caches would only keep the parent waiting.
  if (!kInstrumented) _exit(status);
  return status;
}

}  // namespace optswarm
