// Jobs that are taken and then stranded, under three times the demand that fits. docs/performance.md has the method.

#include <array>
#include <numeric>

#include "base/text.hpp"
#include "bench/support/contender.hpp"

namespace berth::bench {
namespace {

constexpr int node_count = 8;
constexpr int cpus_per_node = 32;
constexpr int room = node_count * cpus_per_node;
constexpr std::array sizes{2, 4, 8, 16};
/// Each pool has an equal share of the CPUs that are asked for.
constexpr int demand_per_pool = 3 * room / static_cast<int>(sizes.size());
constexpr Duration ramp = 15s;
constexpr Duration window = 45s;

std::string pool_name(int cpus) {
  return formatted("cpu-{}", cpus);
}

/// From 15 to 30 s, so that jobs do not end together.
Duration duration_of(int job) {
  return 15s + 1ms * (job * 6271 % 15'000);
}

void measure(Setup setup) {
  Words switches = calm_github();
  // Shorter than any job, as GitHub's wait is.
  switches.emplace_back("assignment-timeout=12s");
  Sandbox sandbox(switches);
  JsonArray nodes;
  for (int node = 0; node < node_count; ++node) {
    nodes.emplace_back(
        JsonObject{{"name", formatted("node-{}", node)}, {"cpu", std::to_string(cpus_per_node)}, {"memory", "128Gi"}});
  }
  sandbox.add_nodes(nodes);
  const auto contender = start_contender(setup, sandbox);
  std::vector<PoolOrder> pools;
  pools.reserve(sizes.size());
  for (const int cpus : sizes) {
    pools.push_back({.name = pool_name(cpus),
                     .runner = pod_template("runner", {{"cpu", std::to_string(cpus)}}),
                     .max_runners = room / cpus});
  }
  contender->add_pools(pools);
  pause(2s);

  int queued = 0;
  std::vector<double> use;
  Json report;
  for (const Time start = net::now(); net::now() < start + ramp + window; pause(250ms)) {
    report = sandbox.control("/report");
    std::int64_t busy = 0;
    for (const int cpus : sizes) {
      const JsonView set = JsonView(report)["scaleSets"][pool_name(cpus)];
      busy += cpus * set["running"].integer();
      const std::int64_t open = set["queued"].integer() + set["assigned"].integer() + set["running"].integer();
      for (std::int64_t job = open; job < demand_per_pool / cpus; ++job)
        sandbox.queue_jobs(pool_name(cpus), 1, duration_of(queued++));
    }
    if (net::now() >= start + ramp) use.push_back(100.0 * static_cast<double>(busy) / room);
  }

  const JsonView jobs = JsonView(report)["jobs"];
  Words started;
  for (const int cpus : sizes) {
    const JsonView set = JsonView(report)["scaleSets"][pool_name(cpus)];
    started.push_back(formatted("{} of {} CPUs", set["succeeded"].integer() + set["running"].integer(), cpus));
  }
  say(formatted("{:10} {} assignments stranded, {} jobs failed; {:.1f}% of the room in use; started {}", to_text(setup),
                jobs["requeued"].integer(), jobs["failed"].integer(),
                std::reduce(use.begin(), use.end()) / static_cast<double>(use.size()), join(started, ", ")));
}

}  // namespace
}  // namespace berth::bench

int main() {
  using namespace berth::bench;
  return run_benchmark("Jobs of mixed sizes, with demand at three times the room", [] {
    for (const Setup setup : chosen_setups()) measure(setup);
  });
}
