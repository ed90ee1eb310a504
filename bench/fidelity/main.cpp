// One trace through the real operator on the sandbox, and its records through `berth simulate`.
#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "bench/support/sandbox.hpp"
#include "forecast/generator.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"

namespace berth::bench {
namespace {

constexpr double tolerance = 0.15;
constexpr int spare = 2;
constexpr std::int64_t wave_count = 3;

constexpr std::string_view pool_text = R"(
template: {{spec: {{containers: [{{name: runner, resources: {{requests: {{cpu: 1, memory: 2Gi}}}}}}]}}}}
reserve: {{spare: {}, shrinkDelay: 5s}}
sizing: {{measured: {{}}}}
placement: {{burst: {{nodeLabelKey: burst, maxRunners: 32}}}}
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

/// Generated days of 80 jobs. Each is pressed into 45 s, with a lull after it in which nodes go.
forecast::Trace waves(std::uint64_t seed) {
  forecast::Trace trace = must(forecast::generate_trace({{"linux", 80 * wave_count, 10s}}, wave_count, seed));
  const Time start = std::chrono::floor<std::chrono::days>(trace.jobs.front().queued_at);
  for (simulate::Job& job : trace.jobs) {
    const Duration since = job.queued_at - start;
    job.queued_at = start + since / 24h * 150s + since % 24h / (24h / 45s);
    job.duration = std::min<Duration>(job.duration, 20s);
  }
  return trace;
}

struct Figures {
  double p50 = 0;
  double p95 = 0;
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
  await("the spare slots", [&] {
    const Json report = sandbox.control("/report");
    return JsonView(report)["scaleSets"]["linux"]["advertised"].integer() == spare;
  });
  must(net::write_file(sandbox.file("cluster.json"),
                       output_of({"kubectl", "--kubeconfig", sandbox.file("kubeconfig"), "--cache-dir",
                                  sandbox.file("kubectl-cache"), "get", "nodes,runnerpools,nodegroups", "-ojson"})));
}

/// The simulator takes the cluster as it was at the start, and the pods' timings from the records.
Figures simulated(Sandbox& sandbox, const forecast::Trace& trace) {
  const std::string records = "--history=" + sandbox.file("jobs.db");
  await("the last records", [&] {
    const Json stored =
        must(parse_json(output_of({"berth", "jobs", records, "--outcome=succeeded", "--limit=1000", "-ojson"})));
    return JsonView(stored)["items"].array().size() == trace.jobs.size();
  });
  const Json settings = sandbox.control("/settings");
  const auto flag = [&](std::string_view name, std::string_view setting) {
    return formatted("--{}={}", name, JsonView(settings)[setting].scalar());
  };
  const Json output = must(
      parse_json(output_of({"berth", "simulate", "-f", sandbox.file("cluster.json"), records, "-ojson", "--no-arc",
                            "--hourly-price=1", "--fixed-price=1", "--boot-time=" + format_duration(boot_time()),
                            flag("poll-timeout", "poll-timeout"), flag("assignment-timeout", "assignment-timeout")})));
  const JsonView result(output);
  if (result["jobs"]["completed"].integer() != std::ssize(trace.jobs))
    throw std::runtime_error("the simulator lost jobs: " + to_text(result["jobs"].json()));
  const JsonView group = result["nodeGroups"].find("name", "burst");
  const Duration length = parse_time(result["to"].view()).value() - parse_time(result["from"].view()).value();
  return {result["queueSeconds"]["p50"].number(),
          result["queueSeconds"]["p95"].number(),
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
    for (; next != trace.jobs.end() && next->queued_at + shift <= net::now(); ++next)
      sandbox.queue_jobs("linux", 1, next->duration);
    const Json current = sandbox.control("/report");
    const JsonView report(current);
    const std::int64_t removed = report["machines"]["deleted"].integer();
    const auto machines = static_cast<double>(report["machines"]["created"].integer() - removed);
    const double step = seconds() - start - figures.seconds;
    figures.seconds += step;
    figures.burst_node_hours += machines * step / 3600;
    figures.peak_nodes = std::max(figures.peak_nodes, machines);

    if (report["jobs"]["failed"].integer() > 0 || figures.seconds > 600)
      throw std::runtime_error("the operator did not run every job: " + to_text(report["jobs"].json()));
    if (report["jobs"]["succeeded"].integer() == std::ssize(trace.jobs)) {
      say(formatted("The operator bought {} nodes and removed {}.", report["machines"]["created"].integer(), removed));
      if (removed == 0) throw std::runtime_error("no node was removed, so the trace does not cover that");
      figures.p50 = report["scaleSets"]["linux"]["queueTimeP50Ms"].number() / 1000;
      figures.p95 = report["scaleSets"]["linux"]["queueTimeP95Ms"].number() / 1000;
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
  say(formatted("{} jobs in {} waves, seed {}, nodes that boot in {}; it takes about seven minutes.", trace.jobs.size(),
                wave_count, seed, format_duration(boot_time())));
  const Figures real = operated(sandbox, trace);
  const Figures model = simulated(sandbox, trace);

  Words apart;
  const auto row = [&](std::string_view name, double Figures::* figure, bool is_held) {
    const double difference = (model.*figure / real.*figure) - 1;
    say(formatted("{:<20}{:>10.4g}{:>11.4g}{:>+11.1f}%", name, real.*figure, model.*figure, 100 * difference));
    const bool agrees = std::abs(difference) <= tolerance;
    if (is_held && !agrees) apart.emplace_back(name);
  };
  say(formatted("{:<20}{:>10}{:>11}{:>12}", "", "operator", "simulator", "difference"));
  row("p50 queue time (s)", &Figures::p50, true);
  row("p95 queue time (s)", &Figures::p95, true);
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
