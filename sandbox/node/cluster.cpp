#include "sandbox/node/cluster.hpp"

#include "base/text.hpp"
#include "net/log.hpp"
#include "sandbox/node/worker.hpp"

namespace berth::sandbox {
namespace {

constexpr Duration heartbeat_interval = 10s;
/// How a provider that makes only Node objects, such as Karpenter's for kwok, asks for a simulated kubelet.
constexpr std::string_view kwok_annotation = "kwok.x-k8s.io/node";
constexpr std::string_view leases_path = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases";

JsonArray node_conditions(bool lost) {
  const std::string now = format_time(net::wall_time());
  JsonArray list;
  for (const std::string_view type : {"MemoryPressure", "DiskPressure", "PIDPressure", "Ready"}) {
    const std::string_view healthy = type == "Ready" ? "True" : "False";
    list.push_back(JsonObject{{"type", type},
                              {"status", lost ? "Unknown" : healthy},
                              {"reason", lost ? "NodeStatusUnknown" : "KubeletReady"},
                              {"lastHeartbeatTime", now},
                              {"lastTransitionTime", now}});
  }
  return list;
}

Result<JsonObject> node_object(NodeSpec spec) {
  spec.allocatable.insert({{"pods", "110"}, {"ephemeral-storage", "100Gi"}});
  for (const auto& [name, quantity] : spec.allocatable) {
    if (!parse_thousandths(quantity)) {
      return fail(
          formatted("{} must be a quantity such as 4, 500m or 16Gi, not \"{}\"", name, printable(quantity, 40)));
    }
  }
  JsonArray taints;
  for (const std::string& taint : spec.taints) {
    const std::vector<std::string> halves = split(taint, ':');
    if (halves.size() != 2) return fail(formatted("the taint \"{}\" is not KEY=VALUE:EFFECT", printable(taint, 80)));
    const auto equals = halves[0].find('=');
    taints.push_back(JsonObject{{"key", halves[0].substr(0, equals)},
                                {"value", equals == std::string::npos ? "" : halves[0].substr(equals + 1)},
                                {"effect", halves[1]}});
  }
  spec.labels.insert(
      {{"kubernetes.io/hostname", spec.name}, {"kubernetes.io/os", "linux"}, {"kubernetes.io/arch", "amd64"}});
  const JsonObject system{{"architecture", spec.labels["kubernetes.io/arch"]},
                          {"operatingSystem", spec.labels["kubernetes.io/os"]},
                          {"kubeletVersion", "simulated"}};
  return JsonObject{{"metadata", JsonObject{{"name", spec.name}, {"labels", to_json(spec.labels)}}},
                    {"spec", JsonObject{{"taints", std::move(taints)}, {"providerID", spec.provider_id}}},
                    {"status", JsonObject{{"capacity", to_json(spec.allocatable)},
                                          {"allocatable", to_json(spec.allocatable)},
                                          {"conditions", node_conditions(false)},
                                          {"nodeInfo", system}}}};
}

std::unexpected<std::string> no_such_node(const std::string& name) {
  return fail(formatted("there is no simulated node named \"{}\"", printable(name, 80)));
}

}  // namespace

Cluster::Cluster(Api api, GitHub* github)
    : api_(std::move(api)),
      github_(github),
      pods_(&api_, "/api/v1/pods", [this](const Object& pod, bool gone) { on_pod(pod, gone); }),
      node_objects_(&api_, "/api/v1/nodes", [this](const Object& node, bool gone) { on_node(node, gone); }) {}

Cluster::~Cluster() = default;

void Cluster::start_heartbeats() {
  scope_.spawn(send_heartbeats());
}

net::Task<Result<>> Cluster::add_node(NodeSpec spec) {
  const auto wanted = node_object(spec);
  if (!wanted) co_return fail(wanted.error());
  ApiReply created = co_await api_.send("POST", "/api/v1/nodes", *wanted);
  if (!created.ok()) co_return fail(created.message());

  run_kubelet(std::make_shared<const Json>(std::move(created.body)));
  co_return Result<>();
}

void Cluster::run_kubelet(const Object& object) {
  const std::string name = JsonView(*object)["metadata"]["name"].string();
  const auto node = std::make_shared<Node>();
  node->object = object;
  nodes_[name] = node;
  for (const auto& [key, pod] : pods_.objects()) {
    if (JsonView(*pod)["spec"]["nodeName"].view() == name) on_pod(pod, false);
  }
}

net::Task<> Cluster::report_ready(std::string name) {
  const Result<> reported = co_await set_lost(name, false);
  if (!reported) log::warning("cannot report a node as ready", {{"cause", reported.error()}});
}

void Cluster::silence(const std::string& name) {
  Node& node = *nodes_.at(name);
  node.lost = true;
  for (const auto& [uid, worker] : workers_) {
    if (&worker->node() == &node) worker->crash(255, "Unknown");
  }
}

net::Task<Result<>> Cluster::set_lost(std::string name, bool lost) {
  if (!nodes_.contains(name)) co_return no_such_node(name);
  if (lost) {
    silence(name);
  } else {
    nodes_.at(name)->lost = false;
    nodes_.at(name)->restored.notify();
  }
  const JsonObject patch{{"status", JsonObject{{"conditions", node_conditions(lost)}}}};
  const ApiReply reply = co_await api_.insist("PATCH", formatted("/api/v1/nodes/{}/status", name), patch);
  co_return reply.ok() ? Result<>() : fail(reply.message());
}

Result<> Cluster::set_fault(const std::string& name, NodeFault fault) {
  if (!nodes_.contains(name)) return no_such_node(name);
  nodes_.at(name)->fault = fault;
  return {};
}

net::Task<Result<>> Cluster::remove_node(std::string name) {
  if (!nodes_.contains(name)) co_return no_such_node(name);
  silence(name);
  nodes_.erase(name);
  const ApiReply reply = co_await api_.insist("DELETE", "/api/v1/nodes/" + name);
  co_return reply.ok() ? Result<>() : fail(reply.message());
}

void Cluster::on_node(const Object& object, bool gone) {
  const JsonView metadata = JsonView(*object)["metadata"];
  const auto found = nodes_.find(metadata["name"].string());
  const bool asks_for_kubelet = metadata["annotations"][kwok_annotation].view() == "fake";
  if (found == nodes_.end() && asks_for_kubelet && !gone && !metadata["deletionTimestamp"]) {
    run_kubelet(object);
    scope_.spawn(report_ready(metadata["name"].string()));
    return;
  }
  if (found == nodes_.end() || JsonView(*found->second->object)["metadata"]["uid"].view() != metadata["uid"].view()) {
    return;
  }
  found->second->object = object;
  if (!gone) return;
  silence(found->first);
  nodes_.erase(found);
}

void Cluster::on_pod(const Object& pod, bool gone) {
  const std::string uid = JsonView(*pod)["metadata"]["uid"].string();
  const auto node = nodes_.find(JsonView(*pod)["spec"]["nodeName"].string());
  if (const auto known = workers_.find(uid); known != workers_.end()) {
    known->second->update(pod);
    if (gone) workers_.erase(known);
  } else if (!gone && node != nodes_.end()) {
    workers_.emplace(uid, std::make_unique<PodWorker>(this, node->second, pod));
  }
}

PodWorker* Cluster::worker(const std::string& name_space, const std::string& name) const {
  const Object pod = pods_.find(name_space, name);
  const auto found = pod ? workers_.find(JsonView(*pod)["metadata"]["uid"].string()) : workers_.end();
  return found == workers_.end() ? nullptr : found->second.get();
}

RunnerFault Cluster::take_runner_fault() {
  const RunnerFault fault = runner_fault_;
  if (runner_fault_.times && --*runner_fault_.times <= 0) runner_fault_ = {};
  return fault;
}

net::Task<> Cluster::renew_lease(std::string name) {
  // A lease's time has six decimals.
  std::string now = format_precise_time(net::wall_time());
  now.insert(now.size() - 1, "000");
  const JsonObject lease{
      {"metadata", JsonObject{{"name", name}}},
      {"spec", JsonObject{{"holderIdentity", name}, {"leaseDurationSeconds", 40}, {"renewTime", now}}}};
  const ApiReply renewed = co_await api_.send("PATCH", formatted("{}/{}", leases_path, name), lease);
  if (renewed.status == 404) co_await api_.send("POST", std::string(leases_path), lease);

  // After an outage of the API server the control plane may have given up on a node that is well.
  const auto node = nodes_.find(name);
  if (node == nodes_.end() || node->second->lost) co_return;
  if (JsonView(*node->second->object)["status"]["conditions"].find("type", "Ready")["status"].view() == "Unknown")
    co_await set_lost(name, false);
}

net::Task<> Cluster::send_heartbeats() {
  while (true) {
    co_await net::sleep(heartbeat_interval);
    for (const auto& [name, node] : nodes_) {
      if (!node->lost) scope_.spawn(renew_lease(name));
    }
  }
}

}  // namespace berth::sandbox
