#include "sandbox/node/hook_pods.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "net/http.hpp"

namespace berth::sandbox {
namespace {

constexpr std::size_t max_name_length = 63;

Json literal(std::string_view text) {
  return parse_json(text).value();
}

std::string variable(const HookContext& context, std::string_view name, std::string_view fallback = {}) {
  const std::string_view value = net::value_of(context.environment, name);
  return std::string(value.empty() ? fallback : value);
}

void append(JsonObject& parent, std::string_view key, JsonView more) {
  for (const Json& element : more.array()) array_at(parent, key).push_back(element);
}

Json volume_mounts(const HookContext& context) {
  if (context.shares_volume) return literal(R"([{"name": "work", "mountPath": "/__w"}])");
  return literal(R"([{"name": "externals", "mountPath": "/__e"}, {"name": "work", "mountPath": "/__w"},
                     {"name": "github", "mountPath": "/github"}])");
}

/// With the template's "$NAME" container laid over it.
JsonObject container(const HookContext& context, const std::string& name, JsonObject fields = {}) {
  fields["name"] = name;
  fields["image"] = formatted("localhost/{}:1", name);
  fields["volumeMounts"] = volume_mounts(context);
  for (const auto& member : JsonView(context.extension)["spec"]["containers"].find("name", "$" + name).object()) {
    const std::string_view key = member.key();
    if (key == "env" || key == "volumeMounts" || key == "ports") {
      append(fields, key, member.value());
    } else if (key != "name" && key != "image") {
      fields[key] = member.value();
    }
  }
  return fields;
}

JsonObject metadata(const HookContext& context, JsonObject labels) {
  const JsonView extra = JsonView(context.extension)["metadata"];
  for (const auto& label : extra["labels"].object()) labels[label.key()] = label.value();
  return {{"labels", std::move(labels)}, {"annotations", extra["annotations"].object()}};
}

JsonObject named(const HookContext& context, std::string_view api_version, std::string_view kind,
                 const std::string& name, JsonObject spec) {
  JsonObject head = metadata(context, {{"runner-pod", context.runner_pod}});
  head["name"] = name;
  return {{"apiVersion", api_version}, {"kind", kind}, {"metadata", std::move(head)}, {"spec", std::move(spec)}};
}

void place_with_runner(const HookContext& context, JsonObject& spec) {
  const std::string claim = variable(context, "ACTIONS_RUNNER_CLAIM_NAME", context.runner_pod + "-work");
  array_at(spec, "volumes")
      .push_back(JsonObject{{"name", "work"}, {"persistentVolumeClaim", JsonObject{{"claimName", claim}}}});
  if (variable(context, "ACTIONS_RUNNER_USE_KUBE_SCHEDULER") != "true") {
    spec["nodeName"] = context.node;
    return;
  }
  JsonObject term;
  array_at(term, "matchExpressions")
      .push_back(JsonObject{
          {"key", "kubernetes.io/hostname"}, {"operator", "In"}, {"values", to_json(std::vector{context.node})}});
  JsonObject& affinity = object_at(object_at(spec, "affinity"), "nodeAffinity");
  array_at(object_at(affinity, "requiredDuringSchedulingIgnoredDuringExecution"), "nodeSelectorTerms").push_back(term);
}

/// Completes the spec, and lays the template's over it.
JsonObject pod_spec(const HookContext& context, JsonObject spec) {
  spec["restartPolicy"] = "Never";
  if (context.shares_volume) {
    place_with_runner(context, spec);
  } else {
    spec["volumes"] = literal(R"([{"name": "externals", "emptyDir": {}}, {"name": "github", "emptyDir": {}},
                                  {"name": "work", "emptyDir": {}}])");
  }
  for (const auto& member : JsonView(context.extension)["spec"].object()) {
    if (member.key() == "volumes") {
      append(spec, "volumes", member.value());
    } else if (member.key() == "resources" && context.shares_volume) {
      // The Kubernetes client of hooks 0.7.0 does not know the field, and leaves it out.
      continue;
    } else if (member.key() != "containers") {
      spec[member.key()] = member.value();
    }
  }
  for (const JsonView sidecar : JsonView(context.extension)["spec"]["containers"].array()) {
    if (!sidecar["name"].view().starts_with('$')) array_at(spec, "containers").push_back(sidecar.json());
  }
  return spec;
}

JsonObject idle_command() {
  return literal(R"({"command": ["tail"], "args": ["-f", "/dev/null"]})").as_object();
}

struct Permission {
  std::string_view group;
  std::string_view resource;
  std::string_view verbs;
};

constexpr std::array permissions{
    Permission{"", "pods", "get list create delete"}, Permission{"", "pods/exec", "get create"},
    Permission{"", "pods/log", "get list watch"}, Permission{"", "secrets", "get list create delete"},
    Permission{"batch", "jobs", "get list create delete"}};

bool covers(JsonView list, std::string_view wanted) {
  return std::ranges::any_of(list.array(), [&](JsonView each) { return each.view() == wanted || each.view() == "*"; });
}

}  // namespace

std::string hook_object_name(const HookContext& context, std::string_view suffix) {
  return context.runner_pod.substr(0, max_name_length - suffix.size()).append(suffix);
}

JsonObject workflow_pod(const HookContext& context, std::int64_t services) {
  JsonObject spec;
  array_at(spec, "containers").push_back(container(context, "job", idle_command()));
  for (std::int64_t index = 1; index <= services; ++index) {
    array_at(spec, "containers").push_back(container(context, formatted("service-{}", index)));
  }
  if (!context.shares_volume) {
    spec["securityContext"] = JsonObject{{"fsGroup", 1001}};
    array_at(spec, "initContainers")
        .push_back(JsonObject{{"name", "fs-init"},
                              {"image", variable(context, "ACTIONS_RUNNER_IMAGE", "localhost/actions-runner:1")},
                              {"securityContext", JsonObject{{"runAsUser", 1001}, {"runAsGroup", 1001}}},
                              {"volumeMounts", volume_mounts(context)}});
  }
  return named(context, "v1", "Pod", hook_object_name(context, "-workflow"), pod_spec(context, std::move(spec)));
}

JsonObject container_step(const HookContext& context, const std::string& name, const std::string& secret) {
  JsonObject fields = context.shares_volume ? JsonObject() : idle_command();
  if (context.shares_volume)
    array_at(fields, "envFrom").push_back(JsonObject{{"secretRef", JsonObject{{"name", secret}}}});
  JsonObject spec;
  array_at(spec, "containers").push_back(container(context, "job", std::move(fields)));
  spec = pod_spec(context, std::move(spec));
  if (!context.shares_volume) return named(context, "v1", "Pod", name, std::move(spec));

  // Only the Job carries the runner-pod label; its pod does not.
  const JsonObject pod{{"metadata", metadata(context, {})}, {"spec", std::move(spec)}};
  return named(context, "batch/v1", "Job", name,
               {{"ttlSecondsAfterFinished", 300}, {"backoffLimit", 0}, {"template", pod}});
}

JsonObject step_secret(const HookContext& context, const std::string& name) {
  return {{"metadata", JsonObject{{"name", name}, {"labels", JsonObject{{"runner-pod", context.runner_pod}}}}},
          {"immutable", true},
          {"stringData", JsonObject{{"CI", "true"}}}};
}

std::vector<std::string> missing_permissions(const HookContext& context, JsonView rules) {
  std::vector<std::string> missing;
  for (const Permission& needed : permissions) {
    if (needed.resource == "jobs" && !context.shares_volume) continue;
    for (const std::string& verb : split(needed.verbs, ' ')) {
      const bool allowed = std::ranges::any_of(rules.array(), [&](JsonView rule) {
        return covers(rule["apiGroups"], needed.group) && covers(rule["resources"], needed.resource) &&
               covers(rule["verbs"], verb) && rule["resourceNames"].array().empty();
      });
      if (!allowed) missing.push_back(formatted("{} {}", verb, needed.resource));
    }
  }
  return missing;
}

}  // namespace berth::sandbox
