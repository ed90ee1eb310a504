#include "sandbox/web/wire.hpp"

#include <cctype>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "sandbox/web/keys.hpp"

namespace berth::sandbox::wire {
namespace {

std::string time_or_zero(std::optional<Time> time) {
  return time ? format_precise_time(*time) : "0001-01-01T00:00:00Z";
}

std::string_view item_type(JobState state) {
  if (state == JobState::offered) return "JobAvailable";
  if (state == JobState::assigned) return "JobAssigned";
  return state == JobState::running ? "JobStarted" : "JobCompleted";
}

std::string name_of(const Job& job) {
  return job.spec.name.empty() ? formatted("job {}", job.original) : job.spec.name;
}

}  // namespace

Repository repository_of(const Job& job) {
  const std::vector<std::string> parts = split(job.spec.scope, '/');
  if (job.spec.scope.empty() || parts[0] == "enterprises") return {"acme", "widgets"};
  return {parts[0], parts.size() > 1 ? parts[1] : "widgets"};
}

JsonObject list(JsonArray values) {
  const std::size_t count = values.size();
  return {{"count", count}, {"value", std::move(values)}};
}

JsonObject statistics(const Statistics& counts) {
  return {{"totalAvailableJobs", counts.available},
          {"totalAcquiredJobs", counts.acquired},
          {"totalAssignedJobs", counts.assigned},
          {"totalRunningJobs", counts.running},
          {"totalRegisteredRunners", counts.registered},
          {"totalBusyRunners", counts.busy},
          {"totalIdleRunners", counts.idle}};
}

JsonObject scale_set(const Broker& broker, const ScaleSet& set, const std::string& service_url) {
  JsonArray labels;
  for (const std::string& name : set.spec.labels) labels.push_back(JsonObject{{"type", "System"}, {"name", name}});
  return {
      {"id", set.id},
      {"name", set.spec.name},
      {"runnerGroupId", set.spec.group},
      {"runnerGroupName", broker.groups().at(set.spec.group - 1).name},
      {"labels", std::move(labels)},
      {"RunnerSetting", JsonObject{{"disableUpdate", set.spec.disable_update}}},
      {"createdOn", format_precise_time(set.created_at)},
      {"runnerJitConfigUrl", formatted("{}_apis/runtime/runnerscalesets/{}/generatejitconfig", service_url, set.id)},
      {"statistics", statistics(broker.statistics(set))}};
}

JsonObject runner(const Runner& record) {
  return {{"id", record.id}, {"name", record.name}, {"runnerScaleSetId", record.scale_set}};
}

JsonObject item(const Job& job, const std::string& acquire_url) {
  const auto [owner, repository] = repository_of(job);
  JsonObject fields{{"messageType", item_type(job.state)},
                    {"runnerRequestId", job.was_offered ? job.id : 0},
                    {"workflowRunId", first_run_id + job.run},
                    {"jobId", as_uuid(to_hex(sha256(std::to_string(job.id))))},
                    {"repositoryName", repository},
                    {"ownerName", owner},
                    {"jobWorkflowRef", formatted("{}/{}/.github/workflows/ci.yml@refs/heads/main", owner, repository)},
                    {"jobDisplayName", name_of(job)},
                    {"eventName", "push"},
                    {"requestLabels", to_json(job.spec.labels)},
                    {"queueTime", format_precise_time(job.queued_at)},
                    {"scaleSetAssignTime", time_or_zero(job.assigned_at)},
                    {"runnerAssignTime", time_or_zero(job.started_at)},
                    {"finishTime", time_or_zero(job.finished_at)}};
  if (job.state == JobState::offered) fields["acquireJobUrl"] = acquire_url;
  if (job.state >= JobState::running) {
    fields["runnerId"] = job.runner;
    fields["runnerName"] = job.runner_name;
  }
  if (job.state == JobState::succeeded) fields["result"] = "succeeded";
  if (job.state == JobState::failed) fields["result"] = "failed";
  if (job.state == JobState::canceled) fields["result"] = "canceled";
  return fields;
}

JsonObject message(const Message& record, const std::string& acquire_url, std::string_view key_case) {
  JsonArray items;
  for (const Job& job : record.items) items.push_back(item(job, acquire_url));
  return {{"messageId", record.id},
          {"messageType", "RunnerScaleSetJobMessages"},
          {"statistics", statistics(record.statistics)},
          {"body", items.empty() ? "" : to_text(with_key_case(items, key_case))}};
}

JsonObject workflow_job_event(const Job& job) {
  const auto [owner, repository] = repository_of(job);
  std::string_view action = job.state == JobState::queued ? "queued" : "in_progress";
  if (job.finished_at) action = "completed";
  JsonObject details{{"id", first_webhook_job_id + job.id},
                     {"run_id", first_run_id + job.run},
                     {"run_attempt", job.attempt},
                     {"name", name_of(job)},
                     {"status", action},
                     {"conclusion", nullptr},
                     {"created_at", format_time(job.queued_at)},
                     {"started_at", format_time(job.started_at.value_or(job.queued_at))},
                     {"labels", to_json(job.spec.labels)},
                     {"runner_id", job.runner != 0 ? Json(job.runner) : Json()},
                     {"runner_name", job.runner != 0 ? Json(job.runner_name) : Json()}};
  if (job.state == JobState::succeeded) details["conclusion"] = "success";
  if (job.state == JobState::failed) details["conclusion"] = "failure";
  if (job.state == JobState::canceled) details["conclusion"] = "cancelled";
  JsonArray steps;
  if (job.started_at) {
    steps.push_back({{"number", 1},
                     {"name", "Run"},
                     {"status", job.finished_at && !job.was_lost ? "completed" : "in_progress"},
                     {"started_at", format_time(*job.started_at)},
                     {"completed_at", job.finished_at && !job.was_lost ? Json(format_time(*job.finished_at)) : Json()},
                     {"conclusion", job.was_lost ? Json() : details["conclusion"]}});
  }
  details["steps"] = std::move(steps);

  const JsonObject account{{"login", owner}};
  JsonObject event{
      {"action", action},
      {"workflow_job", std::move(details)},
      {"repository", JsonObject{{"name", repository}, {"full_name", owner + "/" + repository}, {"owner", account}}},
      {"organization", account}};
  if (job.spec.scope.starts_with("enterprises/"))
    event["enterprise"] = JsonObject{{"slug", split(job.spec.scope, '/')[1]}};
  return event;
}

Json with_key_case(const Json& value, std::string_view key_case) {
  if (key_case == "camel" || !value.is_structured()) return value;
  if (value.is_array()) {
    JsonArray elements;
    for (const Json& element : value.get_array()) elements.push_back(with_key_case(element, key_case));
    return elements;
  }
  JsonObject members;
  for (const auto& member : value.get_object()) {
    std::string key = key_case == "lower" ? lowercase(member.key()) : std::string(member.key());
    if (key_case == "pascal") key[0] = static_cast<char>(std::toupper(key[0]));
    members[key] = with_key_case(member.value(), key_case);
  }
  return members;
}

}  // namespace berth::sandbox::wire
