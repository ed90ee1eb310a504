// A record as JSON. What is stored has to stay readable, so a key may be added here and never changed.

#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "history/record.hpp"

namespace berth::history {
namespace {

constexpr auto outcomes =
    std::to_array<std::string_view>({"waiting", "running", "succeeded", "failed", "canceled", "unknown"});
constexpr auto causes = std::to_array<std::string_view>(
    {"", "OutOfMemory", "NodeLost", "Evicted", "Preempted", "Image", "NeverRegistered", "Crashed", "Deleted"});

constexpr auto texts = std::to_array<std::pair<std::string_view, std::string Record::*>>({
    {"pool", &Record::pool},
    {"budget", &Record::budget},
    {"jobId", &Record::job},
    {"server", &Record::server},
    {"repository", &Record::repository},
    {"workflowRef", &Record::workflow_ref},
    {"name", &Record::name},
    {"event", &Record::event},
    {"runner", &Record::runner},
    {"rerun", &Record::rerun},
});
constexpr auto times = std::to_array<std::pair<std::string_view, std::optional<Time> Record::*>>({
    {"queuedAt", &Record::queued_at},
    {"firstAssignedAt", &Record::first_assigned_at},
    {"assignedAt", &Record::assigned_at},
    {"boundAt", &Record::bound_at},
    {"runnerStartedAt", &Record::running_at},
    {"startedAt", &Record::started_at},
    {"workflowPodStartedAt", &Record::working_at},
    {"endedAt", &Record::ended_at},
    {"seenAt", &Record::seen_at},
    {"nodeSilentAt", &Record::silent_at},
});

template <class Enum>
Enum named(const auto& names, std::string_view name, Enum fallback) {
  const auto* const found = std::ranges::find(names, name);
  return found == names.end() ? fallback : static_cast<Enum>(found - names.begin());
}

Json or_null(std::string_view text) {
  return text.empty() ? Json() : Json(text);
}

Json or_null(const model::Resources& amounts) {
  return amounts == model::Resources() ? Json() : Json(amounts.to_json());
}

Json in_seconds(std::optional<Duration> duration) {
  return duration ? Json(std::chrono::duration<double>(*duration).count()) : Json();
}

Json with_nulls(const std::optional<Mishap>& mishap) {
  if (!mishap) return {};
  return JsonObject{{"cause", name_of(mishap->cause)},
                    {"role", or_null(mishap->role)},
                    {"pod", or_null(mishap->pod)},
                    {"container", or_null(mishap->container)},
                    {"detail", or_null(mishap->detail)},
                    {"log", or_null(mishap->log)},
                    {"since", mishap->since ? Json(format_precise_time(*mishap->since)) : Json()},
                    {"memory", mishap->memory > 0 ? Json(model::format_quantity(mishap->memory)) : Json()}};
}

Json with_nulls(const PodRecord& pod) {
  JsonObject peaks;
  for (const auto& [container, peak] : pod.peaks) peaks[container] = peak.to_json();
  return JsonObject{{"role", pod.role.text()},
                    {"name", or_null(pod.name)},
                    {"node", or_null(pod.node)},
                    {"nodeLabels", or_null(pod.holding.node_labels)},
                    {"nodeShare", pod.holding.node_share > 0 ? Json(pod.holding.node_share) : Json()},
                    {"requests", pod.holding.requests.to_json()},
                    {"peaks", std::move(peaks)}};
}

JsonObject with_nulls(const Record& record) {
  JsonObject object;
  for (const auto& [key, text] : texts) object[key] = or_null(record.*text);
  object["run"] = record.run != 0 ? Json(record.run) : Json();
  object["labels"] = to_json(record.labels);
  for (const auto& [key, time] : times)
    object[key] = record.*time ? Json(format_precise_time(*(record.*time))) : Json();
  object["requeues"] = record.requeues;
  JsonArray waits;
  for (const Wait& wait : record.waits)
    waits.push_back({{"reason", wait.reason}, {"message", wait.message}, {"seconds", in_seconds(wait.length)}});
  object["waits"] = std::move(waits);
  JsonArray pods;
  for (const PodRecord& pod : record.pods) pods.push_back(with_nulls(pod));
  object["pods"] = std::move(pods);
  object["outcome"] = to_text(record.outcome);
  object["confirmed"] = record.is_confirmed;
  object["mishap"] = with_nulls(record.mishap);
  object["setback"] = with_nulls(record.setback);
  return object;
}

void drop_blanks(JsonObject& object) {
  for (auto* entry = object.begin(); entry != object.end();) {
    const Json& value = entry->value();
    const bool is_blank = value.is_null() || (value.is_structured() && JsonView(value).array().empty() &&
                                              JsonView(value).object().empty());
    entry = is_blank ? object.erase(entry) : entry + 1;
  }
}

std::optional<Mishap> decode_mishap(JsonView object) {
  if (!object) return std::nullopt;
  return Mishap{.cause = named(causes, object["cause"].view(), Cause::none),
                .role = object["role"].view(),
                .pod = object["pod"].view(),
                .container = object["container"].view(),
                .detail = object["detail"].string(),
                .log = object["log"].string(),
                .since = parse_time(object["since"].view()),
                .memory = model::parse_quantity(object["memory"].view()).value_or(0)};
}

PodRecord decode_pod(JsonView object) {
  PodRecord pod{.role = object["role"].string(),
                .name = object["name"].string(),
                .node = object["node"].string(),
                .holding = {object["nodeLabels"].string(), model::Resources::from_json(object["requests"]),
                            object["nodeShare"].number()}};
  for (const auto& [container, peak] : object["peaks"].object())
    pod.peaks[container] = model::Resources::from_json(peak);
  return pod;
}

}  // namespace

std::string_view to_text(Outcome outcome) {
  return outcomes.at(static_cast<std::size_t>(outcome));
}

std::vector<std::string> cause_names() {
  return {causes.begin() + 1, causes.end()};
}

std::string_view name_of(Cause cause) {
  return causes.at(static_cast<std::size_t>(cause));
}

std::vector<std::string> outcome_names() {
  return {outcomes.begin(), outcomes.end()};
}

JsonObject encode(const Record& record) {
  JsonObject object = with_nulls(record);
  for (Json& pod : object["pods"].as_array()) drop_blanks(pod.as_object());
  drop_blanks(object);
  return object;
}

Record decode_record(JsonView object) {
  Record record{.run = object["run"].integer(),
                .labels = object["labels"].strings(),
                .requeues = static_cast<int>(object["requeues"].integer()),
                .outcome = named(outcomes, object["outcome"].view(), Outcome::unknown),
                .is_confirmed = object["confirmed"].boolean(),
                .mishap = decode_mishap(object["mishap"]),
                .setback = decode_mishap(object["setback"])};
  for (const auto& [key, text] : texts) record.*text = object[key].string();
  for (const auto& [key, time] : times) record.*time = parse_time(object[key].view());
  for (const JsonView wait : object["waits"].array()) {
    record.waits.push_back(
        {wait["reason"].string(), wait["message"].string(), Duration(std::llround(wait["seconds"].number() * 1000))});
  }
  for (const JsonView pod : object["pods"].array()) record.pods.push_back(decode_pod(pod));
  return record;
}

JsonObject describe(const Record& record) {
  JsonObject object = with_nulls(record);
  const PoolName pool(record.pool);
  const PodRecord* runner = record.pod("runner");
  model::Resources peak;
  for (const PodRecord& pod : record.pods) peak += pod.peak();
  object["pool"] = pool.name;
  object["namespace"] = pool.space;
  object["cluster"] = pool.cluster;
  object["workflow"] = or_null(record.workflow());
  object["runUrl"] = or_null(record.run_url());
  object["node"] = or_null(runner != nullptr ? runner->node : "");
  object["requests"] = or_null(record.requests());
  object["peak"] = or_null(peak);
  object["waitedSeconds"] = in_seconds(record.waited());
  object["ranSeconds"] = in_seconds(record.ran());
  object["cause"] = or_null(record.fate() != nullptr ? name_of(record.fate()->cause) : "");
  return object;
}

}  // namespace berth::history
