#include "control/pool/children.hpp"

#include "base/text.hpp"
#include "manifest/objects.hpp"
#include "manifest/templates.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

using model::ContainerMode;

/// The rights of kubernetes include those of kubernetes-novolume.
ContainerMode wider(ContainerMode one, ContainerMode other) {
  return one == ContainerMode::none || other == ContainerMode::kubernetes ? other : one;
}

ContainerMode hooks_of(JsonView role) {
  if (!role["metadata"]["labels"][model::label::pool]) return ContainerMode::none;
  return to_text(role["rules"].json()).contains("batch") ? ContainerMode::kubernetes
                                                         : ContainerMode::kubernetes_novolume;
}

/// Other people's labels and annotations may stay.
bool is_as_applied(JsonView object, JsonView applied) {
  const auto is_same = [&](const auto& field) {
    return field.key() == "apiVersion" || field.key() == "kind" || field.key() == "metadata" ||
           object[field.key()].json() == field.value();
  };
  const auto is_owner = [&](const Json& owner) {
    return std::ranges::contains(object["metadata"]["ownerReferences"].array(), owner);
  };
  const auto has_all = [&](std::string_view map) {
    return std::ranges::all_of(applied["metadata"][map].object(), [&](const auto& entry) {
      return object["metadata"][map][entry.key()].json() == entry.value();
    });
  };
  return object && std::ranges::all_of(applied.object(), is_same) && has_all("labels") && has_all("annotations") &&
         std::ranges::all_of(applied["metadata"]["ownerReferences"].array(), is_owner);
}

std::unexpected<SetupError> failure(const kube::Error& error) {
  return std::unexpected(SetupError{{"SetupFailed", error.message}, error.refusal()});
}

}  // namespace

Children::Children(const Services* services, model::Key pool, net::OnException on_exception)
    : services_(services),
      pool_(std::move(pool)),
      name_(manifest::account_name(pool_.name)),
      restoring_(std::move(on_exception)) {
  if (const std::string full = manifest::full_account_name(pool_.name); full != name_) former_name_ = full;
}

bool Children::has(kube::Resource resource, std::string_view name) const {
  return name == name_ || (name == meta_.account_name && resource.plural == kube::service_accounts.plural);
}

std::set<std::string> Children::wanted_accounts() const {
  if (wanted_hooks_ == ContainerMode::none) return {};
  return {manifest::runner_account_name(meta_, pool_.name)};
}

void Children::keep(const model::PoolSpec& spec) {
  meta_ = spec.resource_meta;
  // As in ARC, whoever brings an account of their own brings its rights too.
  const bool gets_rights = spec.has_workflow_pods() && !JsonView(spec.runner_template)["spec"]["serviceAccountName"] &&
                           pool_.space != services_->options->own_namespace;
  wanted_hooks_ = gets_rights ? spec.container_mode : ContainerMode::none;
  has_earlier_pods_ = true;
}

net::Task<kube::Answer> Children::put(kube::Resource resource, Json object) {
  const std::string path = resource.object({pool_.space, JsonView(object)["metadata"]["name"].string()});
  applied_[path] = object;
  const bool is_shared = JsonView(object)["metadata"]["name"].view() != name_;
  const std::string manager = is_shared ? "?fieldManager=berth-" + pool_.name : "";
  kube::Answer answer = co_await services_->client->apply(path + manager, object);
  // What somebody has put in its place may have a field that cannot change, or cannot go with Berth's.
  if (!answer && answer.error().status == 422 && resource.plural != kube::service_accounts.plural) {
    co_await erase(resource, name_);
    answer = co_await services_->client->apply(path, object);
  }
  if (!answer) answer.error().message = formatted("cannot apply {}: {}", resource.plural, answer.error().message);
  co_return answer;
}

net::Task<kube::Answer> Children::erase(kube::Resource resource, std::string name) {
  const kube::Answer answer = co_await services_->client->remove(resource.object({pool_.space, name}), {});
  if (!answer && answer.error().not_found()) co_return Json();
  co_return answer;
}

net::Task<kube::Answer> Children::apply_hook_rights(manifest::Owner owner, ContainerMode mode) {
  kube::Answer answer;
  std::set<std::string> accounts = wanted_accounts();
  if (has_earlier_pods_) accounts.insert_range(granted_accounts_);
  if (mode != ContainerMode::none) {
    answer = co_await put(kube::roles, manifest::hook_role(owner, meta_, mode));
    if (answer) answer = co_await put(kube::role_bindings, manifest::hook_role_binding(owner, meta_, accounts));
  } else if (granted_hooks_ != ContainerMode::none) {
    for (const kube::Resource resource : {kube::role_bindings, kube::roles}) {
      applied_.erase(resource.object({pool_.space, name_}));
      if (answer) answer = co_await erase(resource, name_);
    }
  }
  if (!answer) co_return answer;
  granted_hooks_ = mode;
  granted_accounts_ = std::move(accounts);
  co_return answer;
}

net::Task<kube::Answer> Children::look_up_grants() {
  const kube::Answer role = co_await services_->client->get(kube::roles.object({pool_.space, name_}));
  if (!role && !role.error().refusal()) co_return role;
  const ContainerMode hooks = role ? hooks_of(*role) : ContainerMode::none;
  if (hooks != ContainerMode::none) {
    const kube::Answer binding = co_await services_->client->get(kube::role_bindings.object({pool_.space, name_}));
    if (!binding && !binding.error().refusal()) co_return binding;
    const Json found = binding.value_or(Json());
    for (const JsonView subject : JsonView(found)["subjects"].array()) {
      if (subject["kind"].view() == "ServiceAccount" && subject["namespace"].view() == pool_.space.text())
        granted_accounts_.insert(subject["name"].string());
    }
  }
  granted_hooks_ = hooks;
  co_return Json();
}

net::Task<std::expected<std::string, SetupError>> Children::apply() {
  if (!granted_hooks_) {
    if (const kube::Answer found = co_await look_up_grants(); !found) co_return failure(found.error());
  }
  const ContainerMode hooks = has_earlier_pods_ ? wider(*granted_hooks_, *wanted_hooks_) : *wanted_hooks_;
  manifest::Owner owner{.key = pool_};
  kube::Answer answer =
      co_await put(kube::service_accounts, manifest::service_account(owner, meta_, hooks != ContainerMode::none));
  if (!answer) co_return failure(answer.error());
  owner.account_uid = JsonView(*answer)["metadata"]["uid"].string();

  if (manifest::runner_account_name(meta_, pool_.name) != name_)
    answer = co_await put(kube::service_accounts, manifest::named_account(owner, meta_));
  if (!answer) co_return failure(answer.error());

  // Neither waits for the other: running jobs need both.
  const kube::Answer budget = co_await put(kube::disruption_budgets, manifest::disruption_budget(owner, meta_));
  answer = co_await apply_hook_rights(owner, hooks);
  if (!budget) answer = budget;
  // A pod in two budgets makes a drain fail.
  if (answer && former_name_) answer = co_await erase(kube::disruption_budgets, *former_name_);
  if (answer && former_name_ && !has_earlier_pods_) {
    answer = co_await erase(kube::service_accounts, *former_name_);
    if (answer) former_name_.reset();
  }
  if (!answer) co_return failure(answer.error());
  co_return owner.account_uid;
}

void Children::observe(kube::Resource resource, const std::string& name, JsonView object) {
  // Pools may share an account. The last to apply it looks after it, or two that differ would take turns for ever.
  if (object && name != name_ && object["metadata"]["labels"][model::label::pool].view() != pool_.name.text()) return;
  const auto applied = applied_.find(resource.object({pool_.space, name}));
  // A pool whose spec is refused has applied nothing, and may still have jobs.
  if (applied != applied_.end() ? !is_as_applied(object, applied->second) : !object && applied_.empty()) restore();
}

bool Children::has_leftovers() const {
  return has_earlier_pods_ && granted_hooks_ &&
         (former_name_ || granted_hooks_ != wanted_hooks_ || granted_accounts_ != wanted_accounts());
}

void Children::drop_leftovers() {
  has_earlier_pods_ = false;
  restore();
}

void Children::restore() {
  if (!wanted_hooks_) return;
  is_restore_due_ = true;
  if (restoring_.empty()) restoring_.spawn(keep_restoring());
}

net::Task<> Children::keep_restoring() {
  // The pause keeps a fight with another controller cheap.
  for (net::Backoff backoff(100ms, 5s); std::exchange(is_restore_due_, false); co_await net::sleep(backoff.next())) {
    const auto applied = co_await apply();
    if (applied) continue;
    log::warning("cannot restore the pool's objects",
                 {{"pool", pool_.text()}, {"error", applied.error().problem.message}});
    is_restore_due_ = true;
  }
}

void Children::stop() {
  wanted_hooks_.reset();
  restoring_.cancel();
}

net::Task<Result<>> Children::remove() {
  kube::Answer answer = co_await erase(kube::service_accounts, name_);
  if (answer && former_name_) answer = co_await erase(kube::service_accounts, *former_name_);
  if (!answer) co_return fail(answer.error().message);
  co_return Result<>();
}

}  // namespace berth::control
