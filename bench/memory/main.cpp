// The resident memory of the real `berth run` over 20,000 jobs. docs/reliability.md has the method.
#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <span>

#include <sys/prctl.h>

#include "base/text.hpp"
#include "bench/support/sandbox.hpp"
#include "net/files.hpp"

namespace berth::bench {
namespace {

constexpr int wave_jobs = 250;
constexpr int waves = 80;
/// The smallest block that malloc hands out, so that losing one for each job misses the target.
constexpr double most_bytes_per_job = 32;
constexpr double mebibyte = 1024 * 1024;

struct Sample {
  double jobs = 0;
  /// Resident, less program files, whose pages the kernel drops and reloads as it likes.
  double anonymous_bytes = 0;
  double heap_bytes = 0;
};

/// The slope by least squares, and its standard error.
void report_growth(std::string_view what, std::span<const Sample> samples, double Sample::* bytes) {
  const auto count = static_cast<double>(samples.size());
  Sample mean;
  for (const Sample& sample : samples) {
    mean.jobs += sample.jobs / count;
    mean.*bytes += sample.*bytes / count;
  }
  double of_jobs = 0;
  double of_both = 0;
  double of_bytes = 0;
  for (const Sample& sample : samples) {
    of_jobs += std::pow(sample.jobs - mean.jobs, 2);
    of_both += (sample.jobs - mean.jobs) * (sample.*bytes - mean.*bytes);
    of_bytes += std::pow(sample.*bytes - mean.*bytes, 2);
  }
  const double slope = of_both / of_jobs;
  const double error = std::sqrt(std::max(0.0, of_bytes - slope * of_both) / (count - 2) / of_jobs);
  say(formatted("{}: {} grows by less than {} bytes a job ({:.1f} ± {:.1f}, from job {:.0f} on)",
                slope + 2 * error < most_bytes_per_job ? "met" : "MISSED", what, most_bytes_per_job, slope, error,
                samples.front().jobs));
}

std::unique_ptr<Process> start_probed_berth(Sandbox& sandbox) {
  // Huge pages would move resident memory in steps of 2 MiB, whenever the kernel gets round to it.
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  ::setenv("HEAP_PROBE_FILE", sandbox.file("heap").c_str(), 1);
  ::setenv("LD_PRELOAD", HEAP_PROBE, 1);
  auto berth = start_berth(sandbox);
  ::unsetenv("LD_PRELOAD");
  return berth;
}

/// The least of several readings, since a request under way holds buffers.
double heap_at_rest(const Sandbox& sandbox) {
  double least = std::numeric_limits<double>::max();
  for (int reading = 0; reading < 10; ++reading) {
    pause(100ms);
    least = std::min(least, std::stod(must(net::read_file(sandbox.file("heap")))));
  }
  return least;
}

void measure() {
  Sandbox sandbox({"assignment-timeout=30m"});
  sandbox.add_nodes(JsonArray(1, yaml("{name: a, cpu: 64, memory: 256Gi}")));
  const auto berth = start_probed_berth(sandbox);
  apply_pool(sandbox, "linux", yaml("{maxRunners: 25, reserve: {spare: 5}}"));

  say("    jobs  resident MiB  anonymous MiB  live heap KiB");
  std::vector<Sample> samples;
  for (int wave = 1; wave <= std::max(scaled(waves), 4); ++wave) {
    const int jobs = wave * wave_jobs;
    sandbox.queue_jobs("linux", wave_jobs, 10ms);
    const bool ended = wait_until([&] { return !berth->running() || sandbox.jobs("succeeded") == jobs; }, 30min, 250ms);
    if (!ended) throw std::runtime_error(formatted("only {} of {} jobs succeeded", sandbox.jobs("succeeded"), jobs));
    const double heap = heap_at_rest(sandbox);
    const Usage usage = berth->usage();
    samples.push_back({static_cast<double>(jobs), usage.anonymous_mib * mebibyte, heap});
    say(formatted("{:>8} {:>13.2f} {:>14.3f} {:>14.1f}", jobs, usage.resident_mib, usage.anonymous_mib, heap / 1024));
  }
  // At first the allocator's free lists and the dashboard's history are still filling up.
  const auto settled = std::span(samples).subspan(samples.size() / 4);
  report_growth("anonymous memory", settled, &Sample::anonymous_bytes);
  report_growth("the live heap", settled, &Sample::heap_bytes);
}

}  // namespace
}  // namespace berth::bench

int main() {
  return berth::bench::run_benchmark("Memory over many jobs", berth::bench::measure);
}
