#include "cli/migration/render_pods.hpp"

#include "base/text.hpp"
#include "cli/output.hpp"
#include "control/pool/equipment.hpp"
#include "control/setup/dry_runs.hpp"
#include "manifest/templates.hpp"

namespace berth::cli {
namespace {

using model::Role;

struct Drawing {
  manifest::Owner owner;
  std::shared_ptr<const manifest::Blueprint> blueprint;
};

Drawing drawn_offline(const SurveyedPool& pool) {
  const model::Key key{pool.key.space.empty() ? Name("default") : pool.key.space, pool.key.name};
  constexpr std::string_view unknown_uid = "00000000-0000-0000-0000-000000000000";
  const manifest::Owner owner{key, JsonView(pool.object)["metadata"]["uid"].string(unknown_uid), pool.labels,
                              std::string(unknown_uid), pool.spec.workers.has_value()};
  return {owner, std::make_shared<const manifest::Blueprint>(manifest::draw_blueprint(pool.spec, owner, {}))};
}

/// As the operator does it, with what that has on record.
net::Task<Result<Drawing>> judged(kube::Client* client, const SurveyedPool* pool) {
  Drawing drawing = drawn_offline(*pool);
  const model::Key& key = drawing.owner.key;
  const kube::Answer account =
      co_await client->get(kube::service_accounts.object({key.space, manifest::account_name(key.name)}));
  if (account) drawing.owner.account_uid = JsonView(*account)["metadata"]["uid"].string();
  control::Revisions revisions(client, key, {});
  const auto stored = co_await revisions.recover();
  control::Hindsight hindsight;
  if (stored && !stored->empty()) hindsight.last = stored->back();
  const auto pods = co_await control::judge_pods(client, std::make_shared<const model::PoolSpec>(pool->spec),
                                                 drawing.owner, hindsight);
  if (!pods && !account && account.error().not_found())
    co_return fail("the cluster can judge its pods only once the pool is applied, which `paused: true` makes safe");
  if (!pods) co_return fail(pods.error().problem.message);
  drawing.blueprint = pods->blueprint;
  co_return drawing;
}

void add_pods(JsonArray& items, const SurveyedPool& pool, const Drawing& drawing) {
  const manifest::Blueprint& blueprint = *drawing.blueprint;
  const control::Equipment equipment{.scale_set = {.id = JsonView(pool.object)["status"]["scaleSet"]["id"].integer()}};
  const auto add = [&](Role role, bool is_scout = false) {
    const plan::NewPod pod{
        .name = formatted("{}-{}", pool.key.name, is_scout ? "scout" : to_text(role)),
        .role = role,
        .protection = is_placeholder(role) || role == Role::worker ? model::Protection::none : model::Protection::full,
        .scout = is_scout};
    items.push_back(manifest::make_pod(blueprint, drawing.owner, pod, equipment.revision_of(blueprint)));
    items.back().at("metadata").as_object()["namespace"] = drawing.owner.key.space.text();
  };
  add(pool.spec.workers ? Role::worker : Role::runner);
  add(Role::runner_placeholder);
  if (blueprint.shape.workflow_pods == 0) return;
  add(Role::workflow);
  add(Role::workflow_placeholder);
  if (!blueprint.scout.is_null()) add(Role::workflow_placeholder, true);
}

}  // namespace

ExitCode render_pods(const std::vector<SurveyedPool>& pools, const SurveyChoice& choice, std::string_view format) {
  if (pools.empty()) return complain(bad_usage, "there is no pool to render");
  std::optional<kube::Client> client;
  if (choice.files.empty() || choice.live) {
    auto config = kube::load_config(choice.cluster);
    if (!config) return complain(bad_usage, config.error());
    client.emplace(std::move(*config));
  }
  JsonArray items;
  ExitCode code = success;
  for (const SurveyedPool& pool : pools) {
    const Result<Drawing> drawing = client ? net::run_until_done(judged(&*client, &pool)) : drawn_offline(pool);
    // The pods are most wanted when the cluster refuses them.
    if (!drawing)
      code = complain(failure, formatted("{}: {}; printing its pods as drafted", pool.key.text(), drawing.error()));
    add_pods(items, pool, drawing ? *drawing : drawn_offline(pool));
  }
  print(to_format(JsonObject{{"apiVersion", "v1"}, {"kind", "List"}, {"items", std::move(items)}}, format));
  return code;
}

}  // namespace berth::cli
