#pragma once

#include "control/report/conditions.hpp"
#include "control/report/events.hpp"
#include "github/account.hpp"
#include "net/retry.hpp"

namespace berth::control {

/// Asks GitHub which version the pool's runners have, and until when it accepts that.
class RunnerVersion {
 public:
  static constexpr Duration review_interval = 6h;
  /// From this long before that day, the pool warns.
  static constexpr std::chrono::days notice{30};

  /// `status` is the pool's, from an earlier process.
  RunnerVersion(JsonView status, Events* events, std::function<void()> on_change, net::OnException on_exception);

  /// Starts a look if one is due. Only a runner that has connected has a version.
  void follow(const plan::PoolState& state, const std::shared_ptr<github::Account>& account);
  void stop() { asking_.cancel(); }

  [[nodiscard]] Json status() const;
  /// Nothing until GitHub has answered about the present template.
  [[nodiscard]] std::optional<Condition> condition(Time wall_time) const;
  [[nodiscard]] const std::string& version() const { return known_.version; }
  [[nodiscard]] std::optional<Time> accepted_until() const { return known_.accepted_until; }

 private:
  struct Known {
    /// The template's, as its runners are labelled.
    std::string revision;
    std::string version;
    std::optional<Time> accepted_until;
  };

  net::Task<> ask(std::shared_ptr<github::Account> account, std::string runner, std::string image);

  Events* events_;
  std::function<void()> on_change_;
  Known known_;
  /// When to ask about the last day, and about the version, which takes a runner with a job.
  Time due_;
  Time version_due_;
  net::Backoff backoff_{15s, review_interval};
  net::Scope asking_;
};

}  // namespace berth::control
