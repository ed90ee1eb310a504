// The resident memory of the real `berth run` over 20,000 jobs. docs/reliability.md has the method.
#include <algorithm>
#include <span>

#include <sys/prctl.h>

#include "base/text.hpp"
#include "bench/support/sandbox.hpp"

namespace berth::bench {
namespace {

constexpr int wave_jobs = 250;
constexpr int waves = 80;
/// The smallest block that malloc hands out, so that losing one for each job misses the target.
constexpr double most_bytes_per_job = 32;
constexpr double mebibyte = 1024 * 1024;

struct Sample {
  double jobs = 0;
  Usage usage;
};

/// By least squares, and without program files, whose pages the kernel drops and reloads as it likes.
double bytes_per_job(std::span<const Sample> samples) {
  double mean_jobs = 0;
  for (const Sample& sample : samples) mean_jobs += sample.jobs / static_cast<double>(samples.size());
  double covariance = 0;
  double variance = 0;
  for (const Sample& sample : samples) {
    covariance += (sample.jobs - mean_jobs) * sample.usage.anonymous_mib * mebibyte;
    variance += (sample.jobs - mean_jobs) * (sample.jobs - mean_jobs);
  }
  return covariance / variance;
}

void measure() {
  Sandbox sandbox({"assignment-timeout=30m"});
  sandbox.add_nodes(JsonArray(1, yaml("{name: a, cpu: 64, memory: 256Gi}")));
  // Huge pages would move the figure in steps of 2 MiB, whenever the kernel gets round to it.
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  const auto berth = start_berth(sandbox);
  apply_pool(sandbox, "linux", yaml("{maxRunners: 25, reserve: {spare: 5}}"));

  say("    jobs  resident MiB  anonymous MiB");
  std::vector<Sample> samples;
  for (int wave = 1; wave <= std::max(scaled(waves), 4); ++wave) {
    const int jobs = wave * wave_jobs;
    sandbox.queue_jobs("linux", wave_jobs, 10ms);
    const bool ended = wait_until([&] { return !berth->running() || sandbox.jobs("succeeded") == jobs; }, 30min, 250ms);
    if (!ended) throw std::runtime_error(formatted("only {} of {} jobs succeeded", sandbox.jobs("succeeded"), jobs));
    const Usage usage = berth->usage();
    samples.push_back({static_cast<double>(jobs), usage});
    say(formatted("{:>8} {:>13.2f} {:>14.3f}", jobs, usage.resident_mib, usage.anonymous_mib));
  }
  // At first the allocator's free lists and the dashboard's history are still filling up.
  const auto settled = std::span(samples).subspan(samples.size() / 4);
  const double slope = bytes_per_job(settled);
  say(formatted("\nfrom job {:.0f} on, anonymous memory grows by {:.1f} bytes a job", settled.front().jobs, slope));
  say(formatted("{}: less than {} bytes a job", slope < most_bytes_per_job ? "met" : "MISSED", most_bytes_per_job));
}

}  // namespace
}  // namespace berth::bench

int main() {
  return berth::bench::run_benchmark("Memory over many jobs", berth::bench::measure);
}
