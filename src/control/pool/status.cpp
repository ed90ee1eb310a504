#include "control/pool/status.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::control {
namespace {

Condition accepted(const Report& report) {
  if (report.rejection) return fails("Accepted", *report.rejection);
  return holds("Accepted", "Accepted", "the API server accepts the pool's pods");
}

Condition connected(const Report& report) {
  if (report.connection_problem) return fails("Connected", *report.connection_problem);
  if (!report.connected)
    return {"Connected", "Unknown", "NoSession",
            "there is no session with GitHub: one is being opened, or the operator has stopped"};
  return holds("Connected", "Polling", "polling GitHub for jobs");
}

Condition conflict(const Report& report) {
  if (report.rival)
    return holds("Conflict", "ScaleSetClaimed", formatted("pool {} already has this scale set", report.rival->text()));
  const auto& problem = report.connection_problem;
  if (problem && problem->reason == "SessionConflict") return holds("Conflict", problem->reason, problem->message);
  return fails("Conflict", {"NoConflict", "no other pool claims this scale set"});
}

Condition runners_healthy(const Report& report) {
  const plan::PoolState& state = *report.state;
  if (report.plan->registration_stalled)
    return fails("RunnersHealthy", {"RegistrationFailed", state.registration_problem});
  if (state.starts.count == 0) return holds("RunnersHealthy", "Starting", "runners start as they should");
  const explain::Statement last = explain::in_words(state.starts.last);
  return fails("RunnersHealthy",
               {last.reason, formatted("{} in a row{}. {}", counted(state.starts.count, "failure"),
                                       report.plan->failing ? "; no jobs are taken until a trial runner stays up" : "",
                                       last.message)});
}

Condition has_requests(const model::SlotShape& shape) {
  const bool workflow_lacks = shape.workflow_pods > 0 && shape.workflow.requests.is_zero();
  if (!shape.runner.requests.is_zero() && !workflow_lacks)
    return holds("HasRequests", "HasRequests", "the pool's pods request resources");
  return fails(
      "HasRequests",
      {"NoRequests",
       formatted("{} requests no resources, so its placeholders reserve nothing and a job may be taken without room",
                 shape.runner.requests.is_zero() ? "spec.template" : "spec.workflowTemplate")});
}

Condition ready(const Report& report) {
  const model::PoolSpec& spec = *report.state->settings.spec;
  const plan::Counts& counts = report.plan->counts;
  const auto like = [](const Condition& cause) { return fails("Ready", {cause.reason, cause.message}); };
  if (report.deleting) {
    const std::string cause = report.connection_problem ? "; " + report.connection_problem->message : "";
    return fails(
        "Ready",
        {"Deleting",
         formatted("waiting for {} to end{}",
                   counted(counts.busy_runners + counts.idle_runners + counts.starting_runners, "runner"), cause)});
  }
  if (report.stale) return fails("Ready", stale_view(*report.stale));
  if (conflict(report).status == "True") return like(conflict(report));
  for (const Condition& needed : {accepted(report), connected(report)}) {
    if (needed.status != "True") return like(needed);
  }
  if (report.plan->failing || report.plan->registration_stalled) return like(runners_healthy(report));
  if (spec.paused || spec.max_runners == 0) return holds("Ready", "Paused", "taking no jobs, as the spec asks");
  return holds("Ready", "Ready", "taking jobs as far as there is room");
}

std::vector<Condition> conditions_of(const Report& report, Time wall_time) {
  const plan::Settings& settings = report.state->settings;
  std::vector conditions{ready(report), accepted(report), connected(report), conflict(report), runners_healthy(report)};
  conditions.append_range(
      room_conditions(*report.state, *report.plan, report.priority_problem, report.twins, report.architecture));
  if (const auto shape = settings.shapes.find(settings.shape); shape != settings.shapes.end()) {
    conditions.push_back(room_granted(*report.state, *report.plan, report.standing, wall_time));
    conditions.push_back(has_requests(shape->second));
  }
  if (settings.spec->has_workflow_pods()) {
    conditions.push_back(report.plan->hook_wait
                             ? fails("JobPodsPlaced", explain::in_words(*report.plan->hook_wait))
                             : holds("JobPodsPlaced", "Placed", "no workflow or step pod waits for room"));
  }
  if (settings.spec->demand.has_source()) {
    conditions.push_back(report.demand_problem ? fails("DemandKnown", *report.demand_problem)
                                               : holds("DemandKnown", "Reporting", "no demand source is failing"));
  }
  for (const auto* more : {&report.vault, &report.runner_current, &report.recorded}) {
    if (*more) conditions.push_back(**more);
  }
  if (report.stale) doubt_decisions(conditions, stale_view(*report.stale));
  return conditions;
}

Json or_null(const std::string& text) {
  return text.empty() ? Json() : Json(text);
}

}  // namespace

Json make_status(const Report& report, JsonView previous, Time wall_time) {
  const plan::Counts& counts = report.plan->counts;
  const model::Statistics jobs = report.state->statistics.value_or(counts.as_statistics());
  const ScaleSetRecord& set = report.scale_set;
  const std::string origin = set.created ? "Created" : (set.id != 0 ? "Adopted" : "");
  const bool is_queue_known = counts.queued > 0 || (report.is_demand_read && !report.demand_problem);
  return {{"observedGeneration", report.generation},
          {"ceiling", ceiling_field(*report.state)},
          {"offered", report.advertised},
          {"wanted", counts.wanted},
          {"reserved", counts.reserved},
          {"pending", counts.pending},
          {"share", share_field(*report.state, report.standing)},
          {"jobs",
           {{"queued", is_queue_known ? Json(counts.queued) : Json()},
            {"assigned", jobs.assigned_jobs},
            {"running", jobs.running_jobs},
            {"withoutRoom", counts.without_room}}},
          {"runners",
           {{"starting", counts.starting_runners}, {"idle", counts.idle_runners}, {"busy", counts.busy_runners}}},
          {"scaleSet",
           {{"id", set.id},
            {"name", or_null(set.name)},
            {"runnerGroup", or_null(set.group)},
            {"origin", or_null(origin)},
            {"sessionId", or_null(set.session)},
            {"highestOffer", report.live_offer > report.advertised ? Json(report.live_offer) : Json()}}},
          {"architectures", report.architectures},
          {"defaults", report.defaults},
          {"images", report.images},
          {"runnerVersion", report.runner_version},
          {"conditions", render(conditions_of(report, wall_time), previous, report.generation, wall_time)}};
}

ScaleSetRecord read_scale_set_record(JsonView status) {
  const JsonView set = status["scaleSet"];
  return {.id = set["id"].integer(),
          .name = set["name"].string(),
          .group = set["runnerGroup"].string(),
          .created = set["origin"].view() == "Created",
          .session = set["sessionId"].string()};
}

int read_live_offer(JsonView status) {
  return static_cast<int>(std::max(status["offered"].integer(), status["scaleSet"]["highestOffer"].integer()));
}

}  // namespace berth::control
