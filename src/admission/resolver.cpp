#include "admission/resolver.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::admission {
namespace {

/// What is missing now is often applied a moment later.
constexpr Duration failure_lifetime = 2s;

constexpr registry::Metric secret_failures{"noe_hook_image_pull_secret_failed_total",
                                           "Reads of a pull secret that gave nothing usable."};

/// The API server validates a pod only after the webhook has seen it, and these names go into a path.
bool is_object_name(std::string_view name) {
  return !name.empty() && name.size() <= 253 && !name.starts_with('.') &&
         name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string_view::npos;
}

}  // namespace

Resolver::Resolver(arch::ArchPolicy policy, registry::CatalogOptions options, kube::Client* client,
                   registry::Metrics* metrics)
    : policy_(std::move(policy)), client_(client), metrics_(metrics), catalog_(std::move(options), metrics) {}

net::Task<arch::ArchDecision> Resolver::decide(std::string space, arch::ArchSubject subject, Duration patience) {
  if (subject.has_chosen) co_return arch::decide_architecture(policy_, subject, {});
  const Time deadline = net::now() + patience;
  auto decision = arch::decide_architecture(policy_, subject, co_await look_up(space, subject, deadline));
  if (decision.outcome == arch::ArchDecision::Outcome::impossible)
    decision = arch::decide_architecture(policy_, subject, co_await look_up(space, subject, deadline, recent));
  if (!decision.ignored_preference.empty()) {
    log::info("ignoring a preferred architecture that is not in --cluster-schedulable-archs",
              {{"namespace", space}, {"preferred", decision.ignored_preference}});
  }
  co_return decision;
}

net::Task<std::vector<model::ImagePlatforms>> Resolver::look_up(std::string space, arch::ArchSubject subject,
                                                                Time deadline, Duration max_age) {
  return ask(std::move(space), std::move(subject), {.deadline = deadline, .max_age = max_age});
}

net::Task<std::optional<bool>> Resolver::starts_by_itself(std::string space, arch::ArchSubject subject,
                                                          Duration patience) {
  registry::Catalog::Query query{.deadline = net::now() + patience, .reads_start = true};
  const auto images = co_await ask(std::move(space), std::move(subject), std::move(query));
  co_return images.at(0).starts_by_itself;
}

net::Task<std::vector<model::ImagePlatforms>> Resolver::ask(std::string space, arch::ArchSubject subject,
                                                            registry::Catalog::Query query) {
  query.images = std::move(subject.images);
  if (client_ != nullptr && is_object_name(space)) {
    // Half the time, so that a slow API server leaves some for a public image.
    const Time halfway = net::now() + (query.deadline - net::now()) / 2;
    model::Key account{space, subject.service_account};
    query.keyrings = co_await keyrings(std::move(account), std::move(subject.pull_secrets), halfway);
  }
  co_return co_await catalog_.look_up(std::move(query));
}

net::Task<std::vector<Resolver::Keyring>> Resolver::keyrings(model::Key account, Names secrets, Time deadline) {
  if (is_object_name(account.name)) {
    const auto slot = accounts_.ask(
        account.text(), [&](const auto& previous) { return read_account(account, previous.value_or(Names())); });
    if (slot->loading) co_await registry::Memo<Names>::settle(slot, deadline);
    for (const std::string& name : slot->value.value_or(Names())) {
      if (!std::ranges::contains(secrets, name)) secrets.push_back(name);
    }
  }
  std::vector<registry::Memo<Keyring>::Ticket> slots;
  for (const std::string& name : secrets) {
    if (!is_object_name(name) || slots.size() >= max_pull_secrets) continue;
    const model::Key key{account.space, name};
    slots.push_back(
        secrets_.ask(key.text(), [&](const auto& previous) { return read_secret(key, previous.value_or(nullptr)); }));
  }
  std::vector<Keyring> found;
  for (const auto& slot : slots) {
    if (slot->loading) co_await registry::Memo<Keyring>::settle(slot, deadline);
    if (slot->value && *slot->value) found.push_back(*slot->value);
  }
  co_return found;
}

net::Task<registry::Loaded<Resolver::Names>> Resolver::read_account(model::Key key, Names previous) {
  const kube::Answer account = co_await client_->get(kube::service_accounts.object(key));
  if (!account) {
    if (account.error().refusal()) previous.clear();
    if (!account.error().not_found())
      log::warning("cannot read a service account", {{"account", key.text()}, {"error", account.error().message}});
    co_return registry::Loaded<Names>{std::move(previous), failure_lifetime};
  }
  Names names;
  for (const JsonView secret : JsonView(*account)["imagePullSecrets"].array()) names.push_back(secret["name"].string());
  co_return registry::Loaded<Names>{std::move(names), secret_lifetime};
}

net::Task<registry::Loaded<Resolver::Keyring>> Resolver::read_secret(model::Key key, Keyring previous) {
  const kube::Answer secret = co_await client_->get(kube::secrets.object(key));
  auto keyring = secret ? registry::decode_pull_secret(*secret) : fail(secret.error().message);
  if (keyring) {
    co_return registry::Loaded<Keyring>{std::make_shared<registry::Keyring>(std::move(*keyring)), secret_lifetime};
  }
  metrics_->count(secret_failures, {{"namespace", key.space}});
  log::warning("cannot use a pull secret", {{"secret", key.text()}, {"error", keyring.error()}});
  if (secret || secret.error().refusal()) previous.reset();
  co_return registry::Loaded<Keyring>{std::move(previous), failure_lifetime};
}

}  // namespace berth::admission
