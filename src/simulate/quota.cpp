#include "simulate/quota.hpp"

#include <algorithm>

namespace berth::simulate {
namespace {

model::Resources charge_of(const Mold& mold) {
  return model::quota_charge(mold.shape.requests, mold.shape.limits);
}

}  // namespace

Quota::Quota(Setting* setting, Cluster* cluster, model::Quota quota) : setting_(setting), api_(std::move(quota)) {
  cluster->watch(this);
}

bool Quota::admits(const Mold& mold) const {
  return std::ranges::none_of(charge_of(mold).lacking_in(api_.hard - api_.used),
                              [&](const std::string& name) { return api_.hard.has(name); });
}

void Quota::set_hard(model::Resources hard) {
  api_.hard = std::move(hard);
  tell();
}

void Quota::pod_changed(const Pod& pod, Change change) {
  if (!pod.pool) return;
  if (change == Change::created) {
    charged_.insert(pod.id);
    api_.used += charge_of(*pod.mold);
    tell();
  } else if ((change == Change::removed || pod.api.finished()) && charged_.erase(pod.id) > 0) {
    setting_->agenda.after(setting_->dice.up_to(longest_release), [this, mold = pod.mold] {
      api_.used -= charge_of(*mold);
      tell();
    });
  }
}

void Quota::tell() const {
  if (on_change) on_change();
}

}  // namespace berth::simulate
