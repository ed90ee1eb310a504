// The real operator under GitHub's own timings, through a crashed runner, a lost node and a restart.
// docs/performance.md has the method.
#include "base/text.hpp"
#include "bench/support/contender.hpp"

namespace berth::bench {
namespace {

constexpr int node_count = 4;
constexpr std::array pools{"small", "large"};
/// Past the nine and a half minutes for which GitHub counts the dead jobs.
constexpr Duration length = 12min;
constexpr Duration spacing = 6s;

/// A runner of the pool that has a job.
Json busy_runner(Sandbox& sandbox, std::string_view pool) {
  Json found;
  await("a busy runner", [&] {
    for (const Json& pod : sandbox.list(kube::pods, formatted("berth.dev/role=runner,berth.dev/pool={}", pool))) {
      if (JsonView(pod)["metadata"]["annotations"]["berth.dev/job"] &&
          JsonView(pod)["status"]["phase"].view() == "Running")
        found = pod;
    }
    return !found.is_null();
  });
  return found;
}

/// The jobs whose runners are on the node.
std::int64_t jobs_on(Sandbox& sandbox, std::string_view node) {
  return std::ranges::count_if(sandbox.list(kube::pods, "berth.dev/role=runner"), [&](JsonView pod) {
    return pod["spec"]["nodeName"].view() == node && pod["status"]["phase"].view() == "Running";
  });
}

void measure() {
  Sandbox sandbox({"timings=github", "abandoned-poll-swallows=true"});
  JsonArray nodes;
  for (int node = 0; node < node_count; ++node)
    nodes.push_back(yaml(formatted("{{name: node-{}, cpu: '16', memory: 64Gi}}", node)));
  sandbox.add_nodes(nodes);
  auto berth = start_berth(sandbox);
  apply_pool(sandbox, "small", JsonObject{{"template", pod_template("runner", {{"cpu", "1"}})}});
  apply_pool(sandbox, "large", JsonObject{{"template", pod_template("runner", {{"cpu", "2"}})}});

  const int rounds = scaled(static_cast<int>(length / spacing));
  std::int64_t killed = 0;
  for (int round = 0; round < rounds; ++round, pause(spacing)) {
    for (const char* pool : pools) sandbox.queue_jobs(pool, 1, 15s + 1s * (round * 7 % 15));
    if (round == rounds / 16) {
      const Json runner = busy_runner(sandbox, "small");
      sandbox.control("/pods/crash", {{"name", JsonView(runner)["metadata"]["name"].view()}, {"reason", "OOMKilled"}});
      ++killed;
    } else if (round == rounds / 8) {
      const Json runner = busy_runner(sandbox, "large");
      const std::string_view node = JsonView(runner)["spec"]["nodeName"].view();
      killed += jobs_on(sandbox, node);
      sandbox.control("/nodes/lose", JsonObject{{"name", node}});
    } else if (round == rounds / 2) {
      berth.reset();
      berth = start_berth(sandbox);
    }
  }
  await(
      "every job to end",
      [&] { return sandbox.jobs("succeeded") + sandbox.jobs("failed") == rounds * std::ssize(pools); }, 30min);

  const Json report = sandbox.control("/report");
  say(
      formatted("{} succeeded and {} failed, of which {} were killed; {} requeued; {} messages swallowed; {} breaches "
                "of the protocol",
                sandbox.jobs("succeeded"), sandbox.jobs("failed"), killed, sandbox.jobs("requeued"),
                JsonView(report)["swallowedMessages"].integer(), JsonView(report)["violations"].array().size()));
  for (const char* pool : pools) {
    const JsonView set = JsonView(report)["scaleSets"][pool];
    say(formatted("{:6} queue time p50 {} ms, p95 {} ms", pool, set["queueTimeP50Ms"].integer(),
                  set["queueTimeP95Ms"].integer()));
  }
  if (sandbox.jobs("failed") > killed) throw std::runtime_error("more jobs failed than were killed");
}

}  // namespace
}  // namespace berth::bench

int main() {
  return berth::bench::run_benchmark("Two pools under GitHub's own timings, with a crash, a lost node and a restart",
                                     berth::bench::measure);
}
