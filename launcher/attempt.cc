#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "launcher/launch.h"
#include "system/error.h"
#include "system/process.h"
#include "system/scratch.h"
#include "system/text.h"
#include "system/trouble.h"

namespace optswarm {
namespace {

/// The time that a recipe may take before it is given up.
constexpr unsigned kRecipeSeconds = 1800;
constexpr size_t kShownOutput = 4000;
/// The child exits with this after Trouble, whose message is then its answer.
constexpr int kTroubleStatus = 75;

}  // namespace

Attempt::Attempt(const std::function<Applied()>& work) : pid_(fork()) {
  if (pid_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  adopt_scratch(scratch_.path());
  dup2(errors_.get(), STDERR_FILENO);
  alarm(kRecipeSeconds);
  Applied applied;
  try {
    applied = work();
  } catch (const Trouble& trouble) {
    write_all(answer_.get(), trouble.what());
    _exit(kTroubleStatus);
  } catch (const std::exception& error) {
    applied.declined = valid_utf8(error.what());
  }
  const nlohmann::json answer{applied.declined, applied.stale, applied.overruled, applied.sizes,
                              applied.drift};
  _exit(write_all(answer_.get(), answer.dump()) ? 0 : 1);
}

Attempt::~Attempt() {
  if (pid_ <= 0) return;
  kill(pid_, SIGKILL);
  waitpid(pid_, nullptr, 0);
}

Applied Attempt::finish() {
  int status = 1;
  if (pid_ > 0) TEMP_FAILURE_RETRY(waitpid(pid_, &status, 0));
  pid_ = -1;
  if (WIFEXITED(status) && WEXITSTATUS(status) == kTroubleStatus)
    throw Trouble(read_tail(answer_.get(), kShownOutput));
  if (status != 0) {
    return {.declined = fmt::format("applying it {}: {}", describe_status(status),
                                    trim(read_tail(errors_.get(), kShownOutput)))};
  }
  const auto answer = nlohmann::json::parse(read_tail(answer_.get(), kMaxMessageBytes));
  return {.declined = answer[0],
          .stale = answer[1],
          .overruled = answer[2],
          .sizes = answer[3],
          .drift = answer[4]};
}

}  // namespace optswarm
