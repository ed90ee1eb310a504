// From a lone job's assignment to the binding of its runner's pod. docs/performance.md has the method.

#include "base/text.hpp"
#include "bench/support/contender.hpp"
#include "bench/support/pod_tally.hpp"

namespace berth::bench {
namespace {

constexpr int warm_up_jobs = 2;

void measure(Setup setup) {
  Sandbox sandbox(calm_github());
  sandbox.add_nodes(JsonArray(1, yaml("{name: a, cpu: '32', memory: 128Gi}")));
  const auto contender = start_contender(setup, sandbox);
  contender->add_pools({{.name = "lone", .runner = pod_template("runner", {{"cpu", "1"}})}});
  const PodTally runners(sandbox, contender->runners());

  std::vector<double> delays;
  for (int job = 0; job < warm_up_jobs + scaled(30); ++job) {
    await("an idle pool with an offer", [&] {
      const Json report = sandbox.control("/report");
      const JsonView set = JsonView(report)["scaleSets"]["lone"];
      return set["succeeded"].integer() == job && set["advertised"].integer() > 0 && runners.present() == 0;
    });
    pause(600ms);
    const std::size_t before = runners.bindings().size();
    // A poll is open, so the job is assigned and sent as it is queued.
    const double queued_at = seconds();
    sandbox.queue_jobs("lone", 1, 100ms);
    await("the runner's pod to be bound", [&] { return runners.bindings().size() > before; });
    if (job >= warm_up_jobs) delays.push_back((runners.bindings()[before] - queued_at) * 1000);
  }
  check_report(sandbox);
  say(formatted("{:10} p50 {:.0f} ms, p95 {:.0f} ms, over {}", to_text(setup), percentile(delays, 50),
                percentile(delays, 95), counted(std::ssize(delays), "job")));
}

}  // namespace
}  // namespace berth::bench

int main() {
  using namespace berth::bench;
  return run_benchmark("A lone job, from being queued under an open poll until its runner's pod is bound", [] {
    for (const Setup setup : chosen_setups()) measure(setup);
  });
}
