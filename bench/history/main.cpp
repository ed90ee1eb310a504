// A store of many records: how long it takes to find a job and to sum a month, and how much memory that takes.

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <iostream>

#include "base/scramble.hpp"
#include "base/text.hpp"
#include "history/store/store.hpp"
#include "net/files.hpp"

namespace berth::history {
namespace {

using Clock = std::chrono::steady_clock;
using std::chrono::days;

constexpr days span{90};
constexpr int pools = 56;
constexpr Time start = std::chrono::sys_days(std::chrono::year(2026) / 1 / 1);

/// 200 repositories of 10 workflows. A run has 20 jobs, on two pools and three kinds of node.
Record job(std::int64_t number, std::int64_t all) {
  const std::int64_t run = number / 20;
  const std::uint64_t draw = scramble(run) % 2000;
  const std::string repository = formatted("acme/repository-{}", draw / 10);
  const std::string pool = formatted("pool-{}", (draw + (number % 2)) % pools);
  const std::string runner = formatted("{}-runner-{:x}", pool, scramble(number) >> 20U);
  const Time queued_at = start + (Duration(span) / all * number);
  const model::Resources requests{{"cpu", 4000}, {"memory", 16'000LL << 30U}};
  return {.pool = "lab/ci/" + pool,
          .job = formatted("{:016x}-{:019x}", scramble(number), scramble(~number)),
          .server = "https://github.example",
          .repository = repository,
          .workflow_ref = formatted("{}/.github/workflows/workflow-{}.yml@refs/heads/main", repository, draw % 10),
          .name = formatted("test ({}, linux)", number % 20),
          .event = "push",
          .run = 17'000'000'000 + run,
          .labels = {pool},
          .runner = runner,
          .queued_at = queued_at,
          .assigned_at = queued_at + 1s,
          .bound_at = queued_at + 2s,
          .running_at = queued_at + 4s,
          .started_at = queued_at + 9s,
          .ended_at = queued_at + 10min,
          .waits = {{"AwaitingGitHub", "room was on offer, and GitHub had not handed the job over", 1s}},
          .pods = {{"runner",
                    runner,
                    formatted("node-{}", number % 2000),
                    {formatted("node.kubernetes.io/instance-type=kind-{}", number % 3), requests, 0.25},
                    {{"runner", requests}}}},
          .outcome = Outcome::succeeded,
          .is_confirmed = true};
}

double peak_mebibytes() {
  const std::string status = net::read_file("/proc/self/status").value();
  return std::stod(status.substr(status.find("VmHWM:") + 6)) / 1024;
}

/// Each time on a new connection, as a command has. False if the slowest misses the target.
bool measure(const std::string& location, std::string_view what, double target,
             const std::function<bool(Store&, int)>& ask) {
  std::vector<double> times;
  for (int round = 0; round < 9; ++round) {
    const auto began = Clock::now();
    Store store(location, std::nullopt);
    if (!ask(store, round)) throw std::runtime_error(formatted("{}: the answer is wrong", what));
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - began).count());
  }
  std::ranges::sort(times);
  std::cout << formatted("{:44} median {:7.1f} ms, slowest {:7.1f} ms; target {} ms\n", what, times[4], times.back(),
                         target);
  return times.back() <= target;
}

void fill(Store& store, std::int64_t all) {
  const auto began = Clock::now();
  for (std::int64_t next = 0; next < all;) {
    Batch batch{"bench", next + 1};
    while (next < all && batch.records.size() < 200) batch.records.push_back(job(next++, all));
    if (const auto stored = store.put(batch, start + span); !stored) throw std::runtime_error(stored.error());
  }
  std::cout << formatted("{} records, {:.0f} written a second\n", all,
                         static_cast<double>(all) / std::chrono::duration<double>(Clock::now() - began).count());
}

bool run() {
  const char* size = std::getenv("BENCH_RECORDS");
  const std::int64_t all = parse_integer(size != nullptr ? size : "").value_or(10'000'000);
  const auto folder = std::filesystem::temp_directory_path() /
                      formatted("berth-bench-history.{}", Clock::now().time_since_epoch().count());
  std::filesystem::create_directory(folder);
  const char* url = std::getenv("BENCH_POSTGRES");
  const std::string location = url != nullptr ? url : (folder / "history.db").string();
  const double before = peak_mebibytes();
  Store writer(location, Retention{days(365), all});
  fill(writer, all);
  if (url == nullptr) std::cout << formatted("{} bytes a record\n", std::filesystem::file_size(location) / all);

  const auto sample = [&](int round) { return job((all / 9 * round) + 7, all); };
  const auto has = [](const Result<Page>& page, std::size_t count) { return page && page->records.size() == count; };
  const Time end = start + span;
  bool is_met = measure(location, "A run", 100,
                        [&](Store& store, int round) { return has(store.find({.run = sample(round).run}), 20); });
  is_met &= measure(location, "A runner, for a reader of one pool", 100, [&](Store& store, int round) {
    return has(store.find({.allowed = {{sample(round).pool}}, .runner = sample(round).runner}), 1);
  });
  is_met &= measure(location, "A repository's latest 100", 100, [&](Store& store, int round) {
    return has(store.find({.repository = sample(round).repository}), 100);
  });
  is_met &= measure(location, "A name that no job of the last day has", 100,
                    [&](Store& store, int) { return has(store.find({.since = end - 24h, .text = "no such"}), 0); });
  is_met &= measure(location, "30 days' usage by repository and workflow", 2000, [&](Store& store, int round) {
    const auto usage =
        store.usage({.since = end - days(30) - (round * 1h), .by = {"repository", "workflow"}}, end - (round * 1h));
    return usage && !usage->charges.empty();
  });
  const double growth = peak_mebibytes() - before;
  std::cout << formatted("Peak memory grew by {:.1f} MiB; target 20\n", growth);
  std::filesystem::remove_all(folder);
  return is_met && growth <= 20;
}

}  // namespace
}  // namespace berth::history

int main() {
  try {
    return berth::history::run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
