#pragma once

#include "control/credentials/inputs.hpp"
#include "control/demand/demand.hpp"
#include "control/options.hpp"
#include "control/report/metrics.hpp"
#include "control/report/observer.hpp"
#include "control/setup/volume_limits.hpp"
#include "plan/fleet.hpp"

namespace berth::control {

class Keeper;

/// How far the cache can be trusted.
struct View {
  /// No list is half applied.
  bool consistent = false;
  /// Why it is stale, if it is.
  std::optional<std::string> stale;
  /// A request has failed, so this is not just the wait for the first lists.
  bool is_failing = false;
};

/// What all pools share.
struct Services {
  const Options* options = nullptr;
  kube::Client* client = nullptr;
  plan::Fleet* fleet = nullptr;
  References* references = nullptr;
  Vaults* vaults = nullptr;
  JobReach* reach = nullptr;
  Accounts* accounts = nullptr;
  DemandSources* demand = nullptr;
  VolumeLimits* volume_limits = nullptr;
  Metrics* metrics = nullptr;
  Keeper* keeper = nullptr;
  /// May be null.
  Observer* observer = nullptr;
  std::function<View()> view;
  /// Wakes this pool, if one is named, and all that the fleet has marked as changed.
  std::function<void(const std::optional<model::Key>&)> wake;
  /// Has the pool of this book replaced by a new one in a while, as a restart would.
  std::function<void(const model::Key&)> restart;

  void show_outcome(const model::Key& book, const plan::Action& action, const plan::Outcome& outcome) const {
    if (observer != nullptr) observer->performed(book, action, outcome);
  }
};

}  // namespace berth::control
