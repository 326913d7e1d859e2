#include "coordinator/session_router.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "proto/digest.h"
#include "telemetry/log.h"

namespace optswarm {
namespace {

using Request = pb::SessionRequest;

constexpr int kMostAttempts = 8;
constexpr Millis kWaitForHost = 15s;

uint64_t session_of(const Request& request) {
  return request.step().session() + request.fork().session() + request.end().session() +
         request.parameter().session();
}

google::protobuf::RepeatedPtrField<std::string>* observations_of(Request& request) {
  if (request.has_step()) return request.mutable_step()->mutable_observations();
  return request.has_start() ? request.mutable_start()->mutable_observations() : nullptr;
}

pb::Response failure(pb::Response::Code code, const std::string& message) {
  return response_for(ApiError(code, message));
}

}  // namespace

void SessionRouter::on_request(const Request& request, Reply reply) {
  if (const auto client = heard_.find(request.client()); client != heard_.end())
    client->second = now_;
  Call call{.request = request, .reply = std::move(reply)};
  pb::Response response;
  try {
    if (!request.has_keep_alive()) admit(call);
  } catch (const Error& error) {
    call.reply(response_for(error));
    return;
  }
  if (request.has_keep_alive() || request.has_end()) {
    if (request.has_end()) end(call.session);
    response.mutable_session()->set_idle_timeout_ms(limits_.idle.count());
    call.reply(std::move(response));
    return;
  }
  const uint64_t id = next_id_++;
  calls_.emplace(id, std::move(call));
  send(id, /*in_full=*/false);
}

SessionRouter::Program SessionRouter::program(const std::string& digest) {
  const Program* known = programs_.find(digest);
  if (known == nullptr)
    throw ApiError(pb::Response::NOT_FOUND,
                   fmt::format("there is no program {}; add it again", digest));
  return *known;
}

void SessionRouter::admit(Call& call) {
  const Request& request = call.request;
  if (request.request_case() == Request::REQUEST_NOT_SET || request.client().empty())
    refuse("a session request needs a client and a kind");
  if (request.has_add_program()) {
    const pb::Source& source = request.add_program().source();
    // Flags and paths would let a client read the server's files.
    if (!source.flags().empty() || !source.directory().empty() ||
        (source.content().empty() && !source.path().starts_with("generator://"))) {
      refuse("{}: send a program's content, without compiler flags; it is empty", source.path());
    }
    if (source.content().size() > kMaxProgramBytes)
      throw ApiError(pb::Response::OVER_LIMIT,
                     fmt::format("{}: it is larger than the limit of {} MiB", source.path(),
                                 kMaxProgramBytes >> 20));
    return;
  }
  if (request.has_spaces() || request.has_start()) {
    call.program =
        program(request.has_start() ? request.start().program() : request.spaces().program());
  }
  if ((request.has_start() || request.has_fork()) && sessions_.size() >= limits_.sessions) {
    throw ApiError(
        pb::Response::OVER_LIMIT,
        fmt::format("the service already has its limit of {} sessions", limits_.sessions));
  }
  Session* session = nullptr;
  if (!call.program) {
    call.session = session_of(request);
    const auto found = sessions_.find(call.session);
    if (found == sessions_.end() || found->second.client != request.client()) {
      throw ApiError(
          pb::Response::NOT_FOUND,
          fmt::format("there is no session {}: it was ended, or reaped, or the service restarted",
                      call.session));
    }
    session = &found->second;
    if (request.has_end()) return;
    if (session->busy) refuse("session {} is still working on an earlier request", call.session);
    if (session->history.size() > limits_.history)
      throw ApiError(
          pb::Response::OVER_LIMIT,
          fmt::format("a session takes at most {} steps with an effect", limits_.history));
    session->busy = true;
    call.program = session->program;
  }
  if (request.has_start() || request.has_fork()) {
    call.made = next_id_++;
    sessions_[call.made] = {.client = request.client(), .program = call.program, .busy = true};
    heard_[request.client()] = now_;
  }
}

void SessionRouter::move(Session& session, std::optional<Host> host) {
  if (session.host && hosts_.contains(*session.host)) --hosts_[*session.host];
  session.host = host;
  if (host) ++hosts_[*host];
}

void SessionRouter::send(uint64_t id, bool in_full) {
  Call& call = calls_.at(id);
  const auto session = sessions_.find(call.session);
  if (call.session != 0 && session == sessions_.end()) {
    complete(id, failure(pb::Response::NOT_FOUND, "the session was ended"));
    return;
  }
  if (hosts_.empty()) {
    waiting_.push_back(id);
    return;
  }
  if (++call.attempts > kMostAttempts + std::ssize(call.failed)) {
    complete(id, no_host(call, "the request was lost with one sandbox or worker after another"));
    return;
  }
  const bool placed = call.session != 0 && session->second.host;
  if (!in_full || !hosts_.contains(call.host)) {
    call.host = placed ? session->second.host.value_or(Host{})
                       : std::ranges::min_element(hosts_, {}, [](const auto& host) {
                           return host.second;
                         })->first;
  }
  for (const uint64_t touched : {call.session, call.made}) {
    if (const auto found = sessions_.find(touched); found != sessions_.end())
      move(found->second, call.host);
  }
  pb::HostCall message;
  message.set_id(id);
  message.set_slot(call.host.second);
  pb::HostRequest& request = *message.mutable_request();
  *request.mutable_request() = call.request;
  request.set_new_session(call.made);
  if ((in_full || (call.session != 0 && !placed)) && call.program) {
    request.set_program(*call.program);
    if (call.session != 0) {
      request.mutable_history()->Add(session->second.history.begin(),
                                     session->second.history.end());
      ++stats_.rebuilt;
    }
  }
  call_(call.host, std::move(message));
}

void SessionRouter::on_reply(uint64_t worker, const pb::HostCall& call) {
  const auto found = calls_.find(call.id());
  if (found == calls_.end() || found->second.host.first != worker) return;
  // It came from a worker that has left since, and another will be asked.
  if (std::ranges::count(waiting_, call.id()) != 0) return;
  Call& waiting = found->second;
  const pb::HostReply& reply = call.reply();
  auto* observations = observations_of(waiting.request);
  const int observation = static_cast<int>(reply.crash().observation()) - 1;
  if (observations != nullptr && observation >= 0 && observation < observations->size()) {
    // Only that observation fails, so the request is made again without it.
    waiting.failed[observation] = reply.error();
    observations->Mutable(observation)->clear();
    send(call.id(), /*in_full=*/true);
  } else if (reply.missing()) {
    send(call.id(), /*in_full=*/true);
  } else if (!reply.error().empty()) {
    complete(call.id(), failure(reply.has_crash() ? pb::Response::CRASHED : pb::Response::INVALID,
                                reply.error()));
  } else {
    pb::Response response;
    succeed(waiting, reply, *response.mutable_session() = reply.reply());
    complete(call.id(), std::move(response));
  }
}

void SessionRouter::succeed(Call& call, const pb::HostReply& reply, pb::SessionReply& answer) {
  for (const auto& [index, error] : call.failed) {
    if (index < answer.observations_size()) answer.mutable_observations(index)->set_error(error);
  }
  Request& request = call.request;
  if (request.has_add_program()) {
    answer.set_program(digest_of(reply.program()));
    programs_.put(answer.program(), std::make_shared<const std::string>(reply.program()),
                  reply.program().size());
  }
  stats_.steps += request.step().actions_size();
  if (auto* observations = observations_of(request)) observations->Clear();
  request.clear_client();
  const auto session = sessions_.find(call.session);
  const auto made = sessions_.find(call.made);
  if (made != sessions_.end()) {
    answer.set_session(call.made);
    made->second.history =
        session != sessions_.end() ? session->second.history : std::vector{request};
  } else if (session != sessions_.end() && !answer.had_no_effect()) {
    session->second.history.push_back(request);
  }
}

void SessionRouter::complete(uint64_t id, pb::Response response) {
  const Call call = std::move(calls_.extract(id).mapped());
  for (const uint64_t touched : {call.session, call.made}) {
    if (const auto found = sessions_.find(touched); found != sessions_.end())
      found->second.busy = false;
  }
  if (response.code() != pb::Response::OK) end(call.made);
  if (const auto client = sessions_.find(call.session + call.made); client != sessions_.end())
    heard_[client->second.client] = now_;
  call.reply(std::move(response));
}

void SessionRouter::end(uint64_t session) {
  const auto found = sessions_.find(session);
  if (found == sessions_.end()) return;
  if (const std::optional<Host> host = found->second.host) {
    pb::HostCall message;
    message.set_slot(host->second);
    message.mutable_request()->mutable_request()->mutable_end()->set_session(session);
    call_(*host, std::move(message));
  }
  move(found->second, std::nullopt);
  sessions_.erase(found);
}

void SessionRouter::add_worker(uint64_t worker, uint32_t slots) {
  complaints_.erase(worker);
  for (uint32_t slot = 0; slot < slots; ++slot) hosts_.try_emplace({worker, slot}, 0);
  for (const uint64_t id : std::exchange(waiting_, {})) send(id, /*in_full=*/false);
}

void SessionRouter::give_up(uint64_t id, const std::string& why) {
  if (calls_.contains(id)) complete(id, failure(pb::Response::FAILED, why));
}

pb::Response SessionRouter::no_host(const Call& call, const std::string& message) const {
  const std::string& complaint = complaints_.empty() ? call.complaint : complaints_.begin()->second;
  return failure(pb::Response::FAILED, complaint.empty() ? message : message + "; " + complaint);
}

void SessionRouter::remove_worker(uint64_t worker, const std::string& complaint) {
  complaints_.erase(worker);
  if (!complaint.empty()) complaints_[worker] = complaint;
  if (std::erase_if(hosts_, [&](const auto& host) { return host.first.first == worker; }) == 0)
    return;
  for (auto& [id, session] : sessions_) {
    if (session.host && session.host->first == worker) session.host.reset();
  }
  std::vector<uint64_t> lost;
  for (const auto& [id, call] : calls_) {
    if (call.host.first == worker && std::ranges::count(waiting_, id) == 0) lost.push_back(id);
  }
  for (const uint64_t id : lost) {
    calls_.at(id).complaint = complaint;
    send(id, /*in_full=*/true);
  }
}

void SessionRouter::tick(Millis elapsed) {
  elapsed = std::clamp<Millis>(elapsed, 0ms, 1s);
  now_ += elapsed;
  for (const uint64_t id : std::exchange(waiting_, {})) {
    calls_.at(id).waited += elapsed;
    if (calls_.at(id).waited <= kWaitForHost) {
      waiting_.push_back(id);
    } else {
      complete(id, no_host(calls_.at(id), "the coordinator has no worker to host the session"));
    }
  }
  std::set<std::string> silent;
  for (const auto& [client, heard] : heard_) {
    if (now_ - heard > limits_.idle) silent.insert(client);
  }
  if (silent.empty()) return;
  for (const auto& [id, session] : sessions_) {
    if (session.busy) silent.erase(session.client);
  }
  std::vector<uint64_t> abandoned;
  for (const auto& [id, session] : sessions_) {
    if (silent.contains(session.client)) abandoned.push_back(id);
  }
  for (const uint64_t id : abandoned) end(id);
  for (const std::string& client : silent) heard_.erase(client);
  stats_.leaked += abandoned.size();
  if (!abandoned.empty())
    log::warning("reaped {} sessions whose clients vanished", abandoned.size());
}

SessionStats SessionRouter::stats() const {
  SessionStats stats = stats_;
  stats.open = sessions_.size();
  return stats;
}

std::optional<std::string> SessionRouter::leaks() const {
  if (sessions_.empty()) return std::nullopt;
  std::vector<std::string> open;
  open.reserve(sessions_.size());
  for (const auto& [id, session] : sessions_)
    open.push_back(fmt::format("session {} of client {}", id, session.client));
  return fmt::format("{} still open at shutdown: {}", open.size(), fmt::join(open, ", "));
}

}  // namespace optswarm
