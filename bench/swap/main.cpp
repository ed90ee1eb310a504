// Who gets a full node's room when one pod replaces another, while older Pending placeholders wait for it? No operator
// runs. docs/performance.md has the method.
#include "base/text.hpp"
#include "bench/support/contender.hpp"

namespace berth::bench {
namespace {

constexpr int node_count = 12;
/// They fill a node.
constexpr std::array slot_sizes{4, 2, 1, 1};
constexpr std::array rival_sizes{1, 1, 2, 2, 4, 4};
constexpr std::string_view rivals_namespace = "rivals";
constexpr Duration bind_patience = 3s;

enum class Step { create, create_gated, nominate, remove, ungate, end_job };

struct Trial {
  std::string_view name;
  /// Empty for priority 0, which preempts.
  std::string_view successor_class;
  std::vector<Step> steps;
  /// The pods of one slot, which are swapped together on one node.
  int pods = 1;
  bool has_full_quota = false;
  /// A second container keeps the predecessor Running after its job.
  bool has_keeper = false;
};

struct Slot {
  std::string node;
  int part = 0;

  [[nodiscard]] std::string name(std::string_view which) const { return formatted("{}-{}-{}", which, node, part); }
};

struct Tally {
  int swaps = 0;
  int bound = 0;
  int rivals_in = 0;
  int bystanders_lost = 0;
};

Json pod_of(std::string_view name, int cpu, std::string_view priority_class, std::string_view node) {
  Json pod =
      yaml(formatted("{{metadata: {{name: {}}}, spec: {{terminationGracePeriodSeconds: 0, restartPolicy: Never, "
                     "priorityClassName: '{}', containers: [{{name: job, image: 'localhost:1/it', resources: "
                     "{{requests: {{cpu: {}}}}}}}]}}}}",
                     name, priority_class, cpu));
  if (node.empty()) return pod;
  return merged(
      pod, yaml(formatted(
               "spec: {{affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: "
               "{{nodeSelectorTerms: [{{matchFields: [{{key: metadata.name, operator: In, values: [{}]}}]}}]}}}}}}}}",
               node)));
}

class Experiment {
 public:
  Experiment(Sandbox* sandbox, Trial trial)
      : sandbox_(sandbox), cluster_(&sandbox->cluster()), trial_(std::move(trial)) {}

  void run_round(int round) {
    std::vector<Slot> swapped;
    const std::vector<Slot> all = fill_nodes(round, swapped);
    for (std::size_t index = 0; index < rival_sizes.size(); ++index) {
      must(net::run_until_done(
          cluster_->create(kube::pods.collection(rivals_namespace),
                           pod_of(formatted("rival-{}", index), rival_sizes[index], model::placeholder_class, ""))));
    }
    await("the rivals to be turned down",
          [&] { return count(rivals_namespace, "rival-", "Unschedulable") == std::ssize(rival_sizes); });
    if (trial_.has_full_quota) limit_quota_to(std::ssize(all));
    pause(1100ms);  // past the scheduler's first back-off

    run_all(static_cast<int>(swapped.size()), node_count, [&](int index) { return swap(swapped[index]); });
    wait_until([&] { return count(pool_namespace, "new-", "nodeName") == std::ssize(swapped); }, bind_patience);
    tally_.swaps += static_cast<int>(swapped.size());
    tally_.bound += count(pool_namespace, "new-", "nodeName");
    tally_.rivals_in += count(rivals_namespace, "rival-", "nodeName");
    tally_.bystanders_lost +=
        static_cast<int>(all.size() - swapped.size()) - count(pool_namespace, "bystander-", "Running");
    clear();
  }

  [[nodiscard]] const Tally& tally() const { return tally_; }

 private:
  /// The pods of that name whose JSON has this word.
  int count(std::string_view space, std::string_view prefix, std::string_view word) {
    const Json pods = must(net::run_until_done(cluster_->get(kube::pods.collection(space))));
    return static_cast<int>(std::ranges::count_if(JsonView(pods)["items"].array(), [&](JsonView pod) {
      return pod["metadata"]["name"].view().starts_with(prefix) &&
             berth::to_text(pod.json()).contains(formatted("\"{}\"", word));
    }));
  }

  /// Which of a node's slots are swapped moves on from node to node, and from round to round.
  std::vector<Slot> fill_nodes(int round, std::vector<Slot>& swapped) {
    std::vector<Slot> all;
    JsonArray pods;
    for (int node = 0; node < node_count; ++node) {
      for (int part = 0; part < std::ssize(slot_sizes); ++part) {
        const Slot& slot = all.emplace_back(formatted("node-{}", node), part);
        const bool is_swapped = (part + node + round) % std::ssize(slot_sizes) < trial_.pods;
        const bool has_job = is_swapped && trial_.steps.front() == Step::end_job;
        if (is_swapped) swapped.push_back(slot);
        Json& pod = pods.emplace_back(pod_of(slot.name(is_swapped ? "old" : "bystander"), slot_sizes[part],
                                             has_job ? "" : model::placeholder_class, slot.node));
        if (has_job && trial_.has_keeper)
          pod.at_pointer("/spec/containers").as_array().push_back(yaml("{name: keeper, image: 'localhost:1/it'}"));
      }
    }
    run_all(static_cast<int>(pods.size()), node_count, [&](int index) { return create(pods[index]); });
    await("the nodes to be full", [&] { return count(pool_namespace, "", "Running") == std::ssize(all); });
    return all;
  }

  void limit_quota_to(std::int64_t pods) {
    sandbox_->apply(
        kube::resource_quotas,
        yaml(formatted(
            "{{apiVersion: v1, kind: ResourceQuota, metadata: {{name: full}}, spec: {{hard: {{pods: {}}}}}}}", pods)));
    await("the quota to be counted", [&] {
      return berth::to_text(sandbox_->list(kube::resource_quotas))
          .contains(formatted(R"("used":{{"pods":"{}"}})", pods));
    });
  }

  void clear() {
    must(net::run_until_done(cluster_->remove(kube::resource_quotas.collection(pool_namespace), {})));
    for (const std::string_view space : {rivals_namespace, pool_namespace})
      must(net::run_until_done(cluster_->remove(kube::pods.collection(space), {.at_once = true})));
  }

  /// Quota comes back a moment after a deletion.
  net::Task<std::string> create(Json pod) {
    for (const Time deadline = net::now() + 30s;; co_await net::sleep(20ms)) {
      const kube::Answer answer = co_await cluster_->create(kube::pods.collection(pool_namespace), pod);
      if (answer) co_return "";
      if (!answer.error().over_quota() || net::now() > deadline) co_return answer.error().message;
    }
  }

  /// As an operator would, it goes on when the API server shows that the job's container has ended.
  net::Task<kube::Answer> end_job(std::string pod) {
    const net::Reply reply = co_await http_.send({.method = "POST",
                                                  .url = sandbox_->setting("controlUrl") + "/pods/crash",
                                                  .body = berth::to_text({{"name", pod}, {"exitCode", 0}})});
    if (!reply || !reply->ok()) co_return std::unexpected(kube::Error{.message = "cannot end the job of " + pod});
    while (true) {
      const kube::Answer answer = co_await cluster_->get(kube::pods.object({std::string(pool_namespace), pod}));
      if (!answer || berth::to_text(*answer).contains(R"("exitCode")")) co_return answer;
    }
  }

  net::Task<std::string> swap(Slot slot) {
    const std::string path = kube::pods.object({std::string(pool_namespace), slot.name("new")});
    Json pod = pod_of(slot.name("new"), slot_sizes[slot.part], trial_.successor_class, slot.node);
    for (const Step step : trial_.steps) {
      kube::Answer answer;
      if (step == Step::create_gated) pod = merged(pod, yaml("spec: {schedulingGates: [{name: berth.dev/swap}]}"));
      if (step == Step::create || step == Step::create_gated) {
        if (std::string error = co_await create(pod); !error.empty()) co_return error;
      } else if (step == Step::nominate) {
        answer =
            co_await cluster_->merge_patch(path + "/status", yaml("status: {nominatedNodeName: " + slot.node + "}"));
      } else if (step == Step::ungate) {
        answer = co_await cluster_->merge_patch(path, yaml("spec: {schedulingGates: []}"));
      } else if (step == Step::remove) {
        answer = co_await cluster_->remove(kube::pods.object({std::string(pool_namespace), slot.name("old")}),
                                           {.at_once = true});
      } else {
        answer = co_await end_job(slot.name("old"));
      }
      // The scheduler may have preempted the predecessor, or bound the successor, already.
      if (!answer && !answer.error().not_found() && (step != Step::nominate || answer.error().status != 422))
        co_return answer.error().message;
    }
    co_return "";
  }

  Sandbox* sandbox_;
  kube::Client* cluster_;
  Trial trial_;
  net::HttpClient http_;
  Tally tally_;
};

std::vector<Trial> trials() {
  using enum Step;
  constexpr std::string_view placeholder = model::placeholder_class;
  return {{"placeholder:delete-create", placeholder, {remove, create}},
          {"placeholder:create-nominate-delete", placeholder, {create, nominate, remove}},
          {"runner:delete-create", "", {remove, create}},
          {"runner:create-nominate-delete", "", {create, nominate, remove}},
          {"runner:gated", "", {create_gated, nominate, remove, ungate}},
          {"patient-runner:create-nominate-delete", "patient", {create, nominate, remove}},
          {"two-placeholders:create-nominate-delete", placeholder, {create, nominate, remove}, 2},
          {"two-runners:gated", "", {create_gated, nominate, remove, ungate}, 2},
          {"two-patient-runners:create-nominate-delete", "patient", {create, nominate, remove}, 2},
          {"full-quota:delete-create-nominate", placeholder, {remove, create, nominate}, 1, true},
          {"job-ends:create-nominate", placeholder, {end_job, create, nominate, remove}},
          {"job-ends:keeper", placeholder, {end_job, create, nominate, remove}, 1, false, true}};
}

void measure() {
  Sandbox sandbox;
  run_program({"berth", "install", "--kubeconfig=" + sandbox.file("kubeconfig")});
  sandbox.kubectl({"create", "priorityclass", "patient", "--value=0", "--preemption-policy=Never"});
  sandbox.kubectl({"create", "namespace", std::string(rivals_namespace)});
  JsonArray nodes;
  for (int node = 0; node < node_count; ++node)
    nodes.push_back(yaml(formatted("{{name: node-{}, cpu: '8', memory: 64Gi}}", node)));
  sandbox.add_nodes(nodes);
  await("the default service accounts", [&] {
    return net::run_until_done(
               sandbox.cluster().get(kube::service_accounts.object({std::string(rivals_namespace), "default"})))
        .has_value();
  });

  for (const Trial& trial : trials()) {
    if (!is_chosen(trial.name)) continue;
    Experiment experiment(&sandbox, trial);
    for (int round = 0; round < scaled(4); ++round) experiment.run_round(round);
    const Tally& tally = experiment.tally();
    say(formatted("{:44} {} of {} bound; {} rivals got in; {} bystanders were preempted", trial.name, tally.bound,
                  tally.swaps, tally.rivals_in, tally.bystanders_lost));
  }
}

}  // namespace
}  // namespace berth::bench

int main() {
  return berth::bench::run_benchmark("One pod replaces another on full nodes, while older placeholders wait",
                                     berth::bench::measure);
}
