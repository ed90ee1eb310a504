#include "control/demand/queue_poll.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

std::string describe(const github::Error& error) {
  // GitHub answers 404 for what the credentials may not see.
  const bool is_withheld =
      error.kind == github::Error::Kind::not_found || error.kind == github::Error::Kind::unauthorized;
  return error.message +
         (is_withheld ? "; the repository must exist, and the credentials need to read its Actions" : "");
}

}  // namespace

void QueuePoll::join(const model::Key& pool, Member member) {
  has_newcomer_ |= members_[pool].spec != member.spec;
  members_[pool] = std::move(member);
  if (has_newcomer_) joined_.notify();
  if (running_.empty()) running_.spawn(net::keep_running([this] { return run(); }));
}

net::Task<> QueuePoll::run() {
  while (true) {
    // Pools that start together should share the first reading too.
    if (has_newcomer_) co_await net::sleep(200ms);
    has_newcomer_ = false;
    const Time started = net::now();
    co_await read_for(members_);
    co_await net::sleep(started + reader_.end_round() - net::now());
    Duration interval = 1h;
    for (const auto& [key, member] : members_) interval = std::min(interval, member.spec->demand.poll->interval);
    if (!has_newcomer_) co_await joined_.wait(std::max<Duration>(started + interval - net::now(), 0s));
  }
}

net::Task<> QueuePoll::read_for(Members members) {
  std::map<std::string, std::vector<plan::Candidate>> readers;
  std::map<model::Key, Result<int>> queued;
  for (const auto& [key, member] : members) {
    member.on_start();
    queued[key] = 0;
    for (const std::string& repository : member.spec->demand.poll->repositories)
      readers[repository].push_back({key, member.spec.get()});
  }
  for (const auto& [repository, pools] : readers) {
    const auto jobs = co_await reader_.read(members.at(pools.front().key).account, repository);
    if (!jobs) {
      for (const plan::Candidate& pool : pools) queued[pool.key] = fail(describe(jobs.error()));
      continue;
    }
    for (const github::JobLabels& labels : *jobs) {
      const plan::Candidate* pool = plan::choose_pool(labels, std::nullopt, pools);
      if (pool != nullptr && queued[pool->key]) ++*queued[pool->key];
    }
  }
  for (const auto& [key, member] : members_) {
    if (queued.contains(key)) member.on_reading(queued.at(key));
  }
}

}  // namespace berth::control
