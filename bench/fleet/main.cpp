// Memory and writes with the fleet's 56 pools, idle and under load. docs/performance.md has the method.

#include "base/text.hpp"
#include "bench/support/fleet_layout.hpp"

namespace berth::bench {
namespace {

/// Longer than a poll and than ARC's resync. Placeholders are first renewed later.
constexpr Duration idle_window = 65s;

void report_memory(const Contender& contender, std::string_view when) {
  const Usage usage = contender.usage();
  say(formatted(
      "  {}: {:.1f} MiB resident, {:.1f} MiB anonymous, {:.1f} MiB proportional, peak {:.1f} MiB, in {} process{}",
      when, usage.resident_mib, usage.anonymous_mib, usage.proportional_mib, usage.peak_resident_mib,
      contender.processes(), contender.processes() == 1 ? "" : "es"));
}

void measure_idle(Sandbox& sandbox, const Contender& contender) {
  await("the writes of the start to end", [&] {
    pause(3s);
    return sandbox.take_writes().empty();
  });
  const double cpu_before = contender.usage().cpu_seconds;
  pause(idle_window);
  const double minutes = std::chrono::duration<double>(idle_window) / 1min;
  report_memory(contender, "idle");
  say(formatted("  idle, a minute: {:.0f} ms of CPU; writes {}",
                (contender.usage().cpu_seconds - cpu_before) * 1000 / minutes,
                describe_writes(sandbox.take_writes(), minutes)));
}

void measure_load(Sandbox& sandbox, const Contender& contender, const FleetLayout& layout) {
  const double start = seconds();
  const double cpu_before = contender.usage().cpu_seconds;
  for (const PoolLayout& pool : layout.pools) {
    if (pool.jobs > 0) sandbox.queue_jobs(pool.order.name, pool.jobs, 24h, JsonObject{{"container", true}});
  }
  // A job runs as soon as its runner does, which is before its workflow pod exists.
  const auto workflow_pods = [&] {
    const Json page =
        must(net::run_until_done(sandbox.cluster().get(kube::pods.collection(pool_namespace) +
                                                       "?labelSelector=runner-pod&fieldSelector=status.phase%3DRunning"
                                                       "&resourceVersion=0")));
    return std::ssize(JsonView(page)["items"].array());
  };
  const Duration limit(static_cast<std::int64_t>(number_from("BENCH_LIMIT", 3600) * 1000));
  const bool full = wait_until(
      [&] { return sandbox.jobs("running") == layout.jobs() && workflow_pods() == layout.jobs(); }, limit, 3s);
  const double taken = seconds() - start;
  const std::int64_t running = sandbox.jobs("running");
  report_memory(contender, formatted("{}{} and {} running after {:.0f} s", full ? "" : "stopped with ",
                                     counted(running, "job"), counted(workflow_pods(), "workflow pod"), taken));
  say(formatted("  {:.1f} s of CPU to get there; writes for a job {}", contender.usage().cpu_seconds - cpu_before,
                describe_writes(sandbox.take_writes(), static_cast<double>(std::max<std::int64_t>(running, 1)))));
  check_report(sandbox);
}

void measure(Setup setup) {
  const FleetLayout layout = lay_out_fleet(1, number_from("BENCH_SCALE", 1));
  Words switches = calm_github();
  switches.emplace_back("assignment-timeout=24h");
  Sandbox sandbox(switches);
  JsonArray few = lay_out_fleet(1, 0).nodes();
  sandbox.add_nodes(few);
  const auto contender = start_contender(setup, sandbox);
  std::vector<PoolOrder> pools;
  pools.reserve(layout.pools.size());
  for (const PoolLayout& pool : layout.pools) pools.emplace_back(pool.order).max_runners = pool.jobs + 1;
  contender->add_pools(pools);
  say(formatted("{}, with {} pools", to_text(setup), pools.size()));
  measure_idle(sandbox, *contender);

  JsonArray rest;
  for (const Json& node : layout.nodes()) {
    if (!std::ranges::contains(few, node)) rest.push_back(node);
  }
  sandbox.add_nodes(rest);
  say(formatted("  {} nodes", few.size() + rest.size()));
  measure_load(sandbox, *contender, layout);
}

}  // namespace
}  // namespace berth::bench

int main() {
  using namespace berth::bench;
  return run_benchmark("The fleet, with two pods to a job and GitHub's limit on registrations lifted", [] {
    for (const Setup setup : chosen_setups()) measure(setup);
  });
}
