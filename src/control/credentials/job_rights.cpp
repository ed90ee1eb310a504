#include "control/credentials/job_rights.hpp"

#include "base/text.hpp"
#include "manifest/container_modes.hpp"
#include "manifest/templates.hpp"

namespace berth::control {
namespace {

/// A review takes the groups on trust, so those that authentication would add must be named.
Json review_of(const model::Key& account, JsonObject attributes) {
  const JsonArray groups{"system:authenticated", "system:serviceaccounts",
                         Json("system:serviceaccounts:" + account.space)};
  return {{"apiVersion", "authorization.k8s.io/v1"},
          {"kind", "SubjectAccessReview"},
          {"spec",
           {{"user", formatted("system:serviceaccount:{}:{}", account.space, account.name)},
            {"groups", groups},
            {"resourceAttributes", std::move(attributes)}}}};
}

std::string account_in(JsonView pod, std::string_view fallback) {
  return pod["spec"]["serviceAccountName"].string(fallback);
}

}  // namespace

std::vector<model::Key> job_accounts(const model::PoolSpec& spec, const model::Key& pool) {
  std::vector<model::Key> accounts{
      {pool.space, account_in(spec.runner_template, manifest::runner_account_name(spec.resource_meta, pool.name))}};
  if (spec.has_workflow_pods()) accounts.push_back({pool.space, account_in(spec.workflow_template, "default")});
  return accounts;
}

net::Task<std::expected<std::vector<std::string>, kube::Error>> review_rights(kube::Client* client, model::Key account,
                                                                              std::string space, JsonArray rules,
                                                                              bool granted) {
  std::vector<std::string> rights;
  for (const JsonView rule : rules) {
    for (const std::string& resource : rule["resources"].strings()) {
      const std::vector<std::string> parts = split(resource, '/');
      for (const std::string& verb : rule["verbs"].strings()) {
        Json review = review_of(account, {{"group", rule["apiGroups"].strings().front()},
                                          {"resource", parts[0]},
                                          {"subresource", parts.size() > 1 ? parts[1] : ""},
                                          {"verb", verb},
                                          {"namespace", space}});
        const kube::Answer answer =
            co_await client->create("/apis/authorization.k8s.io/v1/subjectaccessreviews", std::move(review));
        if (!answer) co_return std::unexpected(answer.error());
        if (JsonView(*answer)["status"]["allowed"].boolean() == granted)
          rights.push_back(formatted("{} {}", verb, resource));
      }
    }
  }
  co_return rights;
}

net::Task<std::expected<std::string, kube::Error>> fault_of_hooks(kube::Client* client, const model::PoolSpec* spec,
                                                                  model::Key pool) {
  if (!JsonView(spec->runner_template)["spec"]["automountServiceAccountToken"].boolean(true) &&
      !to_text(spec->runner_template).contains(R"("serviceAccountToken")"))
    co_return std::string("the container hooks need their account's token, but automountServiceAccountToken is false");
  const model::Key account = job_accounts(*spec, pool).front();
  const auto missing =
      co_await review_rights(client, account, pool.space, manifest::hook_rules(spec->container_mode), false);
  if (!missing) co_return std::unexpected(missing.error());
  if (missing->empty()) co_return std::string();
  co_return formatted("the container hooks run as the ServiceAccount {}, which may not: {}", account.text(),
                      join(*missing, ", "));
}

}  // namespace berth::control
