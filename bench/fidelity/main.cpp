// One trace through the real operator on the sandbox, and its records through `berth simulate`.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/text.hpp"
#include "bench/support/sandbox.hpp"
#include "forecast/generator.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"

namespace berth::bench {
namespace {

constexpr double tolerance = 0.15;
/// Only the first is judged. The others show how much is chance.
constexpr int simulator_seeds = 20;
constexpr int spare = 1;
constexpr std::array pools{"linux", "build"};

constexpr std::string_view pool_text = R"(
template: {{spec: {{containers: [{{name: runner, resources: {{requests: {{cpu: 1, memory: 2Gi}}}}}}]}}}}
reserve: {{spare: {}, shrinkDelay: 5s}}
sizing: {{measured: {{}}}}
placement: {{burst: {{nodeLabelKey: burst, maxRunners: 32}}}}
)";

/// Its jobs have two pods, and compete for the same nodes.
constexpr std::string_view second_pool_text = R"(
containerMode: kubernetes-novolume
template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 1, memory: 1Gi}}}]}}
workflowTemplate: {spec: {containers: [{name: job, resources: {requests: {cpu: 2, memory: 4Gi}}}]}}
)";

constexpr std::string_view group_text = R"(
apiVersion: berth.dev/v1alpha1
kind: NodeGroup
metadata: {name: burst}
spec:
  scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, namespace: default, name: burst}
  maxSize: 8
  node: {labels: {burst: "true"}, allocatable: {cpu: 4, memory: 16Gi}}
  scaleDown: {emptyFor: 10s}
)";

/// A cloud takes minutes, which would make the run long.
Duration boot_time() {
  return std::chrono::seconds(std::lround(number_from("BENCH_BOOT_SECONDS", 30)));
}

/// Waits cluster around the rounds in which nodes come, so the median of a few waves leaps with the least change.
int wave_count() {
  return static_cast<int>(number_from("BENCH_WAVES", 5));
}

/// Long enough for a wave's nodes to go, so that each wave is a sample of its own.
Duration wave_spacing() {
  return std::chrono::seconds(std::lround(number_from("BENCH_WAVE_SECONDS", 200)));
}

/// Generated days, with 52 and 13 jobs on average. Each is pressed into 45 s, with a lull after it in which nodes
/// go.
forecast::Trace waves(std::uint64_t seed) {
  forecast::Trace trace = must(forecast::generate_trace(
      {{"linux", 52L * wave_count(), 10s}, {"build", 13L * wave_count(), 10s}}, wave_count(), seed));
  const Time start = std::chrono::floor<std::chrono::days>(trace.jobs.front().queued_at);
  for (simulate::Job& job : trace.jobs) {
    const Duration since = job.queued_at - start;
    job.queued_at = start + since / 24h * wave_spacing() + since % 24h / (24h / 45s);
    job.duration = std::min<Duration>(job.duration, 20s);
  }
  return trace;
}

struct Figures {
  double p50 = 0;
  double p95 = 0;
  double two_pod_p50 = 0;
  double two_pod_p95 = 0;
  double node_hours = 0;
  double burst_node_hours = 0;
  double peak_nodes = 0;
  double seconds = 0;
};

void set_up(Sandbox& sandbox) {
  sandbox.add_nodes(JsonArray(1, yaml(R"({name: fixed, cpu: "4", memory: 16Gi})")));
  sandbox.control("/machine-deployments",
                  merged(yaml(R"({name: burst, cpu: "4", memory: 16Gi, labels: {burst: "true"}})"),
                         JsonObject{{"bootTime", format_duration(boot_time())}}));
  must(net::write_file(sandbox.file("group.yaml"), group_text));
  sandbox.kubectl({"apply", "-f", sandbox.file("group.yaml")});
  apply_pool(sandbox, "linux", yaml(formatted(pool_text, spare)));
  apply_pool(sandbox, "build", merged(yaml(formatted(pool_text, spare)), yaml(second_pool_text)));
  await("the spare slots", [&] {
    const Json report = sandbox.control("/report");
    return std::ranges::all_of(
        pools, [&](const char* pool) { return JsonView(report)["scaleSets"][pool]["advertised"].integer() == spare; });
  });
  // The simulator starts at rest, and a job that comes just after the first offer would look like a queue.
  pause(15s);
  must(net::write_file(sandbox.file("cluster.json"),
                       output_of({"kubectl", "--kubeconfig", sandbox.file("kubeconfig"), "--cache-dir",
                                  sandbox.file("kubectl-cache"), "get", "nodes,runnerpools,nodegroups", "-ojson"})));
}

/// GitHub does not see a job wait for its workflow pod, so the queue times are those of the records.
void read_queue_times(Sandbox& sandbox, const forecast::Trace& trace, Figures& figures) {
  Json stored;
  await("the last records", [&] {
    stored = must(parse_json(output_of(
        {"berth", "jobs", "--history=" + sandbox.file("jobs.db"), "--outcome=succeeded", "--limit=1000", "-ojson"})));
    return JsonView(stored)["items"].array().size() == trace.jobs.size();
  });
  const auto wait_at = [&](std::size_t percent, std::string_view pool) {
    std::vector<double> waits;
    for (const JsonView record : JsonView(stored)["items"].array()) {
      if (record["pool"].view().ends_with(pool)) waits.push_back(record["waitedSeconds"].number());
    }
    std::ranges::sort(waits);
    return waits.at((((waits.size() * percent) + 99) / 100) - 1);
  };
  figures.p50 = wait_at(50, "");
  figures.p95 = wait_at(95, "");
  figures.two_pod_p50 = wait_at(50, "build");
  figures.two_pod_p95 = wait_at(95, "build");
}

/// The simulator takes the cluster as it was at the start, and the pods' timings from the records.
Figures simulated(Sandbox& sandbox, const forecast::Trace& trace, int seed) {
  const std::string records = "--history=" + sandbox.file("jobs.db");
  const Json settings = sandbox.control("/settings");
  const auto flag = [&](std::string_view name, std::string_view setting) {
    return formatted("--{}={}", name, JsonView(settings)[setting].scalar());
  };
  const Json output =
      must(parse_json(output_of({"berth", "simulate", "-f", sandbox.file("cluster.json"), records, "-ojson", "--no-arc",
                                 formatted("--seed={}", seed), "--hourly-price=1", "--fixed-price=1",
                                 "--boot-time=" + format_duration(boot_time()), flag("poll-timeout", "poll-timeout"),
                                 flag("assignment-timeout", "assignment-timeout")})));
  const JsonView result(output);
  if (result["jobs"]["completed"].integer() != std::ssize(trace.jobs))
    throw std::runtime_error("the simulator lost jobs: " + to_text(result["jobs"].json()));
  const JsonView group = result["nodeGroups"].find("name", "burst");
  const JsonView two_pods = result["pools"].find("name", "build")["queueSeconds"];
  const Duration length = parse_time(result["to"].view()).value() - parse_time(result["from"].view()).value();
  return {result["queueSeconds"]["p50"].number(),
          result["queueSeconds"]["p95"].number(),
          two_pods["p50"].number(),
          two_pods["p95"].number(),
          result["nodeHours"].number(),
          group["nodeHours"].number(),
          group["peakNodes"].number(),
          std::chrono::duration<double>(length).count()};
}

/// From the first job's arrival to the last one's end, as in the simulator. A machine counts from its order.
Figures operated(Sandbox& sandbox, const forecast::Trace& trace) {
  const Duration shift = net::now() - trace.jobs.front().queued_at;
  const double start = seconds();
  Figures figures;
  for (auto next = trace.jobs.begin();;) {
    for (; next != trace.jobs.end() && next->queued_at + shift <= net::now(); ++next) {
      const std::string& label = trace.label_sets.at(next->route);
      sandbox.queue_jobs(label, 1, next->duration, JsonObject{{"container", label == "build"}});
    }
    const Json current = sandbox.control("/report");
    const JsonView report(current);
    const std::int64_t removed = report["machines"]["deleted"].integer();
    const auto machines = static_cast<double>(report["machines"]["created"].integer() - removed);
    const double step = seconds() - start - figures.seconds;
    figures.seconds += step;
    figures.burst_node_hours += machines * step / 3600;
    figures.peak_nodes = std::max(figures.peak_nodes, machines);

    if (report["jobs"]["failed"].integer() > 0 || figures.seconds > (wave_count() + 2) * wave_spacing() / 1.0s)
      throw std::runtime_error("the operator did not run every job: " + to_text(report["jobs"].json()));
    if (report["jobs"]["succeeded"].integer() == std::ssize(trace.jobs)) {
      say(formatted("The operator bought {} nodes and removed {}.", report["machines"]["created"].integer(), removed));
      if (removed == 0) throw std::runtime_error("no node was removed, so the trace does not cover that");
      read_queue_times(sandbox, trace, figures);
      figures.node_hours = figures.burst_node_hours + (figures.seconds / 3600);
      return figures;
    }
    pause(next == trace.jobs.end() ? 100ms : std::clamp<Duration>(next->queued_at + shift - net::now(), 0ms, 100ms));
  }
}

void compare() {
  const auto seed = static_cast<std::uint64_t>(number_from("BENCH_SEED", 1));
  const forecast::Trace trace = waves(seed);
  Sandbox sandbox({"pod-start-delay=1s", "long-poll-every=10", "long-poll-timeout=8.8s"});
  const auto berth = start_berth(sandbox, {"--history=" + sandbox.file("jobs.db")});
  set_up(sandbox);
  say(formatted("{} jobs in {} waves, seed {}, nodes that boot in {}; it takes {}.", trace.jobs.size(), wave_count(),
                seed, format_duration(boot_time()), format_duration(wave_count() * wave_spacing())));
  const Figures real = operated(sandbox, trace);
  std::vector<Figures> draws;
  for (int draw = 1; draw <= simulator_seeds; ++draw) draws.push_back(simulated(sandbox, trace, draw));
  const Figures& model = draws.front();

  Words apart;
  const auto row = [&](std::string_view name, double Figures::* figure, bool is_held) {
    const double difference = (model.*figure / real.*figure) - 1;
    const auto [least, most] = std::ranges::minmax(draws, {}, figure);
    say(formatted("{:<20}{:>10.4g}{:>11.4g}{:>+11.1f}%  {:.4g} to {:.4g}", name, real.*figure, model.*figure,
                  100 * difference, least.*figure, most.*figure));
    const bool agrees = std::abs(difference) <= tolerance;
    if (is_held && !agrees) apart.emplace_back(name);
  };
  say(formatted("{:<20}{:>10}{:>11}{:>12}  over {} seeds", "", "operator", "simulator", "difference", simulator_seeds));
  row("p50 queue time (s)", &Figures::p50, true);
  row("p95 queue time (s)", &Figures::p95, true);
  row("two pods, p50 (s)", &Figures::two_pod_p50, false);
  row("two pods, p95 (s)", &Figures::two_pod_p95, false);
  row("node-hours", &Figures::node_hours, true);
  row("burst node-hours", &Figures::burst_node_hours, true);
  row("peak burst nodes", &Figures::peak_nodes, false);
  row("length (s)", &Figures::seconds, false);
  if (!apart.empty())
    throw std::runtime_error(formatted("more than {}% apart: {}", 100 * tolerance, join(apart, ", ")));
}

}  // namespace
}  // namespace berth::bench

int main() {
  return berth::bench::run_benchmark("The simulator against the real operator", berth::bench::compare);
}
