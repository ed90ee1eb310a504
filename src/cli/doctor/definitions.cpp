// What `berth install` applies: the CRDs and the priority classes.
#include "cli/definitions.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "cli/doctor/doctor.hpp"
#include "cli/input/import_input.hpp"

namespace berth::cli {
namespace {

constexpr std::string_view reinstall = "upgrade the chart, or run `berth install`";

/// The fields of one schema that the other lacks.
void add_missing(JsonView wanted, JsonView found, const std::string& path, std::vector<std::string>& missing) {
  if (wanted["items"]) add_missing(wanted["items"], found["items"], path + "[]", missing);
  for (const auto& [name, field] : wanted["properties"].object()) {
    const std::string inner = formatted("{}{}{}", path, path.empty() ? "" : ".", std::string_view(name));
    if (const JsonView other = found["properties"][name]) {
      add_missing(field, other, inner, missing);
    } else {
      missing.push_back(inner);
    }
  }
}

Finding judge_definition(JsonView wanted, JsonView found) {
  const std::string name = wanted["metadata"]["name"].string();
  if (found["metadata"]["deletionTimestamp"]) {
    return failed(name, "is being deleted",
                  formatted("keep Berth running until its pools are gone; then {}", reinstall));
  }
  const JsonView conditions = found["status"]["conditions"];
  if (conditions.find("type", "Established")["status"].view() != "True") {
    return failed(name, "is not established: " + conditions.find("type", "NamesAccepted")["message"].string(),
                  "remove the CRD whose names conflict with it");
  }
  const JsonView own(wanted["spec"]["versions"].array().front());
  const JsonView served = found["spec"]["versions"].find("name", own["name"].view());
  if (!served["served"].boolean())
    return failed(name, "does not serve " + own["name"].string(), std::string(reinstall));

  std::vector<std::string> missing;
  add_missing(own["schema"]["openAPIV3Schema"], served["schema"]["openAPIV3Schema"], "", missing);
  for (const auto& subresource : own["subresources"].object()) {
    if (!served["subresources"][subresource.key()])
      missing.push_back("the subresource " + std::string(subresource.key()));
  }
  if (!missing.empty())
    return failed(name, "is older than this program: it lacks " + first_of(missing, 4), std::string(reinstall));
  add_missing(served["schema"]["openAPIV3Schema"], own["schema"]["openAPIV3Schema"], "", missing);
  if (!missing.empty())
    return doubted(name, "is newer than this program: it adds " + first_of(missing, 4),
                   "use the operator's version of berth");
  return passed(name, "is established and current");
}

/// The cluster's priority classes.
class Classes {
 public:
  explicit Classes(JsonArray items) : items_(std::move(items)) {}

  /// No name stands for the global default, if there is one.
  [[nodiscard]] JsonView named(std::string_view name) const {
    for (const JsonView item : items_) {
      if (name.empty() ? item["globalDefault"].boolean() : item["metadata"]["name"].view() == name) return item;
    }
    return {};
  }

 private:
  JsonArray items_;
};

Finding judge_class(JsonView wanted, const Classes& classes) {
  const std::string name = wanted["metadata"]["name"].string();
  const JsonView found = classes.named(name);
  if (!found && name == model::placeholder_class) return failed(name, "does not exist", std::string(reinstall));
  if (!found) return skipped(name, "is optional, and not installed");
  const auto words = [](JsonView it) {
    return formatted("priority {} and preemptionPolicy {}", it["value"].integer(),
                     it["preemptionPolicy"].string("PreemptLowerPriority"));
  };
  if (words(found) == words(wanted)) return passed(name, "has " + words(found));
  if (found["preemptionPolicy"].view() != "Never") {
    return failed(name, "preempts, so its pods can evict a busy runner",
                  "run `berth install`, or upgrade the chart; either makes the class again");
  }
  return doubted(name, formatted("has {}, not {}", words(found), words(wanted)),
                 formatted("a class cannot be edited: `kubectl delete priorityclass {}`, then {}", name, reinstall));
}

struct Side {
  std::string_view name;
  std::string_view template_field;
  std::string own_class;
  std::string_view reserve_field;
  std::string placeholder_class;
};

Finding judge_side(const std::string& subject, const Side& side, const Classes& classes) {
  for (const auto& [field, name] :
       {std::pair(side.template_field, side.own_class), std::pair(side.reserve_field, side.placeholder_class)}) {
    if (name.empty() || classes.named(name)) continue;
    return failed(subject, formatted("the PriorityClass {} does not exist", name),
                  name.starts_with("berth-") ? std::string(reinstall) : formatted("create it, or change {}", field));
  }
  const JsonView own = classes.named(side.own_class);
  const JsonView placeholder = classes.named(side.placeholder_class);
  const std::int64_t held = placeholder["value"].integer();
  const std::string ranks =
      formatted("the {} pod has priority {}, and its placeholder {}", side.name, own["value"].integer(), held);
  if (own["value"].integer() <= held) {
    return failed(
        subject, ranks + ", so other placeholders can take its room",
        formatted("name a higher class in {}, or a lower one in {}", side.template_field, side.reserve_field));
  }
  if (placeholder["preemptionPolicy"].view() != "Never") {
    return failed(subject,
                  formatted("the {} placeholder's class {} preempts other pods", side.name, side.placeholder_class),
                  formatted("name one with preemptionPolicy: Never in {}", side.reserve_field));
  }
  if (held < -10) {
    return doubted(subject, ranks + ", for which Cluster Autoscaler adds no node",
                   formatted("name a class of -10 or more in {}", side.reserve_field));
  }
  return passed(subject, ranks);
}

Findings judge_pool(const ExaminedPool& pool, const Classes& classes) {
  const model::PoolSpec& spec = pool.spec;
  const auto class_of = [](JsonView pod) { return pod["spec"]["priorityClassName"].string(); };
  Side runner{"runner", "template.spec.priorityClassName", class_of(spec.runner_template), "reserve.priorityClassName",
              spec.reserve.priority_class};
  if (spec.workers) {
    runner.name = "worker";
    runner.template_field = "template.priorityClassName";
  }
  Findings findings{judge_side(pool.subject(), runner, classes)};
  if (spec.has_workflow_pods()) {
    const Side workflow{"workflow", "workflowTemplate.spec.priorityClassName", class_of(spec.workflow_template),
                        "reserve.workflowPriorityClassName", spec.reserve.workflow_priority_class};
    findings.push_back(judge_side(pool.subject(), workflow, classes));
  }
  return findings;
}

}  // namespace

net::Task<Findings> check_definitions(const Examination* examination) {
  Findings findings;
  for (const JsonView wanted : definitions()) {
    if (wanted["kind"].view() != "CustomResourceDefinition") continue;
    const model::Key key{"", wanted["metadata"]["name"].string()};
    const kube::Answer found = co_await examination->client->get(kube::custom_resource_definitions.object(key));
    if (found) {
      findings.push_back(judge_definition(wanted, *found));
    } else if (found.error().not_found()) {
      findings.push_back(failed(key.name, "is not installed", "install the chart, or run `berth install`"));
    } else {
      findings.push_back(unreadable(key.name, found.error()));
    }
  }
  co_return findings;
}

net::Task<Findings> check_priorities(const Examination* examination) {
  auto listed = co_await list_all(examination->client, kube::priority_classes.collection(""));
  if (!listed) co_return Findings(1, unreadable("PriorityClasses", listed.error()));
  const Classes classes(std::move(*listed));
  Findings findings;
  for (const JsonView wanted : definitions()) {
    if (wanted["kind"].view() == "PriorityClass") findings.push_back(judge_class(wanted, classes));
  }
  for (const ExaminedPool& pool : examination->pools) findings.append_range(judge_pool(pool, classes));
  co_return findings;
}

}  // namespace berth::cli
