#pragma once

#include <set>
#include <vector>

#include "simulate/molds.hpp"
#include "simulate/world.hpp"

namespace berth::simulate {

/// A model of ARC's policy. Each pool offers its maximum whatever the room, and keeps a runner pod for each job that it
/// has been given, plus `minRunners`. It has none of ARC's rate limits or delays.
class FixedMaximum : public Watcher {
 public:
  explicit FixedMaximum(World* world);

  void pod_changed(const Pod& pod, Change change) override;

 private:
  struct Pool {
    Molds molds;
    int maximum = 0;
    std::set<PodId> runners;
    bool is_woken = false;
  };

  void poll(std::size_t pool);
  void wake(std::size_t pool);
  void scale(std::size_t pool);
  void add_runner(std::size_t pool);

  World* world_;
  std::vector<Pool> pools_;
  std::uint64_t runners_made_ = 0;
};

}  // namespace berth::simulate
