// Bursts of jobs on room that is there: their time, writes and CPU. docs/performance.md has the method.

#include "base/text.hpp"
#include "bench/burst/bare.hpp"
#include "bench/support/pod_tally.hpp"

namespace berth::bench {
namespace {

constexpr int cpus_per_node = 32;

Words switches() {
  Words all = calm_github();
  all.emplace_back("assignment-timeout=1h");
  return all;
}

void add_room(Sandbox& sandbox, int jobs) {
  JsonArray nodes;
  for (int node = 0; node * cpus_per_node < jobs; ++node) {
    nodes.emplace_back(
        JsonObject{{"name", formatted("node-{}", node)}, {"cpu", std::to_string(cpus_per_node)}, {"memory", "128Gi"}});
  }
  sandbox.add_nodes(nodes);
}

PoolOrder pool_for(int jobs) {
  return {.name = "burst",
          .runner = pod_template("runner", {{"cpu", "1"}, {"memory", "2Gi"}}),
          .max_runners = jobs,
          .berth_only = JsonObject{{"reserve", JsonObject{{"spare", jobs}}}}};
}

void measure_bare(int jobs) {
  Sandbox sandbox(switches());
  add_room(sandbox, jobs);
  say(formatted("{:10} all bound in {:.2f} s", "bare", time_bare_client(sandbox, pool_for(jobs), jobs)));
}

void measure(Setup setup, int jobs) {
  Sandbox sandbox(switches());
  add_room(sandbox, jobs);
  const auto contender = start_contender(setup, sandbox);
  contender->add_pools({pool_for(jobs)});
  const PodTally runners(sandbox, contender->runners());
  const auto is_at_rest = [&] {
    const Json report = sandbox.control("/report");
    const JsonView set = JsonView(report)["scaleSets"]["burst"];
    // ARC may have started a runner too many, which it keeps until a poll ends.
    if (runners.present() > set["idleRunners"].integer() || set["running"].integer() > 0 ||
        set["advertised"].integer() < jobs)
      return false;
    if (setup != Setup::berth) return true;
    const JsonArray pools = sandbox.control("/pools").at("pools").as_array();
    return JsonView(pools.at(0))["reserved"].integer() == jobs;
  };
  await("room for the burst", is_at_rest);
  pause(2s);
  sandbox.take_writes();
  const double cpu_before = contender->usage().cpu_seconds;

  const double start = seconds();
  const Duration limit(static_cast<std::int64_t>(number_from("BENCH_LIMIT", 600) * 1000));
  const auto time_left = [&] { return limit - Duration(static_cast<std::int64_t>((seconds() - start) * 1000)); };
  sandbox.queue_jobs("burst", jobs, 1h);
  if (!wait_until([&] { return std::ssize(runners.bindings()) >= jobs; }, limit)) {
    say(formatted("{:10} stopped after {} with {} bound", to_text(setup), format_duration(limit),
                  runners.bindings().size()));
    return;
  }
  say(formatted("{:10} all bound in {:.2f} s", to_text(setup), runners.bindings()[jobs - 1] - start));

  bool ended = wait_until([&] { return sandbox.jobs("running") == jobs; }, time_left());
  if (ended) {
    say(formatted("{:10} all running in {:.1f} s", "", seconds() - start));
    // Real jobs outlast what an operator does about their start.
    auto writes = sandbox.take_writes();
    for (std::map<std::string, int> more; pause(2s), !(more = sandbox.take_writes()).empty() && time_left() > 0s;) {
      for (const auto& [what, count] : more) writes[what] += count;
    }
    sandbox.control("/jobs/finish", JsonObject());
    ended = wait_until(is_at_rest, time_left());
    for (std::map<std::string, int> more; ended && (pause(2s), !(more = sandbox.take_writes()).empty());) {
      for (const auto& [what, count] : more) writes[what] += count;
      ended = time_left() > 0s;
    }
    if (ended) {
      const Usage usage = contender->usage();
      say(formatted("{:10} CPU a job {:.2f} ms; peak memory {:.0f} MiB", "",
                    (usage.cpu_seconds - cpu_before) * 1000 / jobs, usage.peak_resident_mib));
      say(formatted("{:10} writes a job {}", "", describe_writes(writes, jobs)));
    }
  }
  if (!ended) say(formatted("{:10} stopped after {}, before the jobs were cleaned up", "", format_duration(limit)));
  check_report(sandbox);
}

}  // namespace
}  // namespace berth::bench

int main() {
  using namespace berth;
  using namespace berth::bench;
  return run_benchmark("Bursts of one-pod jobs, with GitHub's limit on registrations lifted", [] {
    const std::vector<Setup> setups = chosen_setups();
    std::vector sizes{scaled(100), scaled(1000)};
    if (!variable("BENCH_JOBS").empty()) sizes = {std::max(1, static_cast<int>(number_from("BENCH_JOBS", 0)))};
    for (const int jobs : sizes) {
      say(counted(jobs, "job"));
      if (is_chosen("bare")) measure_bare(jobs);
      for (const Setup setup : setups) measure(setup, jobs);
    }
  });
}
