#include "control/demand/webhook.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/crypto.hpp"

namespace berth::control {
namespace {

/// A webhook can be set to send its JSON as a form field.
Result<Json> payload_of(const net::ServerRequest& request) {
  if (!request.body.starts_with("payload=")) return parse_json(request.body);
  return parse_json(net::value_of(net::parse_query(request.body), "payload"));
}

model::GitHubScope scope_of(JsonView payload) {
  const JsonView repository = payload["repository"];
  return {.enterprise = payload["enterprise"]["slug"].string(),
          .organization = repository["owner"]["login"].string(payload["organization"]["login"].view()),
          .repository = repository["name"].string()};
}

/// Two GitHubs may share a secret and an organisation's name, so pools of the job's host come first. A pool may also
/// reach an Enterprise Server under another name.
std::optional<plan::Candidate> pool_for(JsonView payload, const std::vector<plan::Candidate>& signers) {
  const auto repository = model::parse_github_scope(payload["repository"]["html_url"].view());
  for (const bool allows_alias : {false, true}) {
    std::vector<plan::Candidate> pools = signers;
    std::erase_if(pools, [&](const plan::Candidate& pool) {
      const model::GitHubScope& scope = pool.spec->github.scope;
      if (!repository || scope.shares_host(*repository)) return false;
      return !allows_alias || scope.is_hosted() || repository->is_hosted();
    });
    if (const auto* pool = plan::choose_pool(payload["workflow_job"]["labels"].strings(), scope_of(payload), pools))
      return *pool;
  }
  return std::nullopt;
}

}  // namespace

void JobWebhook::leave(const model::Key& pool) {
  members_.erase(pool);
  ledger_.expire(pool, Time::max());
}

std::vector<plan::Candidate> JobWebhook::signers_of(const net::ServerRequest& request) const {
  const std::string_view signature = net::value_of(request.headers, "x-hub-signature-256");
  std::map<std::string_view, bool> verdicts;
  std::vector<plan::Candidate> pools;
  for (const auto& [key, member] : members_) {
    const auto [verdict, is_new] = verdicts.try_emplace(member.secret);
    if (is_new)
      verdict->second =
          net::equal_in_constant_time(signature, "sha256=" + to_hex(net::hmac_sha256(member.secret, request.body)));
    if (verdict->second) pools.push_back({key, member.spec.get()});
  }
  return pools;
}

net::Response JobWebhook::receive(const net::ServerRequest& request, Time now) {
  if (request.method != "POST") return net::text_response(405, "deliveries are POSTed\n");
  const std::vector<plan::Candidate> pools = signers_of(request);
  if (pools.empty()) return net::text_response(401, "the signature matches no pool's webhook secret\n");
  if (net::value_of(request.headers, "x-github-event") != "workflow_job")
    return net::text_response(200, "ignored: not a workflow_job event\n");

  const auto payload = payload_of(request);
  if (!payload) return net::text_response(400, "the payload is " + payload.error() + "\n");
  const JsonView job = JsonView(*payload)["workflow_job"];
  const std::string_view action = JsonView(*payload)["action"].view();
  const auto id = job["id"].optional_integer();
  if (!id) return net::text_response(400, "the payload has no workflow_job.id\n");
  // A job that waits for approval is not in the queue yet.
  if (action != "queued" && action != "in_progress" && action != "completed")
    return net::text_response(200, "ignored: not queued\n");
  const auto pool = pool_for(*payload, pools);
  if (!pool) return net::text_response(200, "ignored: no pool has the job's labels and scope\n");

  const std::string& host = pool->spec->github.scope.host;
  const auto changed = action == "queued" ? ledger_.add(*id, host, pool->key, now) : ledger_.end(*id, host);
  if (changed) members_.at(*changed).on_change();
  return net::text_response(202, formatted("noted for pool {}\n", pool->key.text()));
}

}  // namespace berth::control
