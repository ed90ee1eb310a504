#include "control/setup/setup.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "control/credentials/job_rights.hpp"
#include "control/setup/moving_tags.hpp"
#include "control/setup/template_defaults.hpp"

namespace berth::control {
namespace {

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

/// A tag that has moved to an image which runs on no node must not stop a pool that has one which does.
net::Task<> stay_on_last_images(const Services* services, model::PoolSpec spec, StringMap digests, Json last_record,
                                Preparation* preparation) {
  spec.digests = digests;
  PoolArchitecture pinned = co_await resolve_architecture(services->options->architectures,
                                                          std::make_shared<const model::PoolSpec>(std::move(spec)),
                                                          preparation->owner.key, std::move(last_record));
  if (pinned.refusal || pinned.incomplete) co_return;
  pinned.condition = preparation->architecture.condition;
  pinned.condition->message += "; the pool stays on its last images";
  preparation->architecture = std::move(pinned);
  preparation->digests = std::move(digests);
  preparation->provisional = true;
}

}  // namespace

net::Task<std::expected<Preparation, SetupError>> prepare_pool(const Services* services,
                                                               std::shared_ptr<const model::PoolSpec> spec,
                                                               manifest::Owner owner, Hindsight hindsight,
                                                               Json last_architectures, Json last_defaults,
                                                               StringMap last_digests) {
  kube::Client* client = services->client;
  if (const auto refusal = co_await check_hooks(services, spec.get(), owner.key)) co_return std::unexpected(*refusal);
  Preparation preparation{.owner = owner};
  preparation.architecture =
      co_await resolve_architecture(services->options->architectures, spec, owner.key, last_architectures);
  if (preparation.architecture.refusal && !last_digests.empty())
    co_await stay_on_last_images(services, *spec, last_digests, last_architectures, &preparation);
  if (const auto& refusal = preparation.architecture.refusal) co_return std::unexpected(SetupError{*refusal, true});
  preparation.provisional |= preparation.architecture.incomplete;
  spec = preparation.architecture.spec;
  if (!spec->workers) {
    auto settled = co_await settle_defaults(services, *spec, owner, std::move(last_defaults));
    if (!settled)
      co_return setup_error("SetupFailed", "cannot ask for the namespace's default requests", settled.error());
    preparation.provisional |= settled->is_provisional;
    preparation.defaults = std::move(settled->record);
    if (preparation.digests.empty())
      preparation.digests = co_await look_up_moving_tags(services->options->architectures, spec.get(), owner.key,
                                                         std::move(last_digests));
    settled->spec.digests = preparation.digests;
    spec = std::make_shared<const model::PoolSpec>(std::move(settled->spec));
  }

  auto pods = co_await judge_pods(client, spec, owner, std::move(hindsight));
  if (!pods) co_return std::unexpected(pods.error());
  preparation.pods = std::move(*pods);
  preparation.provisional |= preparation.pods.is_provisional;
  services->volume_limits->follow(preparation.pods.volume_drivers);
  if (const auto field = plan::unsizable_template(*spec, preparation.pods.blueprint->shape))
    co_return std::unexpected(SetupError{{"NoRequests", formatted("{}: {}", *field, model::needs_requests)}, true});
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
