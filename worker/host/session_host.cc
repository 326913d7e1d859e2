#include "worker/host/session_host.h"

#include <fmt/format.h>

#include "system/error.h"
#include "system/text.h"

namespace optswarm {

pb::HostReply SessionHost::serve(const pb::HostRequest& request) {
  pb::HostReply reply;
  try {
    reply.set_missing(!try_serve(request, reply));
  } catch (const Error& error) {
    reply.set_error(valid_utf8(error.what()));
  }
  return reply;
}

std::shared_ptr<Environment> SessionHost::environment(const std::string& digest,
                                                      const Names& extra_actions,
                                                      const std::string& program) {
  const std::string key = fmt::format("{}\n{}", digest, fmt::join(extra_actions, "\n"));
  if (const auto* known = environments_.find(key)) return *known;
  Subject subject;
  if (program.empty() || !subject.program.ParseFromString(program)) return nullptr;
  runtime_.monitor().enter("opening the program");
  *subject.options.mutable_extra_actions() = extra_actions;
  subject.catalog = backend_.catalog(subject.program, subject.options);
  return environments_.put(key, backend_.open(std::move(subject), runtime_.monitor()));
}

SessionHost::Open* SessionHost::session(uint64_t id, const pb::HostRequest& request) {
  if (request.history().empty()) {
    const auto found = sessions_.find(id);
    return found != sessions_.end() ? &found->second : nullptr;
  }
  const pb::StartSession& start = request.history(0).start();
  const auto home = environment(start.program(), start.extra_actions(), request.program());
  if (!home) return nullptr;
  Open open{.session = runtime_.start(home), .environment = home};
  for (const pb::SessionRequest& past : request.history()) {
    if (past.has_step()) step(open, past.step());
    if (past.has_parameter())
      open.session.parameter(past.parameter().key(), past.parameter().value());
  }
  return &sessions_.insert_or_assign(id, std::move(open)).first->second;
}

bool SessionHost::step(Open& open, const pb::Step& step) {
  const int count = open.environment->catalog().actions_size();
  for (const uint32_t action : step.actions()) {
    if (std::cmp_greater_equal(action, count))
      refuse("there is no action {}: the last is {}", action, count - 1);
  }
  bool changed = false;
  for (const uint32_t action : step.actions()) changed |= open.session.apply(action);
  return changed;
}

void SessionHost::observe(Session& session, const Names& spaces, pb::SessionReply& reply) {
  for (const std::string& space : spaces) {
    pb::Observation& observation = *reply.add_observations();
    runtime_.monitor().enter_observation(reply.observations_size());
    try {
      if (!space.empty()) observation = session.observe(space);
    } catch (const Error& error) {
      observation.set_error(valid_utf8(error.what()));
    }
  }
}

bool SessionHost::try_serve(const pb::HostRequest& request, pb::HostReply& reply) {
  const pb::SessionRequest& wish = request.request();
  pb::SessionReply& answer = *reply.mutable_reply();
  switch (wish.request_case()) {
    case pb::SessionRequest::kAddProgram: {
      runtime_.monitor().enter("reading " + wish.add_program().source().path());
      const pb::LoadedProgram loaded = backend_.load(wish.add_program().source());
      reply.set_program(loaded.program().SerializeAsString());
      *answer.mutable_notes() = loaded.notes();
      return true;
    }
    case pb::SessionRequest::kSpaces: {
      const auto home =
          environment(wish.spaces().program(), wish.spaces().extra_actions(), request.program());
      if (!home) return false;
      const auto& actions = home->catalog().actions();
      answer.mutable_actions()->Add(actions.begin(), actions.begin() + home->catalog().space());
      for (pb::ObservationSpace& space : backend_.observation_spaces())
        *answer.add_observation_spaces() = std::move(space);
      return true;
    }
    case pb::SessionRequest::kStart: {
      const auto home =
          environment(wish.start().program(), wish.start().extra_actions(), request.program());
      if (!home) return false;
      const auto entry =
          sessions_.insert_or_assign(request.new_session(), Open{runtime_.start(home), home}).first;
      observe(entry->second.session, wish.start().observations(), answer);
      return true;
    }
    case pb::SessionRequest::kStep: {
      Open* open = session(wish.step().session(), request);
      if (open == nullptr) return false;
      answer.set_had_no_effect(!step(*open, wish.step()));
      observe(open->session, wish.step().observations(), answer);
      return true;
    }
    case pb::SessionRequest::kFork: {
      Open* open = session(wish.fork().session(), request);
      if (open != nullptr)
        sessions_.insert_or_assign(request.new_session(),
                                   Open{open->session.fork(), open->environment});
      return open != nullptr;
    }
    case pb::SessionRequest::kParameter: {
      Open* open = session(wish.parameter().session(), request);
      if (open != nullptr)
        answer.set_value(open->session.parameter(wish.parameter().key(), wish.parameter().value()));
      return open != nullptr;
    }
    default:
      sessions_.erase(wish.end().session());
      return true;
  }
}

}  // namespace optswarm
