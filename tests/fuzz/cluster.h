#pragma once

#include "coordinator/session_router.h"
#include "proto/frame.h"
#include "tests/fuzz/answers.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/script.h"
#include "worker/host/worker.h"

namespace optswarm {

/// A coordinator's and a worker's state machines, whose events a script chooses. It distorts either
/// clients' requests or the messages between the two.
class ScriptedCluster {
 public:
  enum class Distorts : uint8_t { kRequests, kMessages };

  ScriptedCluster(std::string_view input, Distorts distorts) : script_(input), distorts_(distorts) {
    simulation_.submit(simulation_.spec("job", 400, 1, "auto", "function"));
    worker_.on_connect();
  }

  void run() {
    for (int events = 0; !script_.is_over() && events < 32; ++events) {
      const int event = script_.below(16);
      if (event < 8) {
        for (int turns = 1 + event; turns > 0; --turns) exchange();
      } else if (event < 11) {
        ask(job_request());
      } else if (event < 14) {
        ask(session_request());
      } else if (event == 14) {
        pass_time();
      } else {
        reconnect();
      }
    }
    // With no worker left, every session request gets its answer in the end.
    sessions_.remove_worker(kPeer);
    for (int second = 0; second < 20; ++second) sessions_.tick(1s);
    expect(unanswered_ == 0, "each request is answered once");
    simulation_.scheduler->save();
    expect(simulation_.scheduler->stats().store_errors == 0, "the state can be saved");
    simulation_.restart();
  }

 private:
  static constexpr WorkerId kPeer = 1;

  /// Through the wire format, as a link would. Nothing if it no longer parses.
  template <class Message>
  std::optional<Message> carry(Message message, Distorts kind) {
    if (kind != distorts_ || script_.below(kind == Distorts::kRequests ? 2 : 6) != 1)
      return message;
    script_.distort(message);
    FrameReader reader;
    reader.feed(frame(message));
    const std::string_view payload = reader.next(kMaxMessageBytes).value();
    if (!message.ParseFromArray(payload.data(), static_cast<int>(payload.size()))) return {};
    return message;
  }

  void exchange() {
    for (const pb::ToCoordinator& sent : std::exchange(up_, {})) {
      const auto message = carry(sent, Distorts::kMessages);
      if (!message) continue;
      if (message->has_hello()) sessions_.add_worker(kPeer, 2);
      if (message->has_call()) sessions_.on_reply(kPeer, message->call());
      simulation_.scheduler->on_message(kPeer, *message);
    }
    for (const auto& [to, sent] : std::exchange(simulation_.sent, {})) {
      const auto message = carry(sent, Distorts::kMessages);
      if (!message) continue;
      worker_.on_message(*message);
      if (!message->has_call()) continue;
      pb::HostCall& call = *up_.emplace_back().mutable_call() = message->call();
      *call.mutable_reply() = answer_to(call.request());
    }
    for (const auto& [slot, lease] : std::exchange(running_, {}))
      worker_.on_slot_done(slot, full_answer_to(lease));
  }

  pb::Request job_request() {
    pb::Request request;
    const std::string id = script_.below(2) == 0 ? "job" : "other";
    const int kind = script_.below(10);
    if (kind == 0) request.mutable_get_job()->set_id(id);
    if (kind == 0) request.mutable_get_job()->set_details(true);
    if (kind == 1) request.set_cancel(id);
    if (kind == 2) request.set_delete_job(id);
    if (kind == 3) request.mutable_list_jobs();
    if (kind == 4) request.mutable_list_workers();
    if (kind == 5) request.set_get_blob(digest_of("program"));
    if (kind < 6) return request;
    const std::vector<std::string> strategies = strategy_names();
    *request.mutable_submit() =
        simulation_.spec(id, script_.below(60), 1 + script_.below(2),
                         strategies[script_.below(static_cast<int>(strategies.size()))],
                         script_.below(2) == 0 ? "module" : "function");
    return request;
  }

  pb::Request session_request() {
    pb::Request whole;
    pb::SessionRequest& request = *whole.mutable_session();
    request.set_client("client");
    const int kind = script_.below(7);
    if (kind == 0) request.mutable_add_program()->mutable_source()->set_content("program");
    if (kind == 1) request.mutable_start()->set_program(digest_of("program"));
    if (kind == 2) request.mutable_spaces()->set_program(digest_of("program"));
    if (kind == 3) request.mutable_step()->set_session(newest_session_);
    if (kind == 3) request.mutable_step()->add_observations("size");
    if (kind == 4) request.mutable_fork()->set_session(newest_session_);
    if (kind == 5) request.mutable_parameter()->set_session(newest_session_);
    if (kind == 6) request.mutable_end()->set_session(newest_session_);
    return whole;
  }

  void ask(const pb::Request& sent) {
    const auto request = carry(sent, Distorts::kRequests);
    if (!request) return;
    ++unanswered_;
    const auto reply = [this](const pb::Response& response) {
      --unanswered_;
      if (response.session().session() != 0) newest_session_ = response.session().session();
      expect(response.code() == pb::Response::OK || !response.error().empty(), "a stated cause");
      expect(pb::Response().ParseFromString(response.SerializeAsString()), "a client can read it");
    };
    if (request->has_session()) {
      sessions_.on_request(request->session(), reply);
    } else {
      reply(simulation_.scheduler->answer(*request));
    }
  }

  void pass_time() {
    for (int seconds = 1 + script_.below(12); seconds > 0; --seconds) {
      ++simulation_.calendar;
      simulation_.scheduler->tick(1s);
      sessions_.tick(1s);
      if (!worker_.tick(1s)) reconnect();
    }
  }

  void reconnect() {
    simulation_.scheduler->on_disconnect(kPeer);
    if (script_.below(4) == 0) simulation_.restart();
    sessions_.remove_worker(kPeer);
    worker_.on_disconnect();
    worker_.on_connect();
  }

  Script script_;
  Distorts distorts_;
  Simulation simulation_;
  std::vector<pb::ToCoordinator> up_;
  std::map<size_t, pb::Lease> running_;
  int unanswered_ = 0;
  uint64_t newest_session_ = 0;
  SessionRouter sessions_{
      {.sessions = 4, .history = 4, .idle = 8s},
      [this](SessionRouter::Host host, pb::HostCall call) {
        *simulation_.sent.emplace_back(host.first, pb::ToWorker()).second.mutable_call() =
            std::move(call);
      }};
  Worker worker_{
      simulation_.hello(2),
      {.send = [this](pb::ToCoordinator message) { up_.push_back(std::move(message)); },
       .start = [this](size_t slot, const Assignment& given) { running_[slot] = given.lease; }}};
};

}  // namespace optswarm
