#pragma once

#include <optional>

#include "plan/timing.hpp"

namespace berth::plan {

/// Tells when something else owns a target's replicas, as a ClusterClass, Argo CD or Flux may: it undoes Berth's
/// writes. Once could be a person.
class Rivalry {
 public:
  void note_write(int from, int to, Time now) { last_ = {from, to, now}; }

  void note_replicas(int replicas, Time now) {
    if (!last_ || replicas == last_->to) return;
    const bool is_undone = (replicas > last_->to) == (last_->from > last_->to) && now < last_->at + slowest_rival;
    last_.reset();
    if (!is_undone) return;
    if (undone_at_ && now < *undone_at_ + 2 * rivalry_pause) yields_until_ = now + rivalry_pause;
    undone_at_ = now;
  }

  /// Berth then tries once more.
  [[nodiscard]] Time yields_until() const { return yields_until_; }

 private:
  struct Write {
    int from = 0;
    int to = 0;
    Time at;
  };

  std::optional<Write> last_;
  std::optional<Time> undone_at_;
  Time yields_until_;
};

}  // namespace berth::plan
