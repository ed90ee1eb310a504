// The end of a pool: its jobs finish, its pods go, then its scale set, its account and its finalizer.

#include <algorithm>

#include "base/text.hpp"
#include "control/pool/pool.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {

bool Pool::is_without_github() const {
  const auto& problem = listener_.problem();
  const bool refused = equipment_.github_refuses || (problem && problem->reason == "CredentialsRejected");
  return deleting_ && (!equipment_.github || refused);
}

bool Pool::is_done_with_session() const {
  const plan::PoolState& state = book_.state();
  // Jobs that run need no session, and another listener may be waiting for it.
  const bool leaves_scale_set = deleting_ && !is_deleted_with_pool(equipment_.scale_set, spec_->github.deletion_policy);
  const auto needs_session = [&](const auto& entry) {
    return entry.second.serving() && !(leaves_scale_set && entry.second.has_job());
  };
  if (std::ranges::any_of(state.pods, needs_session)) return false;
  if (is_without_github() || rival_ || equipment_.scale_set.id == 0) return true;
  // A session that cannot be had has no jobs to wait for. One that is still being opened may have.
  if (!state.statistics) return listener_.problem().has_value();
  const plan::Counts& counts = pilot_.plan().counts;
  return listener_.advertised() == 0 && (counts.desired_runners <= counts.busy_runners || shape_.empty());
}

/// False if it is worth trying again.
net::Task<bool> Pool::delete_scale_set() {
  const ScaleSetRecord& record = equipment_.scale_set;
  if (!is_deleted_with_pool(record, spec_->github.deletion_policy)) co_return true;
  std::string cause = "there are no credentials";
  if (equipment_.github) {
    const auto deleted = co_await equipment_.github->delete_scale_set(record.id);
    if (deleted) {
      events_.normal("ScaleSetDeleted", formatted("Deleted scale set {} ({})", record.name, record.id));
      co_return true;
    }
    cause = deleted.error().message;
    if (deleted.error().kind != github::Error::Kind::unauthorized) {
      access_problem_ = {"ScaleSetNotDeleted", cause + "; github.deletionPolicy: Retain would let the pool go"};
      status_.touch();
      co_return false;
    }
  }
  events_.warning("ScaleSetLeft",
                  formatted("Scale set {} stays at GitHub, which removes it after 7 days without a session: {}",
                            record.name, cause));
  co_return true;
}

/// Credentials that may no longer be used have seen out the jobs that were taken with them.
net::Task<> Pool::sign_off() {
  co_await listener_.close();
  equipment_.github.reset();
  equipment_.proxy_variables.clear();
  reread_inputs();
}

net::Task<> Pool::wind_up() {
  preparing_.cancel();
  children_.stop();
  co_await listener_.close();
  // With the session, its polls have ended, and the room that they offered can go.
  book_.polls().clear();
  wake();
  while (!book_.state().pods.empty() || !pilot_.idle()) co_await passed_.wait();
  chronicle_.finish();

  net::Backoff backoff(250ms, 15s);
  while (!co_await delete_scale_set()) co_await net::sleep(backoff.next());
  while (true) {
    Result<> done = co_await children_.remove();
    if (done) done = co_await set_pool_finalizer(services_->client, key_, uid_, false);
    if (done) co_return;
    log::warning("cannot finish deleting the pool", {{"pool", key_.text()}, {"error", done.error()}});
    co_await net::sleep(backoff.next());
  }
}

}  // namespace berth::control
