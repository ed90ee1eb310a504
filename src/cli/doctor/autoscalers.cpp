// Settings of Karpenter and Cluster Autoscaler that work against the pools.

#include <algorithm>

#include "base/text.hpp"
#include "cli/doctor/doctor.hpp"
#include "cli/input/import_input.hpp"
#include "plan/timing.hpp"

namespace berth::cli {
namespace {

constexpr kube::Resource node_pools{"/apis/karpenter.sh/v1", "nodepools"};
constexpr kube::Resource deployments{"/apis/apps/v1", "deployments"};
constexpr kube::Resource config_maps{"/api/v1", "configmaps"};
constexpr int placeholder_priority = -10;

/// The pool whose Pending placeholders are replaced soonest. Null if none's ever are.
const ExaminedPool* most_impatient(const std::vector<ExaminedPool>& pools) {
  const ExaminedPool* found = nullptr;
  for (const ExaminedPool& pool : pools) {
    const Duration timeout = pool.spec.reserve.pending_timeout;
    if (timeout > 0s && (found == nullptr || timeout < found->spec.reserve.pending_timeout)) found = &pool;
  }
  return found;
}

Findings judge_node_pool(JsonView node_pool, const std::vector<ExaminedPool>& pools) {
  const std::string subject = "NodePool " + node_pool["metadata"]["name"].string();
  const JsonView spec = node_pool["spec"];
  Findings findings;
  if (const JsonView grace = spec["template"]["spec"]["terminationGracePeriod"]) {
    findings.push_back(doubted(
        subject,
        formatted("Karpenter kills a job that still runs {} after its node has drifted or expired", grace.view()),
        "remove spec.template.spec.terminationGracePeriod, or make it longer than the longest job"));
  }
  const auto wait = parse_duration(spec["disruption"]["consolidateAfter"].view());
  const ExaminedPool* pool = most_impatient(pools);
  const Duration quiet = pool != nullptr ? pool->spec.reserve.pending_timeout * plan::quiet_timeouts : Duration::max();
  if (wait && *wait >= quiet) {
    findings.push_back(
        doubted(subject,
                formatted("{} renews its placeholders every {}, so Karpenter never consolidates a node that has one",
                          pool->subject(), format_duration(quiet)),
                "shorten spec.disruption.consolidateAfter, or raise the pool's reserve.pendingTimeout"));
  }
  if (findings.empty())
    findings.push_back(passed(subject, "Karpenter waits for running jobs, and adds nodes for placeholders"));
  return findings;
}

/// Karpenter and the clouds' providers give their nodes labels of these domains by themselves.
bool is_well_known(std::string_view key) {
  const std::string_view domain = key.contains('/') ? key.substr(0, key.find('/')) : "";
  return domain.contains("karpenter.") || domain.ends_with("kubernetes.io");
}

bool can_make(JsonView node_pool, const model::BurstSpec& burst) {
  const auto& values = burst.node_label_values;
  const auto suits = [&](const std::string& value) { return values.empty() || std::ranges::contains(values, value); };
  if (burst.node_label_key == model::label::karpenter_pool) return suits(node_pool["metadata"]["name"].string());
  const JsonView node = node_pool["spec"]["template"];
  if (const JsonView label = node["metadata"]["labels"][burst.node_label_key]) return suits(label.string());
  const JsonView requirement = node["spec"]["requirements"].find("key", burst.node_label_key);
  if (requirement["operator"].view() == "In") return std::ranges::any_of(requirement["values"].strings(), suits);
  return requirement ? requirement["operator"].view() != "DoesNotExist" : is_well_known(burst.node_label_key);
}

Findings judge_bursts(const JsonArray& all, const std::vector<ExaminedPool>& pools) {
  Findings findings;
  for (const ExaminedPool& pool : pools) {
    const auto& burst = pool.spec.placement.burst;
    if (!burst || std::ranges::any_of(all, [&](JsonView it) { return can_make(it, *burst); })) continue;
    findings.push_back(doubted(pool.subject(),
                               formatted("no NodePool makes a node with its burst label, {}", burst->node_label_key),
                               "add the label to a NodePool's spec.template.metadata.labels"));
  }
  return findings;
}

/// The value of a flag as --name=value or --name value; empty if it is not given.
std::string flag_of(JsonView container, std::string_view name) {
  std::vector<std::string> words = container["command"].strings();
  words.append_range(container["args"].strings());
  for (std::size_t index = 0; index < words.size(); ++index) {
    const std::string_view word = std::string_view(words[index]).substr(words[index].starts_with("--") ? 2 : 0);
    if (word == name && index + 1 < words.size()) return words[index + 1];
    if (word.starts_with(formatted("{}=", name))) return std::string(word.substr(name.size() + 1));
  }
  return {};
}

Findings judge_cluster_autoscaler(const std::string& subject, JsonView container,
                                  const std::vector<ExaminedPool>& pools) {
  Findings findings;
  const auto cutoff = parse_integer(flag_of(container, "expendable-pods-priority-cutoff"));
  const auto has_usual_class = [](const ExaminedPool& pool) {
    return pool.spec.reserve.priority_class == model::placeholder_class;
  };
  if (cutoff && *cutoff > placeholder_priority && std::ranges::any_of(pools, has_usual_class)) {
    findings.push_back(failed(
        subject,
        formatted("it adds no node for a pod below priority {}, and placeholders have {}", *cutoff,
                  placeholder_priority),
        formatted("set --expendable-pods-priority-cutoff={}, or give the pools a higher reserve.priorityClassName",
                  placeholder_priority)));
  }
  const auto delay = parse_duration(flag_of(container, "new-pod-scale-up-delay"));
  const ExaminedPool* pool = most_impatient(pools);
  if (delay && pool != nullptr && *delay >= pool->spec.reserve.pending_timeout) {
    findings.push_back(
        failed(subject,
               formatted("it ignores pods younger than {}, and {} replaces a Pending placeholder before then",
                         format_duration(*delay), pool->subject()),
               "use the pool's placement.scaleUpDelay in place of --new-pod-scale-up-delay, or raise its "
               "reserve.pendingTimeout"));
  }
  if (findings.empty()) findings.push_back(passed(subject, "Cluster Autoscaler adds nodes for placeholders"));
  return findings;
}

net::Task<Findings> look_for_cluster_autoscaler(const Examination* examination) {
  Findings findings;
  const auto all = co_await list_all(examination->client, deployments.collection(""));
  for (const JsonView deployment : all.value_or(JsonArray())) {
    for (const JsonView container : deployment["spec"]["template"]["spec"]["containers"].array()) {
      if (!container["image"].view().contains("cluster-autoscaler") || flag_of(container, "cloud-provider").empty())
        continue;
      const JsonView metadata = deployment["metadata"];
      findings.append_range(
          judge_cluster_autoscaler(formatted("Deployment {}/{}", metadata["namespace"].view(), metadata["name"].view()),
                                   container, examination->pools));
    }
  }
  if (findings.empty() &&
      co_await examination->client->get(config_maps.object({"kube-system", "cluster-autoscaler-status"})))
    findings.push_back(passed("Cluster Autoscaler", "reports its status, and runs where its flags cannot be read"));
  co_return findings;
}

}  // namespace

net::Task<Findings> check_autoscalers(const Examination* examination) {
  Findings findings = co_await look_for_cluster_autoscaler(examination);
  const bool has_other = !findings.empty() || examination->has_node_groups;
  const auto all = co_await list_all(examination->client, node_pools.collection(""));
  if (all) {
    for (const JsonView node_pool : *all) findings.append_range(judge_node_pool(node_pool, examination->pools));
    if (!has_other && !all->empty()) findings.append_range(judge_bursts(*all, examination->pools));
  }
  if (!findings.empty() && examination->has_node_groups) {
    findings.push_back(doubted("NodeGroups",
                               "another node autoscaler runs too, and both buy a node for a pod that suits both",
                               "keep their nodes apart with labels or taints, or use only one"));
  }
  if (!all && !all.error().not_found()) findings.push_back(skipped("NodePools", all.error().message));
  if (findings.empty()) findings.push_back(skipped("nodes", "neither Karpenter nor Cluster Autoscaler was found"));
  co_return findings;
}

}  // namespace berth::cli
