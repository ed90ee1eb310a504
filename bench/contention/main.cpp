// The real operator's swaps on full nodes, while older Pending pods wait for any room. docs/performance.md has the
// method.

#include <set>

#include "base/text.hpp"
#include "bench/support/contender.hpp"
#include "kube/watch.hpp"

namespace berth::bench {
namespace {

struct Size {
  std::string_view pool;
  int runner_cpus = 1;
  int workflow_cpus = 0;
  int per_node = 1;
};

/// They fill a node, if the scheduler spreads them in this order.
constexpr std::array sizes{Size{"large", 4}, Size{"medium", 2}, Size{"split", 1, 1}, Size{"small", 1, 0, 2}};
constexpr int cpus_per_node = 10;
constexpr std::array rival_sizes{1, 1, 1, 1, 2, 2, 4, 4};

/// What has become of the namespace's pods.
class Census {
 public:
  explicit Census(Sandbox* sandbox)
      : watch_(&sandbox->cluster(), {.resource = kube::pods,
                                     .space = std::string(pool_namespace),
                                     .stale_after = 1h,
                                     .on_object = [this](JsonView pod, bool) { observe(pod); },
                                     .on_removal = [](const model::Key&) {}}) {}

  std::set<std::string> bound;
  std::set<std::string> preempted;
  std::set<std::string> rivals_turned_down;
  std::set<std::string> rivals_bound;

 private:
  void observe(JsonView pod) {
    const std::string name = pod["metadata"]["name"].string();
    const bool is_rival = name.starts_with("rival-");
    const JsonView conditions = pod["status"]["conditions"];
    if (pod["spec"]["nodeName"]) (is_rival ? rivals_bound : bound).insert(name);
    if (is_rival && conditions.find("reason", "Unschedulable")) rivals_turned_down.insert(name);
    if (!is_rival && conditions.find("reason", "PreemptionByScheduler")) preempted.insert(name);
  }

  kube::Watch watch_;
};

std::int64_t offer_of(Sandbox& sandbox, std::string_view pool) {
  const Json report = sandbox.control("/report");
  return JsonView(report)["scaleSets"][pool]["advertised"].integer();
}

void fill_nodes(Sandbox& sandbox, Contender& berth, int nodes) {
  JsonArray all;
  for (int node = 0; node < nodes; ++node)
    all.push_back(yaml(formatted("{{name: node-{}, cpu: '{}', memory: 256Gi}}", node, cpus_per_node)));
  sandbox.add_nodes(all);
  const auto pod = [](std::string_view container, int cpus) {
    return cpus == 0 ? Json() : pod_template(container, {{"cpu", std::to_string(cpus)}, {"memory", "1Gi"}});
  };
  for (const Size& size : sizes) {
    const int slots = nodes * size.per_node;
    berth.add_pools({{.name = std::string(size.pool),
                      .runner = pod("runner", size.runner_cpus),
                      .workflow = pod("job", size.workflow_cpus),
                      .max_runners = slots,
                      .berth_only = yaml(formatted("reserve: {{spare: {}, pendingTimeout: 30s}}", slots))}});
    await("a pool's room", [&] { return offer_of(sandbox, size.pool) == slots; });
  }
}

void add_rivals(Sandbox& sandbox, const Census& census) {
  for (std::size_t index = 0; index < rival_sizes.size(); ++index) {
    const Json pod = yaml(formatted(
        "{{metadata: {{name: rival-{}}}, spec: {{priorityClassName: {}, terminationGracePeriodSeconds: 0, containers: "
        "[{{name: it, image: 'localhost:1/it', resources: {{requests: {{cpu: {}}}}}}}]}}}}",
        index, model::placeholder_class, rival_sizes.at(index)));
    must(net::run_until_done(sandbox.cluster().create(kube::pods.collection(pool_namespace), pod)));
  }
  await("the rivals to be turned down", [&] { return census.rivals_turned_down.size() == rival_sizes.size(); }, 30s);
}

void measure() {
  Sandbox sandbox(calm_github());
  const auto berth = start_contender(Setup::berth, sandbox);
  const int nodes = scaled(30);
  fill_nodes(sandbox, *berth, nodes);
  Census census(&sandbox);
  add_rivals(sandbox, census);

  std::size_t before = census.bound.size();
  const auto report = [&](std::string_view stage) {
    const std::size_t swaps = census.bound.size() - std::exchange(before, census.bound.size());
    say(formatted("{:26} {} swaps; so far {} rivals got in and {} pods were preempted", stage, swaps,
                  census.rivals_bound.size(), census.preempted.size()));
  };
  await("the renewals", [&] { return std::cmp_greater_equal(census.bound.size() - before, scaled(800)); }, 10min);
  report("placeholder to placeholder");

  sandbox.take_writes();
  int jobs = 0;
  for (const Size& size : sizes) {
    sandbox.queue_jobs(size.pool, nodes * size.per_node, 1h, JsonObject{{"container", size.workflow_cpus > 0}});
    jobs += nodes * size.per_node;
  }
  await("the jobs to run", [&] {
    const auto is_workflow = [](const std::string& name) { return name.ends_with("-workflow"); };
    return sandbox.jobs("running") == jobs && std::ranges::count_if(census.bound, is_workflow) == nodes;
  });
  report("placeholder to job");
  say(formatted("{:26} writes a job {}", "", describe_writes(sandbox.take_writes(), jobs)));

  sandbox.control("/jobs/finish", JsonObject());
  await("the jobs to be cleaned up", [&] { return sandbox.list(kube::pods, "berth.dev/role=runner").empty(); });
  report("after the jobs' end");
  say(formatted("{:26} writes a job {}", "", describe_writes(sandbox.take_writes(), jobs)));
  check_report(sandbox);
}

}  // namespace
}  // namespace berth::bench

int main() {
  return berth::bench::run_benchmark("Swaps of mixed sizes on full nodes, with rivals waiting", berth::bench::measure);
}
