#pragma once

#include "control/report/conditions.hpp"
#include "kube/client.hpp"
#include "manifest/secret_move.hpp"

namespace berth::control {

/// Knows in which namespaces some pool's jobs can get at Secrets: where container hooks run, and where a job's service
/// account may read Secrets, or create a pod that mounts one.
class JobReach {
 public:
  /// Rights cannot be watched, so they are asked about again: soon where somebody may be taking one away.
  static constexpr Duration review_interval = 5min;
  static constexpr Duration review_interval_while_exposed = 5s;
  /// Between two accounts, as every account is asked about for every namespace with credentials.
  static constexpr Duration review_spacing = 50ms;

  /// `on_change`: some verdict may have changed.
  JobReach(kube::Client* client, std::string own_namespace, std::function<void()> on_change);

  void observe(const model::Key& pool, std::shared_ptr<const model::PoolSpec> spec);
  void forget(const model::Key& pool);

  struct Verdict {
    /// The pool's own accounts, and those beside its Secrets, have been asked about. The others follow.
    bool is_known = true;
    std::optional<Problem> exposure;
  };
  /// Whether the pool may use the Secrets of that namespace.
  Verdict judge(const model::Key& pool, const std::string& space);

  /// Asks about every account at once, for a caller that will not stay.
  net::Task<> review_all();

 private:
  /// A namespace with credentials, and an account.
  using Question = std::pair<std::string, model::Key>;

  struct Review {
    /// The first right that gives access; empty if none does. Unset until the API server has answered.
    std::optional<std::string> right;
    /// It has one in Berth's own namespace too, so moving the Secrets there would not help.
    bool reaches_berth = false;
    /// Why the API server would not say.
    std::string refusal;
    Time due;
    bool is_under_way = false;
  };

  [[nodiscard]] std::set<Question> questions() const;
  [[nodiscard]] std::string how_to_move(const model::Key& pool, const std::string& space) const;
  net::Task<std::expected<std::string, kube::Error>> first_right(Question question);
  net::Task<> review(Question question);
  net::Task<> keep_reviewing();

  kube::Client* client_;
  std::string own_namespace_;
  std::function<void()> on_change_;
  manifest::SecretMove::Pools pools_;
  /// Each with a pool that runs as it.
  std::multimap<model::Key, model::Key> accounts_;
  std::map<Question, Review> reviews_;
  net::Timer telling_;
  net::Scope reviewing_;
};

}  // namespace berth::control
