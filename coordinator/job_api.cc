// The scheduler's side towards clients.

#include "coordinator/scheduler.h"

namespace optswarm {

pb::Response Scheduler::answer(const pb::Request& request) {
  try {
    pb::Response response;
    fill(response, request);
    return response;
  } catch (const Error& error) {
    return response_for(error);
  }
}

void Scheduler::fill(pb::Response& response, const pb::Request& request) {
  const auto add_status = [&](const std::string& id, Job::Detail detail) -> pb::JobStatus& {
    pb::JobStatus& status = *response.add_jobs() = jobs_.status(id, detail);
    const auto job = jobs_.running().find(id);
    status.set_slots(job != jobs_.running().end() ? slots_for(*job->second) : slots_);
    return status;
  };
  switch (request.request_case()) {
    case pb::Request::kVersion:
      response.set_version(release());
      response.set_compiler(jobs_.rules().compiler);
      return;
    case pb::Request::kPutBlob:
      jobs_.put_blob(request.put_blob());
      return;
    case pb::Request::kGetBlob: {
      auto content = jobs_.blobs().find(request.get_blob());
      if (!content)
        throw ApiError(pb::Response::NOT_FOUND, "there is no blob " + request.get_blob());
      response.mutable_blob()->set_digest(request.get_blob());
      response.mutable_blob()->set_content(std::move(*content));
      return;
    }
    case pb::Request::kSubmit: {
      const auto notes =
          jobs_.submit(request.submit(), [this](const Job& job) { forget_leases(job); });
      tick(0ms);
      add_status(request.submit().id(), Job::Detail::kSummary)
          .mutable_notes()
          ->Add(notes.begin(), notes.end());
      return;
    }
    case pb::Request::kGetJob:
      if (!store_error_.empty() && jobs_.running().contains(request.get_job().id()))
        fail("{}{}", kCannotSave, store_error_);
      add_status(request.get_job().id(),
                 request.get_job().details() ? Job::Detail::kAll : Job::Detail::kPrograms);
      return;
    case pb::Request::kListJobs:
      for (pb::JobStatus& status : jobs_.list()) *response.add_jobs() = std::move(status);
      return;
    case pb::Request::kListWorkers:
      for (const auto& [id, member] : members_) {
        pb::WorkerStatus& status = *response.add_workers();
        status.set_name(member.hello.name());
        status.set_slots(member.hello.slots());
        status.set_leases(member.leases.size());
        status.set_episodes(member.episodes);
        status.set_allow_exec(member.hello.allow_exec());
        status.set_draining(member.draining);
        status.set_trouble(member.trouble);
      }
      return;
    case pb::Request::kCancel:
      jobs_.cancel(request.cancel());
      save();
      tick(0ms);
      add_status(request.cancel(), Job::Detail::kSummary);
      return;
    case pb::Request::kDeleteJob:
      jobs_.erase(request.delete_job());
      return;
    default:
      refuse("the request is empty, or of a kind that this coordinator does not know");
  }
}

}  // namespace optswarm
