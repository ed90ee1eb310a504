// How long `berth simulate` takes for the fleet in bench/data, from reading the trace to the result.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <map>

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.hpp"
#include "bench/support/fleet_data.hpp"
#include "bench/support/harness.hpp"
#include "forecast/generator.hpp"
#include "net/files.hpp"

namespace berth::bench {
namespace {

namespace fs = std::filesystem;

/// The source's estimate.
constexpr Duration mean_duration = 52min;
constexpr std::string_view runner_fleet = "c7i-runner";
constexpr std::string_view runner_machine = "m7g.8xlarge";
constexpr double most_seconds = 60;
constexpr double most_mib = 1024;

constexpr std::string_view pool_text = R"(---
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {{name: {0}}}
spec:
  github: {{url: "https://github.example/pytorch", secretName: github}}
  containerMode: kubernetes-novolume
  demand: {{webhook: {{secretName: webhook}}}}
  template:
    spec:
      nodeSelector: {{fleet: {1}}}
      containers: [{{name: runner, resources: {{requests: {{cpu: 750m, memory: 1Gi}}}}}}]
  workflowTemplate:
    spec:
      nodeSelector: {{fleet: {2}}}
      containers: [{{name: job, resources: {{limits: {{cpu: {3}, memory: {4}Gi{5}}}}}}}]
)";

constexpr std::string_view group_text = R"(---
apiVersion: berth.dev/v1alpha1
kind: NodeGroup
metadata: {{name: {0}, annotations: {{berth.dev/boot-time: 2m, berth.dev/hourly-price: "1"}}}}
spec:
  scaleTargetRef: {{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, namespace: ci, name: {0}}}
  maxSize: 5000
  node:
    labels: {{fleet: {0}, kubernetes.io/arch: {1}}}
    allocatable: {{cpu: {2}m, memory: {3}Mi, pods: {4}{5}}}
  scaleDown: {{emptyFor: {6}}}
)";

std::string gpus(int count) {
  return count == 0 ? "" : formatted(", nvidia.com/gpu: {}", count);
}

/// A NodeGroup has one type of machine, so each fleet gets the largest that its pools name.
std::string fleet_objects(const std::vector<FleetPool>& pools) {
  const std::vector<MachineType> types = read_machine_types();
  const auto for_runners = std::ranges::find(types, runner_machine, &MachineType::name);
  if (for_runners == types.end()) throw std::runtime_error(formatted("bench/data has no {}", runner_machine));
  std::map<std::string, MachineType> fleets{{std::string(runner_fleet), *for_runners}};
  std::string text;
  for (const FleetPool& pool : pools) {
    text += formatted(pool_text, pool.name, runner_fleet, pool.node_fleet, pool.cpu, pool.memory_gib, gpus(pool.gpus));
    MachineType& machine = fleets[pool.node_fleet];
    if (pool.machine.cpu_millis > machine.cpu_millis) machine = pool.machine;
  }
  for (const auto& [name, machine] : fleets)
    text += formatted(group_text, name, machine.arch, machine.cpu_millis, machine.memory_mib, machine.pods,
                      gpus(machine.gpus), machine.gpus > 0 ? "10m" : "5m");
  return text;
}

void write_files(const fs::path& folder, int days) {
  std::vector<FleetPool> pools = read_fleet_pools();
  std::erase_if(pools, [](const FleetPool& pool) { return pool.jobs_in_30_days == 0; });
  std::vector<forecast::Demand> demands;
  demands.reserve(pools.size());
  for (const FleetPool& pool : pools)
    demands.push_back({pool.name, std::int64_t{pool.jobs_in_30_days} * days / 30, mean_duration});
  fs::create_directories(folder);
  must(net::write_file(folder / "fleet.yaml", fleet_objects(pools)));
  std::ofstream file(folder / "trace.csv");
  write_trace(must(generate_trace(demands, days, 1)), [&](std::string_view text) { file << text; });
  if (!file.flush()) throw std::runtime_error("cannot write the trace in " + folder.string());
}

struct Measurement {
  double seconds = 0;
  double cpu_seconds = 0;
  double peak_mib = 0;
  Json result;
};

Measurement simulate(const fs::path& folder, bool with_arc) {
  Words words{"berth", "simulate", "-f", folder / "fleet.yaml", "--trace", folder / "trace.csv", "-ojson"};
  if (!with_arc) words.emplace_back("--no-arc");
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  const fs::path output = folder / "result.json";

  const double start = seconds();
  const pid_t child = ::fork();
  if (child == 0) {
    ::dup2(::open(output.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600), STDOUT_FILENO);
    ::execvp(arguments[0], arguments.data());
    ::_exit(127);
  }
  int status = 0;
  rusage usage{};
  if (child < 0 || ::wait4(child, &status, 0, &usage) != child || status != 0)
    throw std::runtime_error("berth simulate failed");
  const auto in_seconds = [](timeval time) {
    return static_cast<double>(time.tv_sec) + (static_cast<double>(time.tv_usec) / 1e6);
  };
  return {seconds() - start, in_seconds(usage.ru_utime) + in_seconds(usage.ru_stime),
          static_cast<double>(usage.ru_maxrss) / 1024, must(parse_json(must(net::read_file(output))))};
}

void measure(const fs::path& folder, int days, bool with_arc) {
  const Measurement taken = simulate(folder, with_arc);
  const JsonView result(taken.result);
  const std::int64_t jobs = result["jobs"]["total"].integer();
  const bool is_within = taken.seconds <= most_seconds && taken.peak_mib <= most_mib;
  say(formatted("{:>4}  {:>8}  {:<13}  {:>7.1f}  {:>11.1f}  {:>8.1f}  {:>8.0f}  {:>8.1f}  {:>10.0f}{}", days, jobs,
                with_arc ? "Berth and ARC" : "Berth", taken.seconds, taken.cpu_seconds,
                taken.cpu_seconds * 1e6 / static_cast<double>(jobs), taken.peak_mib,
                result["queueSeconds"]["p95"].number(), result["nodeHours"].number(),
                days != 30
                    ? ""
                    : formatted("  {} {} s and {} MiB", is_within ? "within" : "NOT within", most_seconds, most_mib)));
  if (result["jobs"]["completed"].integer() != jobs)
    throw std::runtime_error(formatted("not every job completed: {}", to_text(result["jobs"].json())));
}

void run(const Words& arguments) {
  std::vector<int> lengths;
  std::string kept;
  for (std::size_t index = 0; index < arguments.size(); index += 2) {
    const std::string value = index + 1 < arguments.size() ? arguments[index + 1] : "";
    const std::int64_t days = parse_integer(value).value_or(0);
    if (arguments[index] == "--days" && days >= 1 && days <= 365) {
      lengths.push_back(static_cast<int>(days));
    } else if (arguments[index] == "--write" && !value.empty()) {
      kept = value;
    } else {
      throw std::runtime_error("usage: bench-simulate [--days 1..365]... [--write FOLDER]");
    }
  }
  if (lengths.empty()) lengths = {scaled(7), scaled(14), scaled(30)};
  if (!kept.empty()) {
    write_files(kept, lengths.back());
    say(formatted("berth simulate -f {0}/fleet.yaml --trace {0}/trace.csv", kept));
    return;
  }

  const fs::path folder = fs::temp_directory_path() / formatted("berth-bench-simulate.{}", ::getpid());
  say("days      jobs  policies       seconds  CPU seconds  µs a job  peak MiB   p95 (s)  node-hours");
  for (const int days : lengths) {
    // In a process of its own, since a child's peak memory starts from its parent's.
    run_program({fs::read_symlink("/proc/self/exe"), "--days", std::to_string(days), "--write", folder});
    measure(folder, days, false);
  }
  measure(folder, lengths.back(), true);
  fs::remove_all(folder);
}

}  // namespace
}  // namespace berth::bench

int main(int argc, char** argv) {
  return berth::bench::run_benchmark("berth simulate on all cores: generated jobs for the fleet, two pods each",
                                     [&] { berth::bench::run({argv + 1, argv + argc}); });
}
