#pragma once

#include <functional>
#include <set>

#include "model/quota.hpp"
#include "simulate/cluster.hpp"

namespace berth::simulate {

/// A ResourceQuota on the pools' pods. Admission charges a pod at once, and the controller gives its share back late.
class Quota : public Watcher {
 public:
  static constexpr Duration longest_release = 500ms;

  Quota(Setting* setting, Cluster* cluster, model::Quota quota);

  std::function<void()> on_change;

  [[nodiscard]] const model::Quota& api() const { return api_; }
  [[nodiscard]] bool admits(const Mold& mold) const;
  void set_hard(model::Resources hard);
  void pod_changed(const Pod& pod, Change change) override;

 private:
  void tell() const;

  Setting* setting_;
  model::Quota api_;
  std::set<PodId> charged_;
};

}  // namespace berth::simulate
