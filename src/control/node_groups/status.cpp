#include "control/node_groups/status.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "control/report/conditions.hpp"

namespace berth::control {
namespace {

Condition unless(std::string_view type, const std::optional<explain::Statement>& obstacle,
                 explain::Statement otherwise) {
  return obstacle ? fails(type, {obstacle->reason, obstacle->message})
                  : holds(type, std::move(otherwise.reason), std::move(otherwise.message));
}

std::vector<Condition> conditions_of(const GroupReading& reading) {
  const auto& problem = reading.problem;
  const plan::GroupReport& report = reading.report;
  const auto say = [](const plan::GroupReason& reason) { return explain::in_words(reason); };
  return {unless("Ready", problem, {"Ready", "the target can be scaled"}),
          unless("AbleToGrow", problem ? problem : explain::why_no_growth(report),
                 {"BelowMaxSize", "nodes are added for unschedulable pods"}),
          unless("AbleToShrink", problem ? problem : report.cannot_shrink.transform(say),
                 {"Enabled", "nodes that stay empty are removed, down to minSize"})};
}

Json backoff_of(const plan::GroupMemory& memory) {
  if (memory.failures == 0) return {};
  return JsonObject{{"failures", memory.failures},
                    {"lastFailureTime", format_precise_time(memory.failed_at)},
                    {"retryTime", format_precise_time(memory.retry_at)},
                    {"cause", printable(explain::in_words(memory.failure).message, 1000)}};
}

int count_in(JsonView field) {
  return static_cast<int>(std::clamp<std::int64_t>(field.integer(), 0, 1'000'000'000));
}

}  // namespace

Json make_group_status(const GroupReading& reading, JsonView previous, Time wall_time) {
  const plan::GroupReport& report = reading.report;
  const auto& since = report.memory.waiting_since;
  return {{"observedGeneration", reading.generation},
          {"replicas", report.replicas},
          {"nodes",
           {{"ready", report.ready}, {"coming", report.coming}, {"empty", report.empty}, {"leaving", report.leaving}}},
          {"pods", {{"delayed", report.delayed_pods}, {"unplaced", report.unplaced_pods}}},
          {"waitingSince", since ? Json(format_precise_time(*since)) : Json()},
          {"backoff", backoff_of(report.memory)},
          {"conditions", render(conditions_of(reading), previous, reading.generation, wall_time)}};
}

plan::GroupReport read_group_report(JsonView status) {
  const JsonView backoff = status["backoff"];
  return {.memory = {.waiting_since = parse_time(status["waitingSince"].view()),
                     .failures = count_in(backoff["failures"]),
                     .failed_at = parse_time(backoff["lastFailureTime"].view()).value_or(Time()),
                     .retry_at = parse_time(backoff["retryTime"].view()).value_or(Time()),
                     .failure = {.words = backoff["cause"].string()}},
          .replicas = count_in(status["replicas"]),
          .ready = count_in(status["nodes"]["ready"]),
          .coming = count_in(status["nodes"]["coming"]),
          .empty = count_in(status["nodes"]["empty"]),
          .leaving = count_in(status["nodes"]["leaving"]),
          .delayed_pods = count_in(status["pods"]["delayed"]),
          .unplaced_pods = count_in(status["pods"]["unplaced"])};
}

std::string render_group_metrics(const std::map<std::string_view, const GroupReading*>& groups) {
  using Read = std::int64_t (*)(const GroupReading&);
  using Reading = const GroupReading&;
  const std::initializer_list<std::tuple<std::string_view, std::string_view, Read>> metrics{
      {"ready", "1 while the target can be scaled.", [](Reading r) -> std::int64_t { return r.problem ? 0 : 1; }},
      {"replicas", "The target's replicas.", [](Reading r) -> std::int64_t { return r.report.replicas; }},
      {"coming_nodes", "Nodes on their way.", [](Reading r) -> std::int64_t { return r.report.coming; }},
      {"empty_nodes", "Ready nodes that nothing holds.", [](Reading r) -> std::int64_t { return r.report.empty; }},
      {"unplaced_pods", "Pods past their delay that the group would take and cannot grow for.",
       [](Reading r) -> std::int64_t { return r.report.unplaced_pods; }},
      {"retry_timestamp_seconds", "When the last back-off ends.",
       [](Reading r) -> std::int64_t { return r.report.memory.retry_at.time_since_epoch() / 1s; }},
      {"added_nodes_total", "Replicas that Berth has added.", [](Reading r) { return r.nodes_added; }},
      {"removed_nodes_total", "Replicas that Berth has removed.", [](Reading r) { return r.nodes_removed; }}};
  std::string text;
  if (groups.empty()) return text;
  for (const auto& [name, help, read] : metrics) {
    text += formatted("# HELP berth_node_group_{0} {1}\n# TYPE berth_node_group_{0} {2}\n", name, help,
                      name.ends_with("_total") ? "counter" : "gauge");
    // An object's name holds nothing that needs escaping.
    for (const auto& [group, reading] : groups)
      text += formatted("berth_node_group_{}{{name=\"{}\"}} {}\n", name, group, read(*reading));
  }
  return text;
}

}  // namespace berth::control
