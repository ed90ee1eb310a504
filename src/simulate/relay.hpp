#pragma once

// A long workload is replayed in legs, which can run at once. Each first replays a lead-in that it does not measure. If
// that does not bring it to where the leg before it ended, the two are replayed again as one.

#include <optional>
#include <vector>

#include "simulate/reading.hpp"

namespace berth::simulate {

/// How a workload is cut. It depends on the jobs alone, so that any number of threads gives the same result.
struct Course {
  std::vector<JobRange> legs;
  /// In jobs: as many as the busiest day has, so it lasts a day or more, and after a weekend reaches back into Friday.
  std::size_t lead_in = 0;
};

/// Fewer take so little time that they are not worth a seam.
inline constexpr std::size_t least_jobs_in_leg = 100'000;

Course course_of(const Workload& workload, std::size_t least_jobs = least_jobs_in_leg);

/// Whether the time after one would go much as that after the other.
bool are_alike(const Snapshot& one, const Snapshot& other);

class Relay {
 public:
  /// It borrows the scenario and the workload.
  Relay(const Scenario* scenario, const Workload* workload, const Course& course);

  /// The legs that have to be run now, in any order or at once. None: the result is there.
  std::vector<std::size_t> next_legs();
  /// Progress is told as if the leg were the whole workload.
  void run(std::size_t leg, ReplayOptions options);
  [[nodiscard]] std::size_t legs() const { return legs_.size(); }
  Replay result() &&;

 private:
  struct Leg {
    JobRange jobs;
    std::optional<Reading> reading;
  };

  const Scenario* scenario_;
  const Workload* workload_;
  std::size_t lead_in_;
  std::vector<Leg> legs_;
};

}  // namespace berth::simulate
