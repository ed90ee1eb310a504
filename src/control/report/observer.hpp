#pragma once

#include "plan/fleet.hpp"

namespace berth::history {
class Desk;
}

namespace berth::control {

/// Is shown what the operator knows and decides, and can change none of it. Calls come from the event loop, some for
/// every event, so they must be cheap.
class Observer {
 public:
  Observer() = default;
  Observer(const Observer&) = delete;
  Observer& operator=(const Observer&) = delete;
  virtual ~Observer() = default;

  /// The fleet while this process runs the pools, and null when it stops.
  virtual void attach(const plan::Fleet* fleet) = 0;
  /// The same for the way to the job records.
  virtual void open_records(history::Desk* desk) = 0;
  /// Why the view of the cluster is stale, or nothing.
  virtual void saw(const std::optional<std::string>& staleness) = 0;
  /// An action has been carried out, or has failed.
  virtual void performed(const model::Key& book, const plan::Action& action, const plan::Outcome& outcome) = 0;
  /// A pool's status, whenever one is worked out. `book` is the pool's key in the fleet.
  virtual void reported(const model::Key& book, JsonView status) = 0;
  virtual void forgot(const model::Key& book) = 0;
  /// Null for one that has gone.
  virtual void reported_group(const std::string& name, JsonView status) = 0;

  /// What it wants kept for the next process, by book, and what the last one kept.
  [[nodiscard]] virtual JsonObject save() const = 0;
  virtual void restore(const JsonObject& saved) = 0;
};

}  // namespace berth::control
