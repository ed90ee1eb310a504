#pragma once

#include <vector>

#include <boost/unordered/unordered_flat_map.hpp>
#include <boost/unordered/unordered_flat_set.hpp>

#include "simulate/replay.hpp"
#include "simulate/world.hpp"

namespace berth::simulate {

/// Measures a world from the first job's arrival on.
class Meter : public Watcher {
 public:
  Meter(World* world, const Workload* workload);

  void pod_changed(const Pod& pod, Change change) override;
  /// Ends the measurement.
  Replay read();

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
  };

  /// Nothing counts before the first job.
  [[nodiscard]] Time now() const { return std::max(world_->now(), from_); }
  void note_unused(const Pod& pod, double sign);
  void note_work(JobId job);
  void note_lull();
  void note_end(JobId job, std::size_t pool, GitHub::Ending ending);
  void take_sample();
  void share_out(std::size_t supply, double node_hours, double price, Replay& result);
  std::vector<Sample> samples();
  void close_sample();

  World* world_;
  const Workload* workload_;
  Time from_;
  std::size_t arrived_ = 0;
  /// Nodes and room, up to the last moment at which all jobs had come and none was running.
  Replay spent_;
  std::vector<PoolLevels> pools_;
  std::vector<Level> machines_;
  std::vector<int> peaks_;
  /// Of the jobs that have been stranded or have begun, until they end.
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
