#include "simulate/relay.hpp"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace berth::simulate {
namespace {

/// So lead-ins add a fifth to the work at most.
constexpr std::size_t lead_ins_in_leg = 5;
/// Chance alone puts two replays some way apart, the more so for a single group.
struct Tolerance {
  double share = 0;
  int slack = 0;

  [[nodiscard]] bool allows(int apart, int whole) const { return apart <= slack + (share * whole); }
  bool operator()(int one, int other) const { return allows(std::abs(one - other), std::max(one, other)); }
};
constexpr Tolerance for_all_nodes{0.05, 2};
constexpr Tolerance for_a_group{0.2, 3};
constexpr Tolerance for_a_backlog{0.1, 2};

std::size_t jobs_of_busiest_day(const std::vector<Job>& jobs) {
  std::size_t most = 0;
  for (std::size_t first = 0, last = 0; last < jobs.size(); ++last) {
    while (jobs[last].queued_at - jobs[first].queued_at > 24h) ++first;
    most = std::max(most, last - first + 1);
  }
  return most;
}

/// Earlier jobs that would still be running at `seam` come with the first of the range.
Workload part_of(const Workload& whole, JobRange range, Time seam) {
  const std::size_t first = range.first;
  Workload rest{.routes = whole.routes};
  const std::span jobs(whole.jobs);
  for (const Job& job : jobs.first(first)) {
    const Time end = job.queued_at + job.duration;
    if (end > seam) rest.jobs.push_back({jobs[first].queued_at, end - jobs[first].queued_at, job.route});
  }
  rest.jobs.append_range(jobs.subspan(first, range.size()));
  return rest;
}

}  // namespace

Course course_of(const Workload& workload, std::size_t least_jobs) {
  const std::size_t jobs = workload.jobs.size();
  Course course{.lead_in = jobs_of_busiest_day(workload.jobs)};
  // Machines mostly have a power of two of cores.
  const std::size_t legs =
      std::bit_floor(std::max<std::size_t>(1, jobs / std::max(least_jobs, course.lead_in * lead_ins_in_leg)));
  // The first needs no lead-in, so it takes as many more of its own.
  const auto end_of = [&](std::size_t leg) { return course.lead_in + ((jobs - course.lead_in) * (leg + 1) / legs); };
  for (std::size_t leg = 0; leg < legs; ++leg) course.legs.push_back({leg == 0 ? 0 : end_of(leg - 1), end_of(leg)});
  return course;
}

bool are_alike(const Snapshot& one, const Snapshot& other) {
  int nodes = 0;
  int apart = 0;
  for (std::size_t group = 0; group < one.nodes.size(); ++group) {
    nodes += std::max(one.nodes[group], other.nodes[group]);
    apart += std::abs(one.nodes[group] - other.nodes[group]);
  }
  return for_all_nodes.allows(apart, nodes) && std::ranges::equal(one.nodes, other.nodes, for_a_group) &&
         std::ranges::equal(one.backlogs, other.backlogs, for_a_backlog);
}

Relay::Relay(const Scenario* scenario, const Workload* workload, const Course& course)
    : scenario_(scenario), workload_(workload), lead_in_(course.lead_in) {
  for (const JobRange& jobs : course.legs) legs_.push_back({jobs});
}

std::vector<std::size_t> Relay::next_legs() {
  std::vector<Leg> mended;
  std::optional<Snapshot> last_end;
  for (Leg& leg : legs_) {
    const bool is_torn = last_end && leg.reading && !are_alike(*last_end, leg.reading->at_start);
    last_end = leg.reading.transform([](const Reading& reading) { return reading.at_end; });
    if (is_torn) {
      mended.back() = {{mended.back().jobs.first, leg.jobs.end}};
    } else {
      mended.push_back(std::move(leg));
    }
  }
  legs_ = std::move(mended);
  std::vector<std::size_t> due;
  for (std::size_t leg = 0; leg < legs_.size(); ++leg) {
    if (!legs_[leg].reading) due.push_back(leg);
  }
  return due;
}

void Relay::run(std::size_t leg, ReplayOptions options) {
  const JobRange jobs = legs_[leg].jobs;
  const std::size_t all = workload_->jobs.size();
  const std::size_t lead_in = std::min(jobs.first, lead_in_);
  if (options.on_progress && jobs.size() < all) {
    options.on_progress = [tell = options.on_progress, all, own = lead_in + jobs.size()](std::int64_t ended) {
      tell(static_cast<std::int64_t>(static_cast<std::size_t>(ended) * all / own));
    };
  }
  if (jobs.first == 0) {
    legs_[leg].reading = measure(*scenario_, *workload_, jobs, options);
    return;
  }
  // Its own jobs have all begun or been cancelled within two days of the last.
  const JobRange range{jobs.first - lead_in, std::min(all, jobs.end + (2 * lead_in_))};
  const Workload rest = part_of(*workload_, range, workload_->jobs[jobs.first].queued_at);
  const std::size_t left_out = range.end - rest.jobs.size();
  legs_[leg].reading = measure(*scenario_, rest, {jobs.first - left_out, jobs.end - left_out}, options);
}

Replay Relay::result() && {
  std::vector<Reading> readings;
  readings.reserve(legs_.size());
  for (Leg& leg : legs_) readings.push_back(std::move(leg.reading).value());
  return sum_up(*scenario_, readings);
}

}  // namespace berth::simulate
