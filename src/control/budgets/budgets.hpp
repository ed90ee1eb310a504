#pragma once

#include "control/report/status_writer.hpp"
#include "kube/watch.hpp"
#include "plan/fleet.hpp"

namespace berth::control {

/// Follows Budgets and namespaces' labels for the allocator, and writes the Budgets' status.
class Budgets {
 public:
  struct Wiring {
    kube::Client* client = nullptr;
    plan::Fleet* fleet = nullptr;
    /// False for an operator that sees only some namespaces, and so only part of a Budget's use.
    bool writes_status = true;
    std::function<void()> on_change;
    std::function<void()> on_known;
  };

  explicit Budgets(Wiring wiring);

  /// Until then a pool could exceed its Budget. A cluster without the kind, or that withholds it, has none.
  [[nodiscard]] bool are_known() const { return are_known_; }
  /// A pool's use may have changed.
  void touch();

 private:
  struct Entry {
    std::string uid;
    std::int64_t generation = 0;
    model::DecodedBudget decoded;
    std::optional<StatusWriter> status;
  };

  void observe(JsonView object);
  void note_health();

  Wiring wiring_;
  std::map<Name, Entry> budgets_;
  bool are_known_ = false;
  net::Timer soon_;
  kube::Watch budget_watch_;
  kube::Watch namespace_watch_;
};

}  // namespace berth::control
