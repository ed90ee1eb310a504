#pragma once

#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "simulate/reading.hpp"
#include "simulate/world.hpp"

namespace berth::simulate {

/// Measures a world from the arrival of the first of its own jobs, until that of the next job after them if there is
/// one.
class Meter : public Watcher {
 public:
  Meter(World* world, const Workload* workload, JobRange own);

  void pod_changed(const Pod& pod, Change change) override;
  [[nodiscard]] bool has_seen_all() const;
  /// Ends the measurement.
  Reading read();

 private:
  /// A quantity that changes in steps, and its integral over time.
  struct Level {
    double value = 0;
    double hours = 0;
    Time at;
    /// The most that it has been for any length of time since the last sample.
    double peak = 0;

    void add(double change, Time now);
  };
  struct PoolLevels {
    Level unused_cpus;
    /// By supply, the nodes' worth that its pods take.
    boost::unordered_flat_map<std::size_t, Level> shares;
    Tally tally;
    std::vector<Duration> waits;
  };
  struct JobMarks {
    bool stranded = false;
    /// Unset until its steps begin.
    std::optional<Duration> wait;
    std::size_t pool = 0;
  };

  /// Nothing counts before the first job.
  [[nodiscard]] Time now() const { return std::max(world_->now(), from_); }
  [[nodiscard]] bool has_sequel() const { return own_.end < workload_->jobs.size(); }
  [[nodiscard]] Snapshot snapshot() const;
  void note_unused(const Pod& pod, double sign);
  void note_work(JobId job, std::size_t pool);
  void note_lull();
  void note_end(JobId job, std::size_t pool, GitHub::Ending ending);
  void take_sample();
  void count(const JobMarks& marks, std::size_t pool, GitHub::Ending ending);
  void note_spending();
  std::vector<Sample> samples();
  void close_sample();

  World* world_;
  const Workload* workload_;
  JobRange own_;
  Time from_;
  /// Those of its own that have neither begun their steps nor ended.
  std::size_t unsettled_;
  std::size_t arrived_ = 0;
  /// Nodes and room, up to its sequel or else the last moment at which all jobs had come and none was running.
  Reading reading_;
  std::vector<PoolLevels> pools_;
  std::vector<Level> machines_;
  std::vector<int> peaks_;
  /// Of the jobs that have come, until they end.
  boost::unordered_flat_map<JobId, JobMarks> jobs_;
  boost::unordered_flat_set<PodId> unused_;

  Level waiting_;
  Level running_;
  Level unused_cpus_;
  Level nodes_;
  Duration sample_spacing_ = 1s;
  /// One from each multiple of the spacing. The last is still open.
  std::vector<Sample> samples_;
};

}  // namespace berth::simulate
