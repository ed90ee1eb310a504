#pragma once

#include "github/queue_reader.hpp"
#include "net/loop.hpp"
#include "plan/jobs/job_ledger.hpp"

namespace berth::control {

/// Reads queued jobs from GitHub for all the pools that have the same credentials. Each repository is read once for
/// them.
class QueuePoll {
 public:
  struct Member {
    std::shared_ptr<const model::PoolSpec> spec;
    std::shared_ptr<github::Account> account;
    /// Before each reading, and with the pool's queued jobs after it.
    std::function<void()> on_start;
    std::function<void(const Result<int>&)> on_reading;
  };

  void join(const model::Key& pool, Member member);
  void leave(const model::Key& pool) { members_.erase(pool); }

 private:
  using Members = std::map<model::Key, Member>;

  net::Task<> run();
  net::Task<> read_for(Members members);

  github::QueueReader reader_;
  Members members_;
  bool has_newcomer_ = false;
  net::Signal joined_;
  net::Scope running_;
};

}  // namespace berth::control
