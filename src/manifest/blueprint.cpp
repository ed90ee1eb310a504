#include "manifest/blueprint.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/version.hpp"
#include "manifest/container_modes.hpp"
#include "manifest/placement.hpp"
#include "manifest/pod_edit.hpp"
#include "manifest/templates.hpp"
#include "manifest/tolerations.hpp"
#include "manifest/twin/outline.hpp"
#include "manifest/twin/twin.hpp"
#include "manifest/workers.hpp"

namespace berth::manifest {
namespace {

using model::Role;
using Layout = model::SlotShape::Layout;

/// With these, Helm, Argo CD or Flux would take a runner for a stray object of their own.
bool is_tracking_label(std::string_view key) {
  const std::string_view domain = key.substr(0, key.find('/'));
  return key == "app.kubernetes.io/instance" || key == "app.kubernetes.io/managed-by" || domain.ends_with("helm.sh") ||
         domain.ends_with("argoproj.io") || domain.ends_with("fluxcd.io") || domain.starts_with("applyset.");
}

std::string as_label_value(std::string_view text) {
  std::string value(text.substr(0, 63));
  std::ranges::replace_if(value, [](char c) { return percent_encode({&c, 1}).size() > 1 || c == '~'; }, '-');
  return std::string(trim(value, "-_."));
}

/// ARC's labels, so that network policies and dashboards written for it keep working.
void add_runner_labels(JsonObject& labels, const model::PoolSpec& spec, const Owner& owner) {
  for (const auto& [key, value] : owner.labels) {
    if (!is_tracking_label(key)) labels.emplace(key, value);
  }
  const model::GitHubScope& scope = spec.github.scope;
  const StringMap standard{{"actions-ephemeral-runner", "True"},
                           {"app.kubernetes.io/component", "runner"},
                           {"app.kubernetes.io/part-of", "gha-runner-scale-set"},
                           {"app.kubernetes.io/version", std::string(version())},
                           {"actions.github.com/scale-set-name", spec.github.scale_set_name},
                           {"actions.github.com/scale-set-namespace", owner.key.space},
                           {"actions.github.com/enterprise", scope.enterprise},
                           {"actions.github.com/organization", scope.organization},
                           {"actions.github.com/repository", scope.repository}};
  for (const auto& [key, value] : standard) {
    if (!value.empty()) labels[key] = as_label_value(value);
  }
}

std::vector<std::string> proxy_variables(const std::optional<model::ProxySpec>& proxy) {
  std::vector<std::string> names;
  if (proxy && !proxy->http.url.empty()) names.emplace_back("http_proxy");
  if (proxy && !proxy->https.url.empty()) names.emplace_back("https_proxy");
  if (proxy && !proxy->no_proxy.empty()) names.emplace_back("no_proxy");
  return names;
}

Likeness likeness_of(const Blueprint& blueprint, Role role) {
  const Storage& storage = blueprint.admitted.storage;
  const Json drafted = outline_of(is_runner_side(role) ? blueprint.runner : blueprint.workflow_sample);
  const Json admitted = expected_outline(blueprint, role);
  return {with_storage_rules(drafted, storage), with_storage_rules(admitted, storage)};
}

Layout layout_of(const Blueprint& blueprint, const model::PoolSpec& spec) {
  if (!spec.has_workflow_pods()) return Layout::one_pod;
  const bool is_tied = spec.container_mode == model::ContainerMode::kubernetes &&
                       !spans_nodes(work_volume(JsonView(blueprint.runner)["spec"]), blueprint.admitted.storage);
  return is_tied ? Layout::one_node : Layout::two_nodes;
}

std::string shape_id(const Blueprint& blueprint, const model::PoolSpec& spec) {
  const model::ReserveSpec& reserve = spec.reserve;
  JsonArray facts{reserve.image, to_json(reserve.prepull), reserve.priority_class, reserve.pending_timeout.count(),
                  std::to_underlying(sharing_of(blueprint.runner, blueprint.admitted.storage))};
  for (const auto& [name, claim] : blueprint.admitted.storage.claims) facts.push_back(claim.terms);
  const Likeness runner = likeness_of(blueprint, Role::runner);
  facts.push_back(room_facts(runner.admitted));
  // A slot shows that its node has this image.
  facts.push_back(JsonView(runner.drafted)["spec"]["containers"].find("name", model::runner_container)["image"].json());
  if (!spec.has_workflow_pods()) return fingerprint(facts);
  const Likeness workflow = likeness_of(blueprint, Role::workflow);
  facts.push_back({room_facts(workflow.admitted), reserve.workflow_priority_class, reserve.container_steps,
                   std::to_underlying(layout_of(blueprint, spec))});
  return fingerprint(facts);
}

/// Fills in the shape and the placeholders.
void draw_placeholders(Blueprint& blueprint, const model::PoolSpec& spec, const Admitted& admitted) {
  const model::ReserveSpec& reserve = spec.reserve;
  model::SlotShape& shape = blueprint.shape;
  blueprint.draft_id = shape_id(blueprint, spec);
  blueprint.admitted = admitted;
  shape.id = shape_id(blueprint, spec);
  shape.layout = layout_of(blueprint, spec);
  if (spec.has_workflow_pods()) shape.workflow_pods = reserve.container_steps ? 2 : 1;
  measure_pods(blueprint);

  // Other images are pulled ahead on the node where the job's containers will run.
  const std::string image = spec.workers ? "" : shape.image;
  const Likeness runner = likeness_of(blueprint, Role::runner);
  blueprint.runner_placeholder = twin_of(runner, {&reserve, Recipe::numbered(admitted.runner.recipe),
                                                  reserve.priority_class, image, !spec.has_workflow_pods()});
  if (!spec.has_workflow_pods()) return;
  const Likeness workflow = likeness_of(blueprint, Role::workflow);
  blueprint.workflow_placeholder = twin_of(
      workflow, {&reserve, Recipe::numbered(admitted.workflow.recipe), reserve.workflow_priority_class, "", true});
  if (shape.layout != Layout::one_node) return;
  blueprint.scout =
      scout_of(workflow, shape.workflow_pods, runner.admitted,
               {&reserve, Recipe::numbered(admitted.scout_recipe), reserve.workflow_priority_class, image, true});
}

Json from_secret(std::string_view variable_name, std::string_view secret, std::string_view key) {
  return {{"name", variable_name}, {"valueFrom", JsonObject{{"secretKeyRef", {{"name", secret}, {"key", key}}}}}};
}

void add_runner_contract(JsonObject& pod, const Blueprint& blueprint, std::string_view name) {
  object_at(pod, "metadata")["finalizers"] = JsonArray(1, Json(model::runner_finalizer));
  JsonArray& env =
      array_at(*find_named(array_at(object_at(pod, "spec"), "containers"), model::runner_container), "env");
  set_named(env, from_secret("ACTIONS_RUNNER_INPUT_JITCONFIG", name, "jitToken"));
  set_named(env, variable("GITHUB_ACTIONS_RUNNER_EXTRA_USER_AGENT", formatted("berth/{}", version())));
  set_named(env, variable("ACTIONS_RUNNER_RETURN_VERSION_DEPRECATED_EXIT_CODE", "1"));
  for (const std::string& proxy : blueprint.proxy_variables) {
    add_unless_named(env, from_secret(proxy, name, proxy));
    if (blueprint.daemon.empty()) continue;
    JsonObject& daemon = *find_named(array_at(object_at(pod, "spec"), "initContainers"), blueprint.daemon);
    add_unless_named(array_at(daemon, "env"), from_secret(proxy, name, proxy));
  }
}

void limit_reach(JsonObject& object, const plan::NewPod& pod) {
  JsonObject& metadata = object_at(object, "metadata");
  JsonObject& annotations = object_at(metadata, "annotations");
  if (pod.waited > 0s) annotations[model::annotation::waited] = format_duration(pod.waited);
  if (pod.burst_only) {
    object_at(metadata, "labels")[model::label::burst_only] = "true";
    keep_to_burst(object_at(object, "spec"), *pod.burst_only);
  }
  if (!pod.held_to) return;
  object_at(metadata, "labels")[model::label::held] = "true";
  // No autoscaler can make a node of a given name. The list may not be empty.
  const Json named =
      one_of(model::label::hostname, pod.held_to->empty() ? std::vector<std::string>{"none.invalid"} : *pod.held_to);
  require_any(object_at(object, "spec"), JsonArray(1, JsonObject{{"matchExpressions", JsonArray(1, named)}}));
}

/// Node autoscalers heed this too, whereas Karpenter ignores a pod whose affinity names hosts.
void avoid_sentries(JsonObject& spec, const Owner& owner) {
  const JsonObject sentries{{model::label::sentry, "true"}, {model::label::pool, owner.key.name}};
  array_at(object_at(object_at(spec, "affinity"), "podAntiAffinity"), "requiredDuringSchedulingIgnoredDuringExecution")
      .push_back({{"topologyKey", model::label::hostname}, {"labelSelector", JsonObject{{"matchLabels", sentries}}}});
}

Blueprint draw_for_workers(const model::PoolSpec& spec, const Owner& owner, const Admitted& admitted) {
  Blueprint blueprint{.runner = worker_template(spec, owner.key.name)};
  blueprint.revision = JsonView(blueprint.runner)["metadata"]["labels"][model::label::revision].string();
  draw_placeholders(blueprint, spec, admitted);
  return blueprint;
}

const Json& template_for(const Blueprint& blueprint, const plan::NewPod& pod) {
  if (pod.scout) return blueprint.scout;
  if (pod.role == Role::runner || pod.role == Role::worker) return blueprint.runner;
  if (pod.role == Role::runner_placeholder) return blueprint.runner_placeholder;
  return pod.role == Role::workflow_placeholder ? blueprint.workflow_placeholder : blueprint.workflow_sample;
}

}  // namespace

Json expected_outline(const Blueprint& blueprint, Role role) {
  const Admitted::Side& side = is_runner_side(role) ? blueprint.admitted.runner : blueprint.admitted.workflow;
  const Json& drafted = is_runner_side(role) ? blueprint.runner : blueprint.workflow_sample;
  Json outline = side.outline.is_null() ? outline_of(drafted) : side.outline;
  return side.witness.is_null() ? outline : corrected(outline, side.witness);
}

void measure_pods(Blueprint& blueprint) {
  model::SlotShape& shape = blueprint.shape;
  const Json runner = likeness_of(blueprint, Role::runner).admitted;
  const JsonView spec = JsonView(runner)["spec"];
  shape.runner = shape_with_claims(runner, blueprint.admitted.storage);
  shape.never_preempts = spec["preemptionPolicy"].view() == "Never";
  shape.sharing = sharing_of(runner, blueprint.admitted.storage);
  const JsonView drafted = blueprint.runner;
  shape.image = drafted["spec"]["containers"].find("name", model::runner_container)["image"].string();
  const bool is_worker = drafted["metadata"]["labels"][model::label::role].view() == to_text(Role::worker);
  if (!is_worker) shape.runner.belongings.set("secrets", model::one_unit);
  if (shape.workflow_pods == 0) return;
  const Json workflow = likeness_of(blueprint, Role::workflow).admitted;
  shape.workflow = shape_with_claims(workflow, blueprint.admitted.storage);
  blueprint.workflow_priority_class = shape.workflow.traits.priority_class;
}

Blueprint draw_blueprint(const model::PoolSpec& spec, const Owner& owner, const Admitted& admitted) {
  if (spec.workers) return draw_for_workers(spec, owner, admitted);
  Blueprint blueprint{.proxy_variables = proxy_variables(spec.github.proxy),
                      .daemon = std::string(spec.container_mode == model::ContainerMode::dind ? docker_daemon : ""),
                      .runner = runner_template(spec, owner.key.name)};
  if (spec.has_workflow_pods())
    blueprint.workflow_sample =
        sample_workflow_pod(workflow_template(spec), spec, work_volume(JsonView(blueprint.runner)["spec"]));
  blueprint.work_folder =
      JsonView(blueprint.runner)["spec"]["containers"].find("name", model::runner_container)["workingDir"].string();

  // Labels that Berth adds do not make a runner outdated.
  const Json essentials = blueprint.runner;
  JsonObject& metadata = object_at(blueprint.runner.as_object(), "metadata");
  add_runner_labels(object_at(metadata, "labels"), spec, owner);
  label_with_claims(blueprint.runner.as_object());
  draw_placeholders(blueprint, spec, admitted);

  if (spec.has_workflow_pods()) {
    object_at(metadata, "annotations")[hook_template_annotation] =
        to_canonical_text(hook_template(workflow_template(spec), owner.key.name, blueprint.shape.id));
  }
  const model::ProxySpec proxy = spec.github.proxy.value_or(model::ProxySpec());
  blueprint.revision =
      fingerprint({essentials, metadata["annotations"], proxy.http.url, proxy.https.url, to_json(proxy.no_proxy)});
  return blueprint;
}

JsonArray owner_references(const Owner& owner) {
  JsonArray owners(1, {{"apiVersion", model::api_version},
                       {"kind", owner.has_workers ? "WorkerPool" : "RunnerPool"},
                       {"name", owner.key.name},
                       {"uid", owner.uid},
                       {"controller", true}});
  if (!owner.has_workers)
    owners.push_back({{"apiVersion", "v1"},
                      {"kind", "ServiceAccount"},
                      {"name", account_name(owner.key.name)},
                      {"uid", owner.account_uid}});
  return owners;
}

Json make_pod(const Blueprint& blueprint, const Owner& owner, const plan::NewPod& pod, std::string_view revision,
              const model::Node* node) {
  JsonObject object = template_for(blueprint, pod).as_object();
  object["apiVersion"] = "v1";
  object["kind"] = "Pod";
  if (pod.role == Role::runner) add_runner_contract(object, blueprint, pod.name);

  JsonObject& metadata = object_at(object, "metadata");
  metadata["name"] = pod.name.text();
  metadata["ownerReferences"] = owner_references(owner);
  set_protection(metadata, pod.protection, false);
  JsonObject& annotations = object_at(metadata, "annotations");
  if (!pod.runner.empty()) annotations[model::annotation::claimed_by] = pod.runner.text();
  if (pod.purpose != model::Purpose::reserve) annotations[model::annotation::purpose] = to_text(pod.purpose);
  if (!pod.rooms.empty()) annotations[model::annotation::rooms] = model::to_text(pod.rooms);
  JsonObject& labels = object_at(metadata, "labels");
  labels[model::label::pool] = owner.key.name.text();
  labels[model::label::role] = to_text(pod.role);
  labels[model::label::shape] = blueprint.shape.id.text();
  if (pod.role == Role::runner) labels[model::label::revision] = revision;
  if (!pod.slot.empty()) labels[model::label::slot] = pod.slot.text();
  if (pod.for_steps) labels[model::label::for_steps] = "true";
  if (pod.scout) labels[model::label::scout] = "true";
  if (owner.has_workers) labels[model::label::for_workers] = "true";
  limit_reach(object, pod);

  JsonObject& spec = object_at(object, "spec");
  if (!pod.node.empty()) spec["affinity"] = pinned(spec["affinity"], pod.node);
  if (is_placeholder(pod.role) && !(pod.node.empty() && pod.runner.empty())) drop_node_preferences(spec);
  if (node != nullptr && narrow_blanket_toleration(spec)) tolerate_taints_of(spec, *node);
  if (!pod.node.empty() && !pod.runner.empty()) tolerate_cordon(spec);
  if (pod.gated) array_at(spec, "schedulingGates").push_back(JsonObject{{"name", model::slot_gate}});
  if (pod.purpose == model::Purpose::claim) spec["priorityClassName"] = blueprint.workflow_priority_class;
  if (pod.has_default_class) spec["priorityClassName"] = model::placeholder_class;
  if (pod.lifetime > 0s) spec["activeDeadlineSeconds"] = std::chrono::ceil<std::chrono::seconds>(pod.lifetime).count();
  // The namespace's default account may not exist yet.
  if (is_placeholder(pod.role) && !owner.has_workers) spec.emplace("serviceAccountName", account_name(owner.key.name));
  if (pod.avoids_sentries) avoid_sentries(spec, owner);
  return object;
}

}  // namespace berth::manifest
