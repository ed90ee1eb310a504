#include "model/pod.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "model/shape.hpp"

namespace berth::model {
namespace {

constexpr std::array<std::string_view, 5> purposes{"reserve", "succeed", "claim", "move", "beacon"};

Purpose decode_purpose(std::string_view text) {
  const auto* const found = std::ranges::find(purposes, text);
  return found == purposes.end() ? Purpose::reserve : static_cast<Purpose>(found - purposes.begin());
}

std::vector<Room> decode_rooms(std::string_view text) {
  std::vector<Room> rooms;
  if (text.empty()) return rooms;
  const Json list = parse_json(text).value_or(Json());
  for (const JsonView room : JsonView(list).array())
    rooms.push_back({room["node"].string(), Resources::from_json(room["requests"])});
  return rooms;
}

Role decode_role(JsonView labels, std::string_view name) {
  if (labels[label::pool].view().empty()) return Role::foreign;
  for (const Role role :
       {Role::runner, Role::workflow, Role::step, Role::worker, Role::runner_placeholder, Role::workflow_placeholder}) {
    if (labels[label::role].view() != to_text(role)) continue;
    // The hooks give step pods the workflow pod's labels.
    return role == Role::workflow && !name.ends_with(workflow_suffix) ? Role::step : role;
  }
  return Role::foreign;
}

Phase decode_phase(std::string_view phase) {
  if (phase == "Running") return Phase::running;
  if (phase == "Succeeded") return Phase::succeeded;
  return phase == "Failed" ? Phase::failed : Phase::pending;
}

std::string decode_runner(const Pod& pod, JsonView metadata) {
  if (is_placeholder(pod.role)) return metadata["annotations"][annotation::claimed_by].string();
  if (pod.role == Role::runner || pod.role == Role::worker) return {};
  // A step Job's pod lacks the label. Runners' names are short enough to come through whole in its own.
  const std::string_view name = pod.key.name;
  return metadata["labels"][label::runner_pod].string(
      name.substr(0, name.rfind(pod.role == Role::step ? "-step-" : workflow_suffix)));
}

Protection decode_protection(JsonView metadata) {
  const std::string_view guard = metadata["labels"][label::guarded].view();
  if (guard != "true") return guard == label::outside_budget ? Protection::admission : Protection::none;
  return metadata["annotations"][annotation::safe_to_evict].view() == "false" ? Protection::full : Protection::budget;
}

/// Berth's pin is the last field requirement of every term.
std::string decode_pin(JsonView spec) {
  const JsonArray& terms = required_terms(spec).array();
  if (terms.empty()) return {};
  const JsonArray& fields = JsonView(terms.front())["matchFields"].array();
  if (fields.empty() || JsonView(fields.back())["operator"].view() != "In") return {};
  const auto values = JsonView(fields.back())["values"].strings();
  return values.size() == 1 ? values.front() : std::string();
}

std::string with_message(JsonView state) {
  const std::string_view message = state["message"].view();
  return printable(state["reason"].string() + (message.empty() ? "" : ": ") + std::string(message), 300);
}

std::string decode_trouble(JsonView status) {
  if (status["reason"]) return with_message(status);
  const JsonView disruption = status["conditions"].find("type", "DisruptionTarget");
  if (disruption["status"].view() == "True") return with_message(disruption);
  for (const std::string_view list : {"initContainerStatuses", "containerStatuses"}) {
    for (const JsonView container : status[list].array()) {
      const JsonView ended = container["state"]["terminated"];
      const JsonView waiting = container["state"]["waiting"];
      // An image that is only being pulled need not have the command.
      const bool is_harmless = list == "containerStatuses" && container["name"].view().starts_with(pulling_prefix);
      if (ended["exitCode"].integer() != 0 && !is_harmless) {
        return formatted("container {} exited with code {} ({})", container["name"].view(), ended["exitCode"].integer(),
                         printable(ended["reason"].string("Error"), 60));
      }
      if (waiting["message"]) return with_message(waiting);
    }
  }
  return {};
}

Milli memory_of(JsonView spec, std::string_view container) {
  const JsonView ordinary = spec["containers"].find("name", container);
  const JsonView given = (ordinary ? ordinary : spec["initContainers"].find("name", container))["resources"];
  return std::max(Resources::from_json(given["requests"]).memory(), Resources::from_json(given["limits"]).memory());
}

void decode_status(JsonView status, Pod& pod) {
  pod.started = parse_time(status["startTime"].view());
  pod.nominated_to = status["nominatedNodeName"].string();
  const JsonView scheduled = status["conditions"].find("type", "PodScheduled");
  if (pod.node.empty() && scheduled["reason"].view() == "Unschedulable") {
    pod.unschedulable = Refusal(printable(scheduled["message"].string("unschedulable"), 600));
  }
  const JsonView state = status["containerStatuses"].find("name", runner_container)["state"];
  pod.container_started = state["running"] || state["terminated"];
  if (state["terminated"]) pod.exit_code = static_cast<int>(state["terminated"]["exitCode"].integer());
  pod.exited = parse_time(state["terminated"]["finishedAt"].view());
  pod.has_running_helper = std::ranges::any_of(status["containerStatuses"].array(), [](JsonView container) {
    return container["name"].view() != runner_container && container["state"]["running"];
  });
  pod.trouble = Trouble(decode_trouble(status), pod.key.name);
}

}  // namespace

std::string_view to_text(Role role) {
  switch (role) {
    case Role::runner:
      return "runner";
    case Role::workflow:
      return "workflow";
    case Role::step:
      return "step";
    case Role::worker:
      return "worker";
    case Role::runner_placeholder:
      return "runner-placeholder";
    case Role::workflow_placeholder:
      return "workflow-placeholder";
    case Role::foreign:
      break;
  }
  return "foreign";
}

std::string_view to_text(Purpose purpose) {
  return purposes.at(static_cast<std::size_t>(purpose));
}

std::string to_text(const std::vector<Room>& rooms) {
  JsonArray list;
  for (const Room& room : rooms) list.push_back({{"node", room.node.text()}, {"requests", room.requests.to_json()}});
  return berth::to_text(list);
}

Pod decode_pod(JsonView object) {
  const JsonView metadata = object["metadata"];
  const JsonView labels = metadata["labels"];
  const JsonView spec = object["spec"];
  Pod pod{.key = {metadata["namespace"].string(), metadata["name"].string()},
          .uid = metadata["uid"].string(),
          .role = decode_role(labels, metadata["name"].view()),
          .requests = room_taken(object),
          .node = spec["nodeName"].string(),
          .phase = decode_phase(object["status"]["phase"].view())};
  if (pod.role == Role::foreign) {
    pod.gated = !spec["schedulingGates"].array().empty();
    pod.comes_with_node =
        metadata["ownerReferences"].find("kind", "DaemonSet") || metadata["annotations"]["kubernetes.io/config.mirror"];
    // Each may be a disk that counts against its node's limit.
    for (const JsonView volume : spec["volumes"].array()) {
      if (volume["persistentVolumeClaim"]) pod.requests += {{std::string(attached_volumes), one_unit}};
    }
    return pod;
  }

  pod.pool = labels[label::pool].string();
  if (pod.role == Role::worker || labels[label::for_workers]) pod.pool = worker_book(pod.pool);
  pod.held = static_cast<bool>(labels[label::held]);
  pod.burst_only = static_cast<bool>(labels[label::burst_only]);
  if (const JsonView waited = metadata["annotations"][annotation::waited])
    pod.waited = parse_duration(waited.view()).value_or(0s);
  pod.sentry = static_cast<bool>(labels[label::sentry]);
  pod.slot = labels[label::slot].string();
  pod.for_steps = static_cast<bool>(labels[label::for_steps]);
  pod.purpose = decode_purpose(metadata["annotations"][annotation::purpose].view());
  pod.rooms = decode_rooms(metadata["annotations"][annotation::rooms].view());
  pod.shape = labels[label::shape].string();
  pod.revision = labels[label::revision].string();
  pod.runner = decode_runner(pod, metadata);
  pod.job = metadata["annotations"][annotation::job].string();
  pod.has_given_up_room = static_cast<bool>(metadata["annotations"][annotation::room_given_up]);
  pod.has_default_class = spec["priorityClassName"].view() == placeholder_class;
  pod.scout = static_cast<bool>(labels[label::scout]);
  pod.protection = decode_protection(metadata);
  pod.limits = effective_limits(spec);
  pod.pinned_to = decode_pin(spec);
  pod.gated = static_cast<bool>(spec["schedulingGates"].find("name", slot_gate));
  pod.tolerates_removal = std::ranges::all_of(
      removal_taints, [&](std::string_view key) { return static_cast<bool>(spec["tolerations"].find("key", key)); });
  pod.terminating = static_cast<bool>(metadata["deletionTimestamp"]);
  pod.has_finalizer = std::ranges::contains(metadata["finalizers"].strings(), runner_finalizer);
  pod.created = parse_time(metadata["creationTimestamp"].view()).value_or(Time());
  pod.lifetime = std::chrono::seconds(spec["activeDeadlineSeconds"].integer());
  decode_status(object["status"], pod);
  if (pod.trouble && pod.trouble.cause() == Cause::out_of_memory)
    pod.trouble.memory = memory_of(spec, pod.trouble.container());
  return pod;
}

}  // namespace berth::model
