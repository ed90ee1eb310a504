#include "sandbox/node/status.hpp"

#include <algorithm>

namespace berth::sandbox {
namespace {

JsonObject terminated(const Exit& exit, Time started_at) {
  const std::string implied = exit.code == 0 ? "Completed" : "Error";
  return {{"terminated", JsonObject{{"exitCode", exit.code},
                                    {"reason", exit.reason.empty() ? implied : exit.reason},
                                    {"startedAt", format_time(started_at)},
                                    {"finishedAt", format_time(exit.at)}}}};
}

JsonObject container_status(JsonView container, const PodState& state, const std::optional<Exit>& exit) {
  JsonObject current;
  if (!state.started_at && state.stop) {
    current = terminated({137, "ContainerStatusUnknown", state.stop->at}, state.accepted_at);
  } else if (!state.started_at) {
    current["waiting"] = JsonObject{{"reason", state.waiting_reason}, {"message", state.waiting_message}};
  } else if (exit) {
    current = terminated(*exit, *state.started_at);
  } else {
    current["running"] = JsonObject{{"startedAt", format_time(*state.started_at)}};
  }
  const bool running = current.contains("running");
  return {{"name", container["name"].view()},
          {"image", container["image"].view()},
          {"imageID", ""},
          {"ready", running},
          {"started", running},
          {"restartCount", 0},
          {"resources", running ? Json(container["resources"].object()) : Json()},
          {"state", std::move(current)}};
}

JsonObject condition(std::string_view type, bool holds, Time since, std::string_view reason = {}) {
  return {{"type", type},
          {"status", holds ? "True" : "False"},
          {"lastTransitionTime", format_time(since)},
          {"reason", reason.empty() ? Json() : Json(reason)}};
}

JsonArray conditions(JsonView pod, const PodState& state) {
  const std::optional<Exit> exit = state.main_exit ? state.main_exit : state.stop;
  const bool ready = state.started_at && !exit;
  const Time since = exit ? exit->at : state.started_at.value_or(state.accepted_at);
  std::string_view reason = ready ? "" : "ContainersNotReady";
  if (state.stop) reason = "PodCompleted";
  JsonArray list;
  list.push_back(condition("PodScheduled", true, state.accepted_at));
  list.push_back(condition("Initialized", true, state.accepted_at));
  list.push_back(condition("ContainersReady", ready, since, reason));
  const bool are_gates_open = std::ranges::all_of(pod["spec"]["readinessGates"].array(), [&](JsonView gate) {
    return pod["status"]["conditions"].find("type", gate["conditionType"].view())["status"].view() == "True";
  });
  list.push_back(
      condition("Ready", ready && are_gates_open, since, ready && !are_gates_open ? "ReadinessGatesNotReady" : reason));
  if (state.reason == "Evicted") list.push_back(condition("DisruptionTarget", true, since, "TerminationByKubelet"));
  return list;
}

std::string_view phase(JsonView pod, const PodState& state) {
  if (!state.stop) return state.started_at ? "Running" : "Pending";
  const bool others_fine = pod["spec"]["containers"].array().size() == 1 || state.stop->code == 0;
  const bool fine = state.reason.empty() && state.started_at && state.main_exit.value_or(*state.stop).code == 0;
  return fine && others_fine ? "Succeeded" : "Failed";
}

}  // namespace

JsonView main_container(JsonView pod) {
  const JsonView containers = pod["spec"]["containers"];
  if (const JsonView runner = containers.find("name", "runner")) return runner;
  return containers.array().empty() ? JsonView() : JsonView(containers.array().front());
}

bool has_ended(JsonView pod) {
  const std::string_view current = pod["status"]["phase"].view();
  return current == "Succeeded" || current == "Failed";
}

JsonObject pod_status(JsonView pod, const PodState& state) {
  JsonObject status{{"phase", phase(pod, state)}, {"startTime", format_time(state.accepted_at)}};
  if (!state.reason.empty()) {
    status["reason"] = state.reason;
    status["message"] = state.message;
  }
  if (state.rejected) return status;

  status["conditions"] = conditions(pod, state);
  for (const JsonView container : pod["spec"]["initContainers"].array()) {
    const bool sidecar = container["restartPolicy"].view() == "Always";
    const Exit completed{.at = state.started_at.value_or(state.accepted_at)};
    array_at(status, "initContainerStatuses")
        .push_back(container_status(container, state, sidecar ? state.stop : completed));
  }
  for (const JsonView container : pod["spec"]["containers"].array()) {
    const bool main = container["name"].view() == main_container(pod)["name"].view();
    JsonObject entry = container_status(container, state, main && state.main_exit ? state.main_exit : state.stop);
    if (main && state.previous_exit) {
      entry["restartCount"] = state.restarts;
      entry["lastState"] = terminated(*state.previous_exit, state.accepted_at);
    }
    array_at(status, "containerStatuses").push_back(std::move(entry));
  }
  return status;
}

}  // namespace berth::sandbox
