#include "control/orphans.hpp"

#include "manifest/objects.hpp"
#include "manifest/templates.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {

namespace {

/// One that was started for a job may have taken it while no operator ran.
bool may_have_job(const model::Pod& runner) {
  return !runner.job.empty() || (runner.container_started && runner.protection == model::Protection::full);
}

}  // namespace

void Orphans::sweep(const model::Key& pool, const std::string& account_uid) {
  const plan::PoolState& state = fleet_->book(pool).state();
  for (const auto& [name, tracked] : state.pods) {
    const model::Pod& pod = tracked.pod;
    // Hook pods go with their runner, which owns them.
    const bool goes = pod.role == model::Role::runner
                          ? pod.has_finalizer && (!tracked.alive() || !may_have_job(pod))
                          : is_placeholder(pod.role) && !account_uid.empty() && !pod.terminating;
    if (goes && under_way_.insert(pod.uid).second)
      removing_.spawn(remove(kube::pods, pod.key, pod.uid, pod.has_finalizer));
  }
  if (!state.pods.empty()) return;
  fleet_->close_book(pool, net::now());
  if (!account_uid.empty() && under_way_.insert(account_uid).second) {
    removing_.spawn(
        remove(kube::service_accounts, {pool.space, manifest::account_name(pool.name)}, account_uid, false));
  }
}

net::Task<> Orphans::remove(kube::Resource resource, model::Key key, std::string uid, bool has_finalizer) {
  log::info("deleting what a vanished pool left", {{"resource", resource.plural}, {"name", key.text()}});
  for (net::Backoff backoff(1s, 30s);; co_await net::sleep(backoff.next())) {
    kube::Answer answer = co_await client_->remove(resource.object(key), {.uid = uid});
    if (answer && has_finalizer)
      answer = co_await client_->strategic_patch(resource.object(key), manifest::finalizer_removal({key, uid}));
    if (answer || answer.error().refusal() || answer.error().conflict()) break;
  }
  under_way_.erase(uid);
}

}  // namespace berth::control
