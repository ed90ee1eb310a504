#include "control/credentials/job_reach.hpp"

#include "base/text.hpp"
#include "control/credentials/job_rights.hpp"
#include "manifest/pod_edit.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

JsonArray ways_to_secrets() {
  return manifest::literal(R"([{"apiGroups": [""], "resources": ["secrets"], "verbs": ["get", "list", "watch"]},
                               {"apiGroups": [""], "resources": ["pods", "pods/exec"], "verbs": ["create"]},
                               {"apiGroups": ["apps"], "resources": ["deployments"], "verbs": ["create"]},
                               {"apiGroups": ["batch"], "resources": ["jobs"], "verbs": ["create"]}])")
      .as_array();
}

Problem exposure(std::string_view space, std::string_view cause, std::string_view remedy) {
  return {"CredentialsExposed", formatted("the Secrets in namespace {} are not used, as jobs can read them: {}. "
                                          "Replace any that a job could have read, and {}",
                                          space, cause, remedy)};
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
    return {.exposure = exposure(space, formatted("the jobs of pool {} run container hooks there", other->first.text()),
                                 how_to_move(pool, space))};
  }
  Verdict verdict;
  for (const auto& [account, user] : accounts_) {
    const bool is_awaited = account.space == space || user == pool;
    const auto known = reviews_.find({space, account});
    if (known != reviews_.end() && known->second.right) {
      const std::string& right = *known->second.right;
      if (right.empty()) continue;
      const std::string cause =
          formatted("the jobs of pool {} may {} there, as the ServiceAccount {}", user.text(), right, account.name);
      const std::string or_move = known->second.reaches_berth ? "" : " or " + how_to_move(pool, space);
      return {.exposure = exposure(space, cause, "take that right away" + or_move)};
    }
    if (is_awaited && known != reviews_.end() && !known->second.refusal.empty()) {
      return {
          .exposure = Problem{
              "CredentialsUnchecked",
              formatted("the Secrets in namespace {} are not used, as Berth cannot ask whether jobs can read them: {}",
                        space, known->second.refusal)}};
    }
    verdict.is_known &= !is_awaited;
    if (is_awaited && (known == reviews_.end() || !known->second.is_under_way))
      reviewing_.spawn(review({space, account}));
  }
  return verdict;
}

/// The commands make the copies consent to every pool that they name, so they name only those that need no consent now.
std::string JobReach::how_to_move(const model::Key& pool, const std::string& space) const {
  if (pool.space != space) return "have their owner move them to another namespace";
  manifest::SecretMove::Pools moved = pools_;
  std::erase_if(moved, [&](const auto& entry) {
    return entry.first.space != space || model::secret_namespace(*entry.second, entry.first) != space;
  });
  // Its spec has been edited since, perhaps by those very commands.
  if (!moved.contains(pool)) return "move them to another namespace";
  return "move them with: " + manifest::SecretMove(std::move(moved), space, own_namespace_).commands();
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

net::Task<std::expected<std::string, kube::Error>> JobReach::first_right(Question question) {
  for (net::Backoff backoff(250ms, 15s);;) {
    const auto rights = co_await review_rights(client_, question.second, question.first, ways_to_secrets(), true);
    if (rights) co_return rights->empty() ? std::string() : rights->front();
    if (rights.error().refusal()) co_return std::unexpected(rights.error());
    co_await net::sleep(backoff.next());
  }
}

net::Task<> JobReach::review(Question question) {
  reviews_[question].is_under_way = true;
  const auto right = co_await first_right(question);
  const bool is_exposed = right && !right->empty();
  auto right_in_berth = right;
  if (is_exposed) right_in_berth = co_await first_right({own_namespace_, question.second});

  Review& known = reviews_[question];
  // An answer that was given stands until there is another.
  Review next{.right = right ? std::optional(*right) : known.right,
              .reaches_berth = right ? right_in_berth != "" : known.reaches_berth,
              .refusal = right ? "" : right.error().message,
              .due = net::now() + (right == "" ? review_interval : review_interval_while_exposed)};
  if (next.refusal != known.refusal && !right)
    log::warning("cannot ask what jobs may do", {{"account", question.second.text()}, {"error", next.refusal}});
  if ((known.right != next.right || known.refusal != next.refusal) && !telling_.due()) telling_.after(0s, on_change_);
  known = std::move(next);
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
