#pragma once

#include <map>

#include "net/server.hpp"
#include "plan/jobs/job_ledger.hpp"

namespace berth::control {

/// Receives GitHub's `workflow_job` deliveries for all pools. A delivery counts only for pools whose secret signed it.
class JobWebhook {
 public:
  /// GitHub's payloads for this event are about 20 KB.
  static constexpr std::size_t max_body_bytes = std::size_t{1} << 20U;

  struct Member {
    std::shared_ptr<const model::PoolSpec> spec;
    std::string secret;
    std::function<void()> on_change;
  };

  void join(const model::Key& pool, Member member) { members_[pool] = std::move(member); }
  void leave(const model::Key& pool);
  plan::JobLedger& ledger() { return ledger_; }

  net::Response receive(const net::ServerRequest& request, Time now);

 private:
  [[nodiscard]] std::vector<plan::Candidate> signers_of(const net::ServerRequest& request) const;

  std::map<model::Key, Member> members_;
  plan::JobLedger ledger_;
};

}  // namespace berth::control
