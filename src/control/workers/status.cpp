#include "control/workers/status.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "manifest/workers.hpp"

namespace berth::control {
namespace {

Condition accepted(const WorkerReport& report) {
  if (report.rejection) return fails("Accepted", *report.rejection);
  if (report.apply_problem) return fails("Accepted", *report.apply_problem);
  return holds("Accepted", "Accepted", "the API server accepts the pool's Deployment and pods");
}

Condition scheduled(const WorkerReport& report, const plan::PoolState& state, const plan::Plan& plan) {
  if (!report.deployment.failure.empty()) return fails("Scheduled", {"FailedCreate", report.deployment.failure});
  const auto* shortage = plan.room_wait ? std::get_if<plan::QuotaShortage>(&plan.room_wait->cause) : nullptr;
  if (shortage != nullptr && shortage->is_for_worker) {
    const explain::Statement words = explain::in_words(*plan.room_wait);
    return fails("Scheduled", {words.reason, words.message});
  }
  int waiting = 0;
  std::string cause;
  for (const plan::Tracked* tracked : state.pods_by_name()) {
    const plan::Tracked& worker = *tracked;
    if (worker.pod.role != model::Role::worker || !worker.alive()) continue;
    const bool is_held = worker.awaits_steering() && plan.room_wait;
    if (!is_held && !worker.pod.unschedulable) continue;
    ++waiting;
    cause = is_held ? explain::in_words(*plan.room_wait).message : worker.pod.unschedulable.words;
  }
  if (waiting == 0) return holds("Scheduled", "Scheduled", "no worker waits for a node");
  return fails("Scheduled", {"Unschedulable", formatted("{} Pending: {}", counted(waiting, "worker"), cause)});
}

Condition ready(const WorkerReport& report, const std::vector<Condition>& needed, int asked) {
  if (report.stale) return fails("Ready", stale_view(*report.stale));
  for (const Condition& condition : needed) {
    if (condition.status != "True") return fails("Ready", {condition.reason, condition.message});
  }
  const DeploymentReading& deployment = report.deployment;
  const std::string count = formatted("{} of {} ready", deployment.ready, counted(report.replicas, "worker"));
  const bool settled = deployment.generation > 0 && deployment.observed_generation >= deployment.generation &&
                       deployment.updated == report.replicas && deployment.replicas == report.replicas;
  if (!settled || deployment.ready < report.replicas) return fails("Ready", {"Progressing", count});
  if (report.is_held_back)
    return holds("Ready", "AtShare", formatted("{}; see the condition RoomGranted for the {} asked for", count, asked));
  if (asked > 0 && report.replicas == 0) return fails("Ready", {"NoRoom", "the ceiling is 0; see the condition Sized"});
  if (asked > report.replicas)
    return holds("Ready", "AtCeiling", formatted("{}; the ceiling leaves no room for the {} asked for", count, asked));
  return holds("Ready", "Ready", count);
}

}  // namespace

DeploymentReading read_deployment(JsonView object) {
  const JsonView status = object["status"];
  const JsonView failure = status["conditions"].find("type", "ReplicaFailure");
  DeploymentReading reading{.generation = object["metadata"]["generation"].integer(),
                            .observed_generation = status["observedGeneration"].integer(),
                            .replicas = status["replicas"].integer(),
                            .ready = status["readyReplicas"].integer(),
                            .updated = status["updatedReplicas"].integer(),
                            .failure = failure["status"].view() == "True" ? failure["message"].string() : ""};
  for (const JsonView owner : object["metadata"]["ownerReferences"].array()) {
    if (owner["controller"].boolean()) reading.owner_uid = owner["uid"].string();
  }
  return reading;
}

Json make_worker_status(const WorkerReport& report, const plan::PoolState& state, const plan::Plan& plan,
                        JsonView previous, Time wall_time) {
  std::vector conditions{accepted(report), scheduled(report, state, plan)};
  conditions.insert(conditions.begin(), ready(report, conditions, state.settings.spec->workers->replicas));
  conditions.append_range(room_conditions(state, plan, report.priority_problem, report.twins, report.architecture));
  if (!state.settings.shape.empty()) conditions.push_back(room_granted(state, plan, report.standing, wall_time));
  if (report.stale) doubt_decisions(conditions, stale_view(*report.stale));
  return {{"observedGeneration", report.generation},
          {"replicas", report.deployment.replicas},
          {"readyReplicas", report.deployment.ready},
          {"selector", manifest::worker_selector(report.pool)},
          {"ceiling", ceiling_field(state)},
          {"wanted", plan.counts.wanted},
          {"reserved", plan.counts.reserved},
          {"pending", plan.counts.pending},
          {"share", share_field(state, report.standing)},
          {"architectures", report.architectures},
          {"conditions", render(conditions, previous, report.generation, wall_time)}};
}

}  // namespace berth::control
