#include "control/setup/setup.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "control/credentials/job_rights.hpp"
#include "control/setup/template_defaults.hpp"
#include "manifest/templates.hpp"

namespace berth::control {
namespace {

using model::Role;

std::unexpected<SetupError> setup_error(std::string reason, std::string_view what, const kube::Error& error) {
  const std::string_view hint =
      error.message.contains("no PriorityClass with name berth-") ? "; run `berth install`" : "";
  return std::unexpected(
      SetupError{{std::move(reason), formatted("{}: {}{}", what, error.message, hint)}, error.refusal()});
}

/// Berth's own account gets the hooks' rights. With another, jobs would be taken only to fail.
net::Task<std::optional<SetupError>> check_hooks(const Services* services, const model::PoolSpec* spec,
                                                 model::Key pool) {
  if (!spec->has_workflow_pods()) co_return std::nullopt;
  if (pool.space == services->options->own_namespace) {
    co_return SetupError{{"UnsafeNamespace",
                          "container hooks let a job run pods as any account of their namespace, and this one is "
                          "Berth's own; move the pool to another"},
                         true};
  }
  if (!JsonView(spec->runner_template)["spec"]["serviceAccountName"]) co_return std::nullopt;
  const auto fault = co_await fault_of_hooks(services->client, spec, pool);
  if (!fault && !fault.error().refusal())
    co_return setup_error("SetupFailed", "cannot check the hooks' rights", fault.error()).error();
  if (!fault || fault->empty()) co_return std::nullopt;
  co_return SetupError{{"HooksLackRights", *fault}, true};
}

/// The admitted spec, or null if only a quota stood in the way. Quota is the last thing checked.
net::Task<std::expected<Json, SetupError>> dry_run(kube::Client* client, const Preparation* preparation, Role role) {
  const std::string name = formatted("{}-dry-run", manifest::account_name(preparation->owner.key.name));
  const Json pod =
      manifest::make_pod(*preparation->blueprint, preparation->owner, {.name = name, .role = role}, "dry-run");
  const auto answer = co_await client->create(
      kube::pods.collection(preparation->owner.key.space) + "?dryRun=All&fieldValidation=Strict", pod);
  if (answer) co_return JsonView(*answer)["spec"].json();
  if (answer.error().over_quota()) co_return Json();
  co_return setup_error(is_placeholder(role) ? "PlaceholderRejected" : "TemplateRejected",
                        formatted("the API server rejects the {} pod", to_text(role)), answer.error());
}

std::optional<std::string> check_priorities(std::string_view side, JsonView real, JsonView placeholder) {
  if (!real || !placeholder) return std::nullopt;
  const std::int64_t own = real["priority"].integer();
  const std::int64_t held = placeholder["priority"].integer();
  if (own <= held) {
    return formatted(
        "the {} pod's priority ({}) is not above its placeholder's ({}), so other placeholders can take its room", side,
        own, held);
  }
  if (placeholder["preemptionPolicy"].view() != "Never") {
    return formatted("the {} placeholder's priority class preempts other pods; give it preemptionPolicy: Never", side);
  }
  return std::nullopt;
}

}  // namespace

net::Task<std::expected<Preparation, SetupError>> prepare_pool(const Services* services,
                                                               std::shared_ptr<const model::PoolSpec> spec,
                                                               manifest::Owner owner, Json last_architectures,
                                                               Json last_defaults) {
  kube::Client* client = services->client;
  if (const auto refusal = co_await check_hooks(services, spec.get(), owner.key)) co_return std::unexpected(*refusal);
  Preparation preparation{.owner = owner};
  preparation.architecture =
      co_await resolve_architecture(services->options->architectures, spec, owner.key, std::move(last_architectures));
  if (const auto& refusal = preparation.architecture.refusal) co_return std::unexpected(SetupError{*refusal, true});
  preparation.provisional = preparation.architecture.incomplete;
  spec = preparation.architecture.spec;
  if (!spec->workers) {
    auto settled = co_await settle_defaults(services, *spec, owner, std::move(last_defaults));
    if (!settled)
      co_return setup_error("SetupFailed", "cannot ask for the namespace's default requests", settled.error());
    preparation.provisional |= settled->is_provisional;
    preparation.defaults = std::move(settled->record);
    spec = std::make_shared<const model::PoolSpec>(std::move(settled->spec));
  }

  std::map<Role, Json> admitted;
  for (const Role role : {Role::runner, Role::workflow, Role::runner_placeholder, Role::workflow_placeholder}) {
    if (!spec->has_workflow_pods() && !is_runner_side(role)) continue;
    if (role == Role::runner_placeholder && spec->workers && !spec->workers->reserves &&
        !spec->placement.holds_overflow())
      continue;
    // The real pods come first, so that the placeholders that are tried have their admitted amounts.
    preparation.blueprint = std::make_shared<const manifest::Blueprint>(
        manifest::draw_blueprint(*spec, owner, {admitted[Role::runner], admitted[Role::workflow]}));
    const Role pod_role = role == Role::runner && spec->workers ? Role::worker : role;
    auto pod = co_await dry_run(client, &preparation, pod_role);
    if (!pod) co_return std::unexpected(pod.error());
    preparation.provisional |= pod->is_null();
    admitted[role] = std::move(*pod);
  }
  if (const auto field = plan::unsizable_template(*spec, preparation.blueprint->shape))
    co_return std::unexpected(SetupError{{"NoRequests", formatted("{}: {}", *field, model::needs_requests)}, true});
  preparation.priority_problem =
      check_priorities(spec->workers ? "worker" : "runner", admitted[Role::runner], admitted[Role::runner_placeholder])
          .or_else([&] {
            return check_priorities("workflow", admitted[Role::workflow], admitted[Role::workflow_placeholder]);
          });
  co_return preparation;
}

net::Task<Result<>> set_pool_finalizer(kube::Client* client, model::Key pool, std::string uid, bool present) {
  const std::string path = kube::runner_pools.object(pool);
  kube::Answer answer = co_await client->get(path);
  if (answer) {
    const JsonView metadata = JsonView(*answer)["metadata"];
    std::vector<std::string> finalizers = metadata["finalizers"].strings();
    const bool has = std::erase(finalizers, model::pool_finalizer) > 0;
    if (metadata["uid"].view() != uid || has == present) co_return Result<>();
    if (present) finalizers.emplace_back(model::pool_finalizer);
    const Json patch = JsonObject{
        {"metadata", {{"resourceVersion", metadata["resourceVersion"].view()}, {"finalizers", to_json(finalizers)}}}};
    answer = co_await client->merge_patch(path, patch);
  }
  if (!answer && !answer.error().not_found()) co_return fail(answer.error().message);
  co_return Result<>();
}

}  // namespace berth::control
