// The broker's runner groups, scale sets and runners.

#include <algorithm>

#include "base/text.hpp"
#include "sandbox/github/broker.hpp"

namespace berth::sandbox {

Id Broker::add_group(const std::string& name) {
  const auto found = std::ranges::find(groups_, name, &RunnerGroup::name);
  if (found != groups_.end()) return found->id;
  return groups_.emplace_back(std::ssize(groups_) + 1, name).id;
}

Outcome<ScaleSetSpec> Broker::checked(Id id, const std::string& scope, ScaleSetSpec spec) const {
  if (!std::ranges::contains(groups_, spec.group, &RunnerGroup::id)) {
    return refuse(404, "RunnerGroupNotFoundException", formatted("No runner group has the ID {}.", spec.group));
  }
  for (const auto& [other_id, other] : sets_) {
    if (other_id != id && other.scope == scope && other.spec.group == spec.group &&
        lowercase(other.spec.name) == lowercase(spec.name)) {
      return refuse(400, "RunnerScaleSetExistsException", formatted("The scale set {} exists already.", spec.name));
    }
  }
  if (spec.labels.empty() || settings_.extra_labels_vanish) spec.labels = {spec.name};
  return spec;
}

Outcome<Id> Broker::create_scale_set(const std::string& scope, ScaleSetSpec spec, Time now) {
  auto valid = checked(0, scope, std::move(spec));
  if (!valid) return std::unexpected(valid.error());
  const Id id = ++last_set_;
  sets_[id] = {.id = id, .scope = scope, .spec = std::move(*valid), .created_at = now};
  return id;
}

Outcome<> Broker::update_scale_set(Id id, ScaleSetSpec spec, Time now) {
  ScaleSet& set = sets_.at(id);
  auto valid = checked(id, set.scope, std::move(spec));
  if (!valid) return std::unexpected(valid.error());
  set.spec = std::move(*valid);
  advance(now);
  return {};
}

void Broker::delete_scale_set(Id id, Time now) {
  const ScaleSet set = std::move(sets_.extract(id).mapped());
  for (const Id job_id : set.offered) enqueue(jobs_.at(job_id - 1));
  for (const Id job_id : set.assigned) enqueue(jobs_.at(job_id - 1));
  for (const Id runner_id : set.runners) {
    if (runners_.at(runner_id).job == 0) erase_runner(runner_id);
  }
  advance(now);
}

const ScaleSet* Broker::scale_set(Id id) const {
  const auto found = sets_.find(id);
  return found == sets_.end() ? nullptr : &found->second;
}

const Runner* Broker::runner(Id id) const {
  const auto found = runners_.find(id);
  return found == runners_.end() ? nullptr : &found->second;
}

Outcome<Id> Broker::register_runner(Id set_id, const std::string& name, Time now) {
  ScaleSet& set = sets_.at(set_id);
  for (const auto& [id, other] : runners_) {
    if (other.name == name && other.scope == set.scope) {
      return refuse(409, "AgentExistsException", formatted("A runner named {} exists already.", name));
    }
  }
  std::deque<Time>& recent = recent_registrations_[set.scope];
  while (!recent.empty() && recent.front() + settings_.registration_window <= now) recent.pop_front();
  if (std::ssize(recent) >= settings_.registration_limit) {
    return std::unexpected(
        Refusal{.status = 429,
                .exception = "RequestBlockedException",
                .message = "Too many runners were registered in a short time.",
                .retry_after = (recent.empty() ? now : recent.front()) + settings_.registration_window - now});
  }
  recent.push_back(now);

  const Id id = ++last_runner_;
  runners_[id] = {
      .id = id, .name = name, .scope = set.scope, .scale_set = set_id, .jit_expires_at = now + settings_.jit_lifetime};
  set.runners.insert(id);
  ++set.registrations;
  return id;
}

void Broker::erase_runner(Id id) {
  if (const auto set = sets_.find(runners_.at(id).scale_set); set != sets_.end()) {
    set->second.runners.erase(id);
    set->second.idle_runners.erase(id);
  }
  runners_.erase(id);
}

Outcome<> Broker::remove_runner(Id id, Time now) {
  const Runner* found = runner(id);
  if (found == nullptr) return refuse(404, "AgentNotFoundException", formatted("No runner has the ID {}.", id));
  if (found->job != 0) {
    return refuse(settings_.busy_status == "409" ? 409 : 400, "JobStillRunningException",
                  formatted("The runner {} is still running a job.", found->name));
  }
  erase_runner(id);
  advance(now);
  return {};
}

Result<> Broker::connect_runner(Id id, Time now) {
  if (const auto used = used_jit_configs_.find(id); used != used_jit_configs_.end()) {
    if (const auto set = sets_.find(used->second); set != sets_.end()) ++set->second.jit_reuses;
    note_violation(formatted("the JIT config of runner {} was used again", id));
    return fail("the JIT config was used before");
  }
  const auto found = runners_.find(id);
  if (found == runners_.end()) return fail("the runner's registration was removed");
  Runner& connecting = found->second;
  if (now >= connecting.jit_expires_at) return fail("the JIT config has expired");

  used_jit_configs_[id] = connecting.scale_set;
  connecting.online = true;
  sets_.at(connecting.scale_set).idle_runners.insert(id);
  advance(now);
  return {};
}

void Broker::disconnect_runner(Id id, Time now) {
  const auto found = runners_.find(id);
  if (found == runners_.end() || !found->second.online) return;
  Runner& silent = found->second;
  silent.online = false;
  if (silent.job == 0) {
    sets_.at(silent.scale_set).idle_runners.erase(id);
  } else {
    set_due(jobs_.at(silent.job - 1), now + settings_.dead_runner_busy);
  }
  advance(now);
}

}  // namespace berth::sandbox
