// What one bursty trace costs in nodes and in waiting, under the real Karpenter.
#include <algorithm>

#include "base/text.hpp"
#include "bench/support/contender.hpp"
#include "bench/support/karpenter.hpp"
#include "model/names.hpp"

namespace berth::bench {
namespace {

constexpr Duration boot_time = 20s;
constexpr Duration warm_up = 1min;
constexpr Duration length = 12min;

struct Burst {
  Duration at;
  int jobs = 0;
  Duration duration;
};

/// Pushes of several sizes, and lone jobs between them.
constexpr auto trace = std::to_array<Burst>({{0s, 24, 120s},
                                             {30s, 1, 60s},
                                             {100s, 6, 90s},
                                             {200s, 1, 60s},
                                             {270s, 40, 150s},
                                             {300s, 2, 60s},
                                             {400s, 8, 90s},
                                             {480s, 1, 30s}});

/// Gives the node-seconds.
double play(Sandbox& box) {
  double cost = 0;
  const double began = seconds();
  const auto* next = trace.begin();
  for (double last = began; last < began + (length / 1s); pause(500ms)) {
    for (; next != trace.end() && seconds() >= began + static_cast<double>(next->at / 1s); ++next)
      box.queue_jobs("linux", next->jobs, next->duration);
    const double span = seconds() - std::exchange(last, seconds());
    cost += span * static_cast<double>(box.list(kube::nodes, model::label::karpenter_pool).size());
  }
  return cost;
}

void measure(Setup setup, std::string_view name, std::string_view berth_only = "{}") {
  Sandbox box(calm_github());
  // For ARC's listener, and whatever else a cluster runs.
  box.control("/nodes", yaml("{name: system, cpu: 1, memory: 4Gi}"));
  Karpenter karpenter(&box, boot_time);
  // One size, so that node-seconds can be compared.
  karpenter.apply_node_pool("default", yaml(R"(template: {spec: {requirements: [
    {key: node.kubernetes.io/instance-type, operator: In, values: [s-16x-amd64-linux]}]}})"));
  const auto contender = start_contender(setup, box);
  const PoolOrder pool{.name = "linux",
                       .runner = pod_template("runner", {{"cpu", "2"}, {"memory", "4Gi"}}),
                       .berth_only = yaml(berth_only)};
  contender->add_pools({pool});
  pause(warm_up);
  const double cost = play(box);
  const Json report = box.control("/report");
  const JsonView jobs = JsonView(report)["scaleSets"]["linux"];
  say(formatted("{}: {} jobs succeeded, {} failed, {} requeued; wait p50 {} s, p95 {} s; {:.0f} node-seconds", name,
                jobs["succeeded"].integer(), jobs["failed"].integer(), jobs["requeued"].integer(),
                jobs["queueTimeP50Ms"].integer() / 1000, jobs["queueTimeP95Ms"].integer() / 1000, cost));
  check_report(box);
}

void run() {
  if (variable("KARPENTER").empty() || variable("KARPENTER_CRDS").empty()) {
    say("This needs Karpenter: set KARPENTER and KARPENTER_CRDS.");
    return;
  }
  for (const Setup setup : chosen_setups()) {
    if (setup != Setup::arc_tuned) measure(setup, to_text(setup));
  }
  if (is_chosen("berth-poll")) measure(Setup::berth, "berth-poll", "demand: {poll: {repositories: [widgets]}}");
}

}  // namespace
}  // namespace berth::bench

int main() {
  return berth::bench::run_benchmark("Cost under Karpenter", berth::bench::run);
}
