#pragma once

#include <map>

#include "control/listener/scale_set.hpp"
#include "simulate/scenario.hpp"

namespace berth::simulate {

/// A pool's objects in the cluster, which outlive a process.
struct PoolRecord {
  PoolModel model;
  bool deleting = false;
  /// Its stored revisions, by shape.
  std::map<Name, PoolModel> revisions;

  // Its status.
  control::ScaleSetRecord scale_set;
  int live_offer = 0;
};

}  // namespace berth::simulate
