#include "sandbox/node/machines.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::sandbox {
namespace {

constexpr std::string_view api_version = "cluster.x-k8s.io/v1beta2";
constexpr std::string_view deployment_label = "cluster.x-k8s.io/deployment-name";
constexpr std::string_view finalizer = "machine.cluster.x-k8s.io";

std::string path_of(std::string_view plural, std::string_view name = {}) {
  return formatted("/apis/{}/namespaces/default/{}{}{}", api_version, plural, name.empty() ? "" : "/", name);
}

/// Both versions have the same fields.
Json definition_of(std::string_view kind, std::string_view subresources) {
  const std::string rest = formatted(R"("served": true, "subresources": {},
    "schema": {{"openAPIV3Schema": {{"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}})",
                                     subresources);
  return parse_json(formatted(R"({{"metadata": {{"name": "{1}s.cluster.x-k8s.io"}}, "spec": {{
    "group": "cluster.x-k8s.io", "scope": "Namespaced", "names": {{"kind": "{0}", "plural": "{1}s"}},
    "versions": [{{"name": "v1beta1", "storage": false, {2}}}, {{"name": "v1beta2", "storage": true, {2}}}]}}}})",
                              kind, lowercase(kind), rest))
      .value();
}

JsonArray owned_by(JsonView owner) {
  return JsonArray(1, {{"apiVersion", api_version},
                       {"kind", owner["kind"].view()},
                       {"name", owner["metadata"]["name"].view()},
                       {"uid", owner["metadata"]["uid"].view()},
                       {"controller", true}});
}

/// What Cluster Autoscaler needs to know of a node while there is none.
JsonObject capacity_annotations(const NodeSpec& node) {
  std::vector<std::string> labels;
  for (const auto& [key, value] : node.labels) labels.push_back(formatted("{}={}", key, value));
  StringMap facts{{"labels", join(labels, ",")}, {"taints", join(node.taints, ",")}};
  for (const auto& [name, quantity] : node.allocatable) {
    if (name == "cpu" || name == "memory" || name == "pods") facts[name == "pods" ? "maxPods" : name] = quantity;
  }
  JsonObject annotations;
  for (const auto& [name, value] : facts) {
    if (!value.empty()) annotations["capacity.cluster-autoscaler.kubernetes.io/" + name] = value;
  }
  return annotations;
}

Json status_of(JsonObject fields) {
  return JsonObject{{"status", std::move(fields)}};
}

JsonArray failure_of(const std::string& message) {
  return JsonArray(1, {{"type", "InfrastructureReady"},
                       {"status", "False"},
                       {"reason", "InstanceProvisionFailed"},
                       {"message", message}});
}

/// What the Node would be refused for, a boot time from now.
Result<> check(const NodeSpec& node) {
  for (const auto& [name, quantity] : node.allocatable) {
    if (!parse_thousandths(quantity))
      return fail(formatted("{} must be a quantity such as 4 or 16Gi, not \"{}\"", name, printable(quantity, 40)));
  }
  for (const std::string& taint : node.taints) {
    if (split(taint, ':').size() != 2)
      return fail(formatted("the taint \"{}\" is not KEY=VALUE:EFFECT", printable(taint, 80)));
  }
  return {};
}

}  // namespace

net::Task<Result<>> MachineProvider::install() const {
  const std::vector definitions{definition_of("Machine", R"({"status": {}})"),
                                definition_of("MachineSet", R"({"status": {}})"),
                                definition_of("MachineDeployment", R"({"status": {}, "scale": {
    "specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas",
    "labelSelectorPath": ".status.selector"}})")};
  const Api& api = cluster_->api();
  for (const Json& definition : definitions) {
    const ApiReply reply =
        co_await api.insist("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition);
    if (!reply.ok() && reply.status != 409) co_return fail(reply.message());
  }
  for (const Time deadline = net::now() + 1min; net::now() < deadline; co_await net::sleep(25ms)) {
    const ApiReply served = co_await api.send("GET", formatted("/apis/{}", api_version));
    const JsonView resources = served.view()["resources"];
    const auto is_served = [&](const char* name) { return static_cast<bool>(resources.find("name", name)); };
    if (std::ranges::all_of(std::array{"machines", "machinesets", "machinedeployments"}, is_served))
      co_return Result<>();
  }
  co_return fail("the API server did not start serving Machines");
}

net::Task<ApiReply> MachineProvider::patch(std::string path, Json body) const {
  // Custom resources take no strategic merge.
  net::Request request = cluster_->api().request("PATCH", path);
  request.headers["Content-Type"] = "application/merge-patch+json";
  request.body = to_text(body);
  while (true) {
    const net::Reply reply = co_await cluster_->api().client->send(request);
    if (reply && reply->status != 429 && reply->status < 500)
      co_return ApiReply{.status = reply->status, .body = parse_json(reply->body).value_or(Json())};
    co_await net::sleep(200ms);
  }
}

net::Task<Result<>> MachineProvider::add(NodeSpec node, Duration boot_time) {
  if (auto checked = check(node); !checked) co_return checked;
  if (auto installed = co_await install(); !installed) co_return installed;
  const std::string name = node.name;
  const JsonObject labels{{deployment_label, name}};
  const JsonObject selector{{"matchLabels", labels}};
  const JsonObject object{{"apiVersion", api_version},
                          {"kind", "MachineDeployment"},
                          {"metadata", JsonObject{{"name", name}, {"annotations", capacity_annotations(node)}}},
                          {"spec", JsonObject{{"replicas", 0}, {"selector", selector}}}};
  const ApiReply created = co_await cluster_->api().insist("POST", path_of("machinedeployments"), object);
  if (!created.ok()) co_return fail(created.message());
  const JsonObject set{
      {"apiVersion", api_version},
      {"kind", "MachineSet"},
      {"metadata",
       JsonObject{{"generateName", name + "-"}, {"labels", labels}, {"ownerReferences", owned_by(created.view())}}},
      {"spec", JsonObject{{"selector", selector}}}};
  const ApiReply created_set = co_await cluster_->api().insist("POST", path_of("machinesets"), set);
  if (!created_set.ok()) co_return fail(created_set.message());
  const Json status = status_of({{"replicas", 0}, {"selector", formatted("{}={}", deployment_label, name)}});
  co_await patch(path_of("machinedeployments", name) + "/status", status);

  if (!objects_)
    objects_.emplace(&cluster_->api(), path_of("machinedeployments"),
                     [this](const Object&, bool) { changed_.notify(); });
  const auto [entry, is_new] = deployments_.try_emplace(name);
  entry->second.node = std::move(node);
  entry->second.boot_time = boot_time;
  entry->second.owners = owned_by(created_set.view());
  if (is_new) scope_.spawn(run(&entry->second));
  co_return Result<>();
}

Result<> MachineProvider::set_boot_time(const std::string& name, Duration boot_time) {
  const auto found = deployments_.find(name);
  if (found == deployments_.end())
    return fail(formatted("there is no MachineDeployment named \"{}\"", printable(name, 80)));
  found->second.boot_time = boot_time;
  return {};
}

JsonObject MachineProvider::report() const {
  return {{"created", created_}, {"deleted", deleted_}, {"deletedInUse", deleted_in_use_}};
}

std::int64_t MachineProvider::replicas_of(const Deployment& deployment) const {
  const Object object = objects_->find("default", deployment.node.name);
  return object ? std::max<std::int64_t>(JsonView(*object)["spec"]["replicas"].integer(), 0) : 0;
}

net::Task<> MachineProvider::run(Deployment* deployment) {
  auto& machines = deployment->machines;
  std::size_t reported = 0;
  while (true) {
    const auto next = std::ranges::min_element(
        machines, {}, [](const Machine& machine) { return machine.boots_at.value_or(Time::max()); });
    std::optional<Duration> wait;
    if (next != machines.end() && next->boots_at) wait = *next->boots_at - net::now();

    if (std::ssize(machines) < replicas_of(*deployment)) {
      co_await create_machine(deployment);
    } else if (std::ssize(machines) > replicas_of(*deployment)) {
      co_await delete_machine(deployment);
    } else if (wait && *wait <= 0s) {
      co_await boot(deployment, &*next);
    } else if (std::exchange(reported, machines.size()) != machines.size()) {
      const Json status = status_of({{"replicas", reported}});
      co_await patch(path_of("machinedeployments", deployment->node.name) + "/status", status);
    } else {
      co_await changed_.wait(wait);
    }
  }
}

net::Task<> MachineProvider::create_machine(Deployment* deployment) {
  const std::string name = formatted("{}-{}", deployment->node.name, ++deployment->serial);
  const JsonObject metadata{{"name", name},
                            {"labels", JsonObject{{deployment_label, deployment->node.name}}},
                            {"ownerReferences", deployment->owners},
                            {"finalizers", JsonArray(1, Json(finalizer))}};
  const JsonObject object{
      {"apiVersion", api_version}, {"kind", "Machine"}, {"metadata", metadata}, {"spec", JsonObject()}};
  const ApiReply reply = co_await cluster_->api().insist("POST", path_of("machines"), object);
  if (!reply.ok()) {
    log::warning("cannot create a machine", {{"cause", reply.message()}});
    co_await net::sleep(1s);
    co_return;
  }
  ++created_;
  deployment->machines.push_back({.name = name, .boots_at = net::now() + deployment->boot_time});
}

net::Task<> MachineProvider::boot(Deployment* deployment, Machine* machine) {
  NodeSpec node = deployment->node;
  node.name = machine->name;
  node.provider_id = "sandbox://" + machine->name;
  const Json provisioned = JsonObject{{"spec", JsonObject{{"providerID", node.provider_id}}}};
  co_await patch(path_of("machines", machine->name), provisioned);
  const Result<> added = co_await cluster_->add_node(std::move(node));
  machine->boots_at.reset();
  machine->has_node = added.has_value();
  const Json status = added ? status_of({{"phase", "Running"}, {"nodeRef", JsonObject{{"name", machine->name}}}})
                            : status_of({{"phase", "Provisioning"}, {"conditions", failure_of(added.error())}});
  co_await patch(path_of("machines", machine->name) + "/status", status);
}

bool MachineProvider::is_in_use(const std::string& node) const {
  return std::ranges::any_of(cluster_->pods().objects(), [&](const auto& entry) {
    const JsonView pod(*entry.second);
    const std::string_view phase = pod["status"]["phase"].view();
    return pod["spec"]["nodeName"].view() == node && phase != "Succeeded" && phase != "Failed" &&
           !pod["metadata"]["ownerReferences"].find("kind", "DaemonSet");
  });
}

net::Task<> MachineProvider::delete_machine(Deployment* deployment) {
  const Api& api = cluster_->api();
  const ApiReply list = co_await api.insist("GET", path_of("machines"));
  std::vector<std::string_view> annotated;
  for (const JsonView item : list.view()["items"].array()) {
    if (item["metadata"]["annotations"]["cluster.x-k8s.io/delete-machine"])
      annotated.push_back(item["metadata"]["name"].view());
  }
  const auto victim = std::ranges::min_element(deployment->machines, {}, [&](const Machine& machine) {
    return std::pair(!std::ranges::contains(annotated, machine.name), machine.has_node);
  });
  const Machine machine = std::move(*victim);
  deployment->machines.erase(victim);

  co_await api.insist("DELETE", path_of("machines", machine.name));
  if (machine.has_node) {
    deleted_in_use_ += is_in_use(machine.name) ? 1 : 0;
    const Result<> removed = co_await cluster_->remove_node(machine.name);
    if (!removed) log::warning("cannot remove a machine's node", {{"cause", removed.error()}});
  }
  const Json released = JsonObject{{"metadata", JsonObject{{"finalizers", nullptr}}}};
  co_await patch(path_of("machines", machine.name), released);
  ++deleted_;
}

}  // namespace berth::sandbox
