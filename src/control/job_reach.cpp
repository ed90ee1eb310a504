#include "control/job_reach.hpp"

#include "base/text.hpp"
#include "control/job_rights.hpp"
#include "manifest/pod_edit.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

JsonArray ways_to_secrets() {
  return manifest::literal(R"([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list"]},
                               {"apiGroups": [""], "resources": ["pods"], "verbs": ["create"]}])")
      .as_array();
}

}  // namespace

JobReach::JobReach(kube::Client* client, std::string own_namespace, std::function<void()> on_change)
    : client_(client), own_namespace_(std::move(own_namespace)), on_change_(std::move(on_change)) {
  reviewing_.spawn(net::keep_running([this] { return keep_reviewing(); }));
}

void JobReach::observe(const model::Key& pool, std::shared_ptr<const model::PoolSpec> spec) {
  forget(pool);
  for (const model::Key& account : job_accounts(*spec, pool)) {
    accounts_.emplace(account, pool);
    // An edit may come with other rights.
    const auto known = reviews_.find({pool.space, account});
    if (known != reviews_.end()) known->second.due = net::now();
  }
  pools_[pool] = std::move(spec);
}

void JobReach::forget(const model::Key& pool) {
  pools_.erase(pool);
  std::erase_if(accounts_, [&](const auto& entry) { return entry.second == pool; });
  if (!telling_.due()) telling_.after(0s, on_change_);
}

JobReach::Verdict JobReach::judge(const model::Key& pool, const std::string& space) {
  for (auto other = pools_.lower_bound({space, ""}); other != pools_.end() && other->first.space == space; ++other) {
    // In Berth's own namespace such a pool is refused, and gets no rights.
    if (!other->second->has_workflow_pods() || space == own_namespace_) continue;
    return {.exposure =
                exposure(space, formatted("the jobs of pool {} run container hooks there", other->first.text()), true)};
  }
  Verdict verdict;
  for (const auto& [account, user] : accounts_) {
    const bool is_awaited = account.space == space || user == pool;
    const auto known = reviews_.find({space, account});
    if (known != reviews_.end() && known->second.right) {
      const std::string& right = *known->second.right;
      if (right.empty()) continue;
      return {.exposure = exposure(space,
                                   formatted("the jobs of pool {} may {} there, as the ServiceAccount {}", user.text(),
                                             right, account.name),
                                   false)};
    }
    verdict.is_known &= !is_awaited;
    if (is_awaited && (known == reviews_.end() || !known->second.is_under_way))
      reviewing_.spawn(review({space, account}));
  }
  return verdict;
}

Problem JobReach::exposure(const std::string& space, const std::string& cause, bool is_by_hooks) const {
  std::string message =
      formatted("the Secrets in namespace {} are not used, as jobs can read them: {}. ", space, cause);
  if (space == own_namespace_)
    return {"CredentialsExposed", message + "Take that right away, and replace the credentials."};
  manifest::SecretMove::Pools moved = pools_;
  std::erase_if(moved, [&](const auto& entry) { return model::secret_namespace(*entry.second, entry.first) != space; });
  return {"CredentialsExposed", formatted("{}Replace any that a job could have read, and {}move them with: {}", message,
                                          is_by_hooks ? "" : "take that right away or ",
                                          manifest::SecretMove(std::move(moved), space, own_namespace_).commands())};
}

std::set<JobReach::Question> JobReach::questions() const {
  std::set<std::string> spaces;
  for (const auto& [pool, spec] : pools_) spaces.insert(model::secret_namespace(*spec, pool));
  std::set<Question> all;
  for (const std::string& space : spaces) {
    for (const auto& [account, user] : accounts_) all.emplace(space, account);
  }
  return all;
}

net::Task<> JobReach::review(Question question) {
  reviews_[question].is_under_way = true;
  auto rights = co_await review_rights(client_, question.second, question.first, ways_to_secrets(), true);
  for (net::Backoff backoff(250ms, 15s); !rights && !rights.error().refusal();) {
    co_await net::sleep(backoff.next());
    rights = co_await review_rights(client_, question.second, question.first, ways_to_secrets(), true);
  }
  if (!rights)
    log::warning("cannot ask what jobs may do",
                 {{"account", question.second.text()}, {"error", rights.error().message}});
  const std::string right = rights && !rights->empty() ? rights->front() : "";
  Review& known = reviews_[question];
  if (known.right != right && !telling_.due()) telling_.after(0s, on_change_);
  known = {.right = right, .due = net::now() + (right.empty() ? review_interval : review_interval_while_exposed)};
}

net::Task<> JobReach::review_all() {
  std::vector<net::Task<>> tasks;
  for (const Question& question : questions()) tasks.push_back(review(question));
  co_await net::all(std::move(tasks));
}

net::Task<> JobReach::keep_reviewing() {
  while (true) {
    co_await net::sleep(review_interval_while_exposed);
    const std::set<Question> current = questions();
    std::erase_if(reviews_, [&](const auto& entry) { return !current.contains(entry.first); });
    for (const Question& question : current) {
      const Review known = reviews_[question];
      if (known.is_under_way || net::now() < known.due) continue;
      co_await review(question);
      co_await net::sleep(review_spacing);
    }
  }
}

}  // namespace berth::control
