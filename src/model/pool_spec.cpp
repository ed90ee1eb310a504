#include "model/pool_spec.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/field_reader.hpp"

namespace berth::model {
namespace {

Result<ContainerMode> parse_container_mode(std::string_view text) {
  if (text == "none") return ContainerMode::none;
  if (text == "dind") return ContainerMode::dind;
  if (text == "kubernetes") return ContainerMode::kubernetes;
  if (text == "kubernetes-novolume") return ContainerMode::kubernetes_novolume;
  return fail("must be none, dind, kubernetes or kubernetes-novolume");
}

Result<DeletionPolicy> parse_deletion_policy(std::string_view text) {
  if (text == "Delete") return DeletionPolicy::remove;
  if (text == "Retain") return DeletionPolicy::retain;
  return fail("must be Delete or Retain");
}

void read_proxy_server(const FieldReader& field, ProxyServer& server) {
  if (field) field["url"].required().read(server.url);
  field["secretName"].read(server.secret_name);
}

void read_github(const FieldReader& field, GitHubSpec& github) {
  field["url"].required().parse(github.scope, parse_github_scope);
  (field["vault"] ? field["secretName"] : field["secretName"].required()).read(github.secret_name);
  if (field["vault"]) github.vault = read_vault(field["vault"]);
  if (field["vault"] && field["secretName"]) field["vault"].refuse("cannot go with secretName");
  field["secretNamespace"].read(github.secret_namespace);
  field["scaleSetName"].read(github.scale_set_name);
  field["runnerGroup"].read(github.runner_group);
  field["labels"].read(github.labels);
  field["deletionPolicy"].parse(github.deletion_policy, parse_deletion_policy);
  if (const FieldReader proxy = field["proxy"]) {
    github.proxy.emplace();
    read_proxy_server(proxy["http"], github.proxy->http);
    read_proxy_server(proxy["https"], github.proxy->https);
    proxy["noProxy"].read(github.proxy->no_proxy);
  }
  if (const FieldReader bundle = field["caBundle"]) {
    github.ca_bundle.emplace();
    bundle["configMapName"].required().read(github.ca_bundle->config_map_name);
    bundle["key"].read(github.ca_bundle->key);
    bundle["runnerMountPath"].read(github.ca_bundle->runner_mount_path);
  }
}

ResourceMeta read_resource_meta(JsonView given) {
  const auto of = [&](std::string_view kind) {
    return Metadata{given[kind]["labels"].string_map(), given[kind]["annotations"].string_map()};
  };
  return {given["serviceAccount"]["name"].string(),
          of("serviceAccount"),
          of("role"),
          of("roleBinding"),
          of("disruptionBudget"),
          of("runnerSecret")};
}

void read_schedule(const FieldReader& field, std::vector<Schedule>& schedules) {
  Schedule schedule;
  if (field["days"].items().empty()) schedule.days.set();
  for (const FieldReader& day : field["days"].items()) {
    std::size_t position = 0;
    day.parse(position, parse_weekday);
    schedule.days.set(position);
  }
  field["start"].required().parse(schedule.start, parse_clock_time);
  field["end"].required().parse(schedule.end, parse_clock_time);
  field["timeZone"].required().parse(schedule.zone, find_time_zone);
  field["spare"].read(schedule.spare);
  field["minRunners"].read(schedule.min_runners);
  if (!schedule.spare && !schedule.min_runners) field.refuse("must set spare, minRunners or both");
  if (schedule.zone != nullptr) schedules.push_back(schedule);
}

void read_reserve(const FieldReader& field, ReserveSpec& reserve) {
  field["spare"].read(reserve.spare);
  field["max"].read(reserve.max);
  field["floor"].read(reserve.floor);
  field["maxProbe"].read(reserve.max_probe);
  field["maxPerSecond"].read(reserve.max_per_second, 1);
  field["pendingTimeout"].read(reserve.pending_timeout, 1s, true);
  field["shrinkDelay"].read(reserve.shrink_delay, 1s, true);
  field["reclaimAfter"].read(reserve.reclaim_after, 1s, true);
  for (const FieldReader& schedule : field["schedules"].items()) read_schedule(schedule, reserve.schedules);
  field["image"].read(reserve.image);
  field["prepull"].read(reserve.prepull);
  field["containerSteps"].read(reserve.container_steps);
  field["priorityClassName"].read(reserve.priority_class);
  field["workflowPriorityClassName"].read(reserve.workflow_priority_class);
}

void read_share(const FieldReader& field, ShareSpec& share) {
  field["weight"].read(share.weight, 1);
  field["guaranteed"].read(share.guaranteed);
  field["priority"].read(share.priority, -1'000'000);
}

PollSpec read_poll(const FieldReader& field, const GitHubScope& scope) {
  PollSpec poll;
  field["interval"].read(poll.interval, 1s, false);
  for (const FieldReader& item : field["repositories"].items()) {
    std::vector<std::string> parts = split(item.value().view(), '/');
    if (parts.size() == 1 && !scope.organization.empty()) parts.insert(parts.begin(), scope.organization);
    const auto is_name = [](const std::string& part) {
      constexpr std::string_view letters = "abcdefghijklmnopqrstuvwxyz0123456789-_.";
      return lowercase(part).find_first_not_of(letters) == std::string::npos && !trim(part, ".").empty();
    };
    if (parts.size() != 2 || !std::ranges::all_of(parts, is_name)) {
      item.refuse("must be OWNER/NAME, such as acme/widgets");
    } else if (!scope.covers({.host = scope.host,
                              .enterprise = scope.enterprise,
                              .organization = parts[0],
                              .repository = parts[1]})) {
      item.refuse("is outside spec.github.url, so its jobs cannot reach the pool");
    } else if (const std::string name = lowercase(join(parts, "/")); !std::ranges::contains(poll.repositories, name)) {
      poll.repositories.push_back(name);
    }
  }
  if (!field["repositories"].items().empty()) return poll;
  if (scope.repository.empty()) field["repositories"].refuse("is required, unless spec.github.url names a repository");
  if (!scope.repository.empty()) poll.repositories = {lowercase(scope.organization + "/" + scope.repository)};
  return poll;
}

void read_demand(const FieldReader& field, const GitHubScope& scope, DemandSpec& demand) {
  if (const FieldReader poll = field["poll"]) demand.poll = read_poll(poll, scope);
  if (const FieldReader feed = field["feed"]; !feed["url"].value().view().empty()) {
    demand.feed.emplace();
    feed["url"].read(demand.feed->url);
    feed["secretName"].read(demand.feed->secret_name);
    feed["interval"].read(demand.feed->interval, 1s, false);
    feed["failureMultiplier"].read(demand.feed->failure_multiplier);
    feed["failureBase"].read(demand.feed->failure_base);
  }
  if (const FieldReader webhook = field["webhook"]) webhook["secretName"].required().read(demand.webhook_secret_name);
  const FieldReader shard = field["shard"];
  shard["index"].read(demand.shard.index);
  shard["count"].read(demand.shard.count, 1);
  shard["ageThreshold"].read(demand.shard.age_threshold, 1min, true);
  shard["freshMultiplier"].read(demand.shard.fresh_multiplier);
  shard["agedMultiplier"].read(demand.shard.aged_multiplier);
  if (demand.shard.index >= demand.shard.count) shard["index"].refuse("must be less than count");
}

void read_lifecycle(const FieldReader& field, LifecycleSpec& lifecycle) {
  field["startTimeout"].read(lifecycle.start_timeout, 1s, false);
  field["registerTimeout"].read(lifecycle.register_timeout, 1s, false);
  field["lingerTimeout"].read(lifecycle.linger_timeout, 1s, false);
  field["evictIdleRunners"].read(lifecycle.evict_idle_runners);
}

Json read_template(const FieldReader& field, std::string_view container) {
  const FieldReader spec = field["spec"];
  if (spec["containers"] && !spec["containers"].value().find("name", container)) {
    spec["containers"].refuse(formatted("must have a container named {}", container));
  }
  if (!spec["nodeName"].value().view().empty()) spec["nodeName"].refuse("would bypass the scheduler; use nodeSelector");
  if (spec["restartPolicy"].value().string("Never") != "Never") {
    spec["restartPolicy"].refuse("must be Never: a pod serves one job");
  }
  return field.value().json();
}

void read_capacity(const FieldReader& field, PoolSpec& spec) {
  const std::string_view max_field = spec.workers ? "maxWorkers" : "maxRunners";
  const FieldReader own_placement = field["workflowPlacement"];
  spec.placement = read_placement(field["placement"], max_field);
  spec.workflow_placement = own_placement ? read_placement(own_placement, max_field) : spec.placement;
  spec.sizing = read_sizing(field["sizing"]);
  spec.autoscale = read_autoscale(field["autoscale"]);

  if (own_placement && spec.container_mode != ContainerMode::kubernetes_novolume)
    own_placement.refuse("needs containerMode kubernetes-novolume");
  if (!spec.sizing && (spec.placement.overflows() || spec.workflow_placement.overflows()))
    field["sizing"].refuse("is required with burst, to say when the fixed nodes are full");
  if (spec.sizing && spec.placement.is_exclusive() && spec.workflow_placement.is_exclusive())
    field["sizing"].refuse("has no fixed nodes to size when burst is exclusive");
  if (spec.placement.burst || spec.workflow_placement.burst) {
    if (spec.max_runners) field["maxRunners"].refuse("cannot go with burst; set burst.maxRunners");
    if (spec.autoscale) field["autoscale"].refuse("cannot go with burst");
  }
  if (spec.autoscale && !spec.sizing) spec.sizing.emplace();
}

Json worker_pod(JsonView spec) {
  const JsonView given = spec["template"];
  JsonObject container{{"name", "worker"}};
  JsonObject pod;
  const auto copy = [](JsonView from, std::string_view key, JsonObject& to) {
    if (from[key] && from[key].json() != "") to[key] = from[key].json();
  };
  for (const std::string_view key : {"image", "command", "args", "env"}) copy(spec, key, container);
  copy(given, "resources", container);
  for (const std::string_view key : {"nodeSelector", "tolerations", "priorityClassName"}) copy(given, key, pod);
  if (!given["nodeAffinity"].object().empty()) copy(given, "nodeAffinity", object_at(pod, "affinity"));
  pod["containers"] = JsonArray(1, container);
  return JsonObject{{"spec", std::move(pod)}};
}

/// The workflow pod mounts the runner's work folder by its claim.
void check_work_volume(const FieldReader& pod) {
  const JsonView runner = pod["containers"].value().find("name", runner_container);
  if (runner["env"].find("name", "ACTIONS_RUNNER_CLAIM_NAME")) return;
  for (const JsonView mount : runner["volumeMounts"].array()) {
    if (trim(mount["mountPath"].view(), "/") != "home/runner/_work" || mount["name"].view() == "work") continue;
    const JsonView volume = pod["volumes"].value().find("name", mount["name"].view());
    if (volume && !volume["ephemeral"] && !volume["persistentVolumeClaim"])
      pod["volumes"].refuse(
          "the one at /home/runner/_work must be ephemeral or a persistentVolumeClaim, for the workflow pod to share "
          "it");
  }
}

}  // namespace

std::vector<std::string> PoolSpec::job_labels() const {
  std::vector<std::string> all{github.scale_set_name};
  for (const std::string& label : github.labels) {
    if (!std::ranges::contains(all, lowercase(label), lowercase)) all.push_back(label);
  }
  return all;
}

DecodedSpec decode_pool_spec(JsonView pool) {
  DecodedSpec decoded;
  PoolSpec& spec = decoded.spec;
  const FieldReader field(pool["spec"], "spec", &decoded.errors);

  spec.github.scale_set_name = pool["metadata"]["name"].string();
  read_github(field["github"], spec.github);
  spec.runner_template = read_template(field["template"], runner_container);
  field["containerMode"].parse(spec.container_mode, parse_container_mode);
  spec.workflow_template = read_template(field["workflowTemplate"], job_container);
  field["minRunners"].read(spec.min_runners);
  field["maxRunners"].read(spec.max_runners);
  field["paused"].read(spec.paused);
  read_reserve(field["reserve"], spec.reserve);
  read_share(field["share"], spec.share);
  read_demand(field["demand"], spec.github.scope, spec.demand);
  read_lifecycle(field["lifecycle"], spec.lifecycle);
  field["rerun"]["onNodeLoss"].read(spec.rerun.on_node_loss);
  field["rerun"]["limit"].read(spec.rerun.limit, 1);
  spec.resource_meta = read_resource_meta(field["resourceMeta"].value());
  read_capacity(field, spec);

  if (spec.max_runners > 0 && spec.min_runners > spec.max_runners)
    field["minRunners"].refuse("must not exceed maxRunners");
  const FieldReader init = field["workflowTemplate"]["spec"]["initContainers"];
  if (spec.container_mode == ContainerMode::kubernetes_novolume && init &&
      !init.value().find("name", hook_init_container))
    init.refuse("replaces the hook's own list, so it must have the hook's container fs-init");
  if (spec.container_mode == ContainerMode::kubernetes) check_work_volume(field["template"]["spec"]);
  if (!spec.has_workflow_pods()) {
    constexpr std::string_view needs_mode = "needs containerMode kubernetes or kubernetes-novolume";
    if (field["workflowTemplate"]["spec"]) field["workflowTemplate"].refuse(std::string(needs_mode));
    if (spec.reserve.container_steps) field["reserve"]["containerSteps"].refuse(std::string(needs_mode));
  }
  return decoded;
}

DecodedSpec decode_worker_spec(JsonView pool) {
  DecodedSpec decoded;
  PoolSpec& spec = decoded.spec;
  const FieldReader field(pool["spec"], "spec", &decoded.errors);
  spec.workers = {.reserves = static_cast<bool>(field["reserve"])};
  field["replicas"].read(spec.workers->replicas);
  spec.runner_template = worker_pod(field.value());
  read_reserve(field["reserve"], spec.reserve);
  read_share(field["share"], spec.share);
  if (!spec.workers->reserves) spec.reserve.spare = 0;
  read_capacity(field, spec);
  if (spec.sizing && !field["template"]["resources"]) field["template"].refuse(std::string(needs_requests));
  return decoded;
}

}  // namespace berth::model
