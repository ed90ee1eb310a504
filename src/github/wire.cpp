#include "github/wire.hpp"

#include <algorithm>
#include <ranges>

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::github {
namespace {

using EventKind = model::JobEvent::Kind;

constexpr std::size_t max_name_bytes = 256;
constexpr std::size_t max_labels = 20;

std::optional<model::Statistics> decode_statistics(JsonView object) {
  if (!object.json().is_object()) return std::nullopt;
  // Far above GitHub's limit on runners, and far below where sums overflow.
  constexpr std::int64_t most = 1'000'000;
  const auto count = [&](std::string_view key) {
    return static_cast<int>(std::clamp<std::int64_t>(object.any_case(key).integer(), 0, most));
  };
  return model::Statistics{.available_jobs = count("totalAvailableJobs"),
                           .assigned_jobs = count("totalAssignedJobs"),
                           .running_jobs = count("totalRunningJobs"),
                           .registered_runners = count("totalRegisteredRunners"),
                           .busy_runners = count("totalBusyRunners"),
                           .idle_runners = count("totalIdleRunners")};
}

std::optional<EventKind> event_kind_of(std::string_view type) {
  if (type == "JobAvailable") return EventKind::available;
  if (type == "JobAssigned") return EventKind::assigned;
  if (type == "JobStarted") return EventKind::started;
  if (type == "JobCompleted") return EventKind::completed;
  return std::nullopt;
}

model::JobEvent decode_event(EventKind kind, JsonView item) {
  // These end up in annotations and Events, and workflow authors choose some of them.
  const auto text = [&](std::string_view key) { return printable(item.any_case(key).scalar(), max_name_bytes); };
  std::vector<std::string> labels;
  for (const JsonView label : item.any_case("requestLabels").array() | std::views::take(max_labels))
    labels.push_back(printable(label.view(), max_name_bytes));
  return {.kind = kind,
          .job_id = text("jobId"),
          .request_id = item.any_case("runnerRequestId").integer(),
          .runner_name = text("runnerName"),
          .owner = text("ownerName"),
          .repository = text("repositoryName"),
          .display_name = text("jobDisplayName"),
          .event_name = text("eventName"),
          .result = text("result"),
          .run_id = item.any_case("workflowRunId").integer(),
          .workflow_ref = printable(item.any_case("jobWorkflowRef").view(), 2 * max_name_bytes),
          .labels = std::move(labels),
          .queued_at = parse_time(item.any_case("queueTime").view()),
          .assigned_at = parse_time(item.any_case("scaleSetAssignTime").view()),
          .started_at = parse_time(item.any_case("runnerAssignTime").view()),
          .finished_at = parse_time(item.any_case("finishTime").view())};
}

}  // namespace

Answer<ScaleSet> decode_scale_set(JsonView object) {
  ScaleSet set{.id = object.any_case("id").integer(),
               .name = object.any_case("name").string(),
               .group = object.any_case("runnerGroupId").integer(default_runner_group),
               .statistics = decode_statistics(object.any_case("statistics"))};
  if (set.id <= 0) return malformed("scale set");
  for (const JsonView label : object.any_case("labels").array()) set.labels.push_back(label.any_case("name").string());
  return set;
}

Json encode_scale_set(const ScaleSet& set) {
  JsonArray labels;
  for (const std::string& label : set.labels) labels.push_back({{"type", "System"}, {"name", label}});
  // An ephemeral runner that updates itself would only delay its one job.
  return {{"name", set.name},
          {"runnerGroupId", set.group},
          {"labels", labels},
          {"RunnerSetting", JsonObject{{"disableUpdate", true}}}};
}

Answer<Session> decode_session(JsonView object, const Session& known) {
  Session session{.id = object.any_case("sessionId").string(known.id),
                  .queue_url = object.any_case("messageQueueUrl").string(known.queue_url),
                  .queue_token = object.any_case("messageQueueAccessToken").string(),
                  .statistics = decode_statistics(object.any_case("statistics"))};
  const bool has_id = !session.id.empty() && session.id.size() <= max_name_bytes;
  if (!has_id || session.queue_token.empty() || !net::parse_url(session.queue_url)) return malformed("session");
  return session;
}

Answer<Message> decode_message(JsonView envelope) {
  const auto id = envelope.any_case("messageId").optional_integer();
  if (!id) return malformed("message");
  Message message{.id = *id, .news = {.statistics = decode_statistics(envelope.any_case("statistics"))}};
  if (envelope.any_case("messageType").view() != "RunnerScaleSetJobMessages") return message;
  const Json items = parse_json(envelope.any_case("body").view()).value_or(Json());
  for (const JsonView item : JsonView(items).array()) {
    if (const auto kind = event_kind_of(item.any_case("messageType").view()))
      message.news.events.push_back(decode_event(*kind, item));
  }
  return message;
}

std::string rest_base(const model::GitHubScope& scope, bool force_enterprise_server) {
  const std::string_view host = scope.host;
  if (!scope.is_hosted() || force_enterprise_server) return formatted("{}://{}/api/v3", scope.scheme, host);
  return formatted("{}://api.{}", scope.scheme, host == "www.github.com" ? "github.com" : host);
}

std::string scope_path(const model::GitHubScope& scope) {
  if (!scope.enterprise.empty()) return "/enterprises/" + scope.enterprise;
  if (scope.repository.empty()) return "/orgs/" + scope.organization;
  return formatted("/repos/{}/{}", scope.organization, scope.repository);
}

std::string_view needed_permission(const model::GitHubScope& scope) {
  if (!scope.enterprise.empty()) return "the scope manage_runners:enterprise, on a classic token";
  if (scope.repository.empty()) {
    return "the organisation permission \"Self-hosted runners: read and write\", or on a classic token the scope "
           "admin:org";
  }
  return "the repository permission \"Administration: read and write\", or on a classic token the scope repo";
}

std::optional<Time> expiry_of(std::string_view jwt) {
  const auto parts = split(jwt, '.');
  if (parts.size() != 3) return std::nullopt;
  const Json claims = parse_json(from_base64(parts[1]).value_or("")).value_or(Json());
  const double expiry = JsonView(claims)["exp"].number();
  constexpr double year_9999 = 253'402'300'799;
  if (expiry <= 0 || expiry > year_9999) return std::nullopt;
  return Time(std::chrono::seconds(static_cast<std::int64_t>(expiry)));
}

}  // namespace berth::github
