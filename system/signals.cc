#include "system/signals.h"

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <tuple>

#include "system/scratch.h"

namespace optswarm {
namespace {

// Signal handlers can reach only globals.
std::atomic<int> received{0};  // NOLINT(*-non-const-global-variables)
std::atomic<int> wakeup{-1};   // NOLINT(*-non-const-global-variables)

[[noreturn]] void stop_at_once(int number) {
  abandon_scratch();
  _exit(128 + number);
}

void on_stop(int number) {
  if (received.exchange(number) != 0) stop_at_once(number);
  const uint64_t one = 1;
  std::ignore = write(wakeup, &one, sizeof one);
}

void set_handler(int number, void (*handler)(int)) {
  struct sigaction action{};
  action.sa_handler = handler;
  action.sa_flags = SA_RESTART;
  sigaction(number, &action, nullptr);
}

/// The process still dies of the signal, since a shell or Make goes by that.
void on_fatal(int number) {
  abandon_scratch();
  set_handler(number, SIG_DFL);
  raise(number);
}

void mask_stop_signals(int how) {
  sigset_t stops;
  sigemptyset(&stops);
  for (const int number : {SIGINT, SIGTERM}) sigaddset(&stops, number);
  pthread_sigmask(how, &stops, nullptr);
}

}  // namespace

void handle_stop_signals() {
  if (wakeup < 0) wakeup = eventfd(0, EFD_CLOEXEC);
  for (const int number : {SIGINT, SIGTERM}) set_handler(number, on_stop);
  for (const int number : {SIGPIPE, SIGXFSZ}) set_handler(number, SIG_IGN);
  // Under nohup it stays ignored.
  if (std::signal(SIGHUP, SIG_IGN) != SIG_IGN) set_handler(SIGHUP, on_fatal);
  mask_stop_signals(SIG_UNBLOCK);
}

void hold_stop_signals() { mask_stop_signals(SIG_BLOCK); }

int stop_signal() { return received; }

bool wait_for_stop(Millis duration) {
  pollfd event{.fd = wakeup, .events = POLLIN, .revents = 0};
  if (received == 0) poll(&event, 1, static_cast<int>(duration.count()));
  return received != 0;
}

void die_on_stop_signals() {
  for (const int number : {SIGINT, SIGTERM, SIGPIPE}) set_handler(number, on_fatal);
  if (received != 0) stop_at_once(received);
}

void serve_as_init() {
  if (getpid() != 1) return;
  sigset_t watched;
  sigset_t before;
  sigemptyset(&watched);
  for (const int number : {SIGINT, SIGTERM, SIGCHLD}) sigaddset(&watched, number);
  pthread_sigmask(SIG_BLOCK, &watched, &before);
  const pid_t child = fork();
  if (child <= 0) {
    // Its own group, or a terminal's Ctrl-C would reach it twice.
    if (child == 0) setsid();
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    return;
  }
  while (true) {
    const int number = sigwaitinfo(&watched, nullptr);
    if (number == SIGINT || number == SIGTERM) kill(child, number);
    int status = 0;
    for (pid_t ended = 0; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (ended == child) _exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
    }
  }
}

}  // namespace optswarm
