// ARC keeps a set's credentials beside its runners, where container hooks let any job read them.
#include "base/text.hpp"
#include "manifest/secret_move.hpp"
#include "migration/import.hpp"

namespace berth::migration {
namespace {

model::Key pool_of(const Imported& imported) {
  const JsonView metadata = JsonView(imported.objects.back())["metadata"];
  return {metadata["namespace"].string("default"), metadata["name"].string()};
}

void move_credentials(Imported& imported, const model::PoolSpec& spec, const manifest::SecretMove& move) {
  if (!JsonView(imported.objects.back())["metadata"]["namespace"])
    imported.warnings.push_back(
        {"--namespace", "is not given, so the pool's Secrets consent to the namespace default"});
  std::set<std::string> secrets;
  for (const model::SecretUse& use : model::secret_uses(spec)) secrets.insert(use.name);
  for (const std::string& secret : secrets) {
    const auto printed = std::ranges::find_if(imported.objects, [&](JsonView object) {
      return object["kind"].view() == "Secret" && object["metadata"]["name"].view() == secret;
    });
    if (printed != imported.objects.end()) {
      printed->as_object()["metadata"] = move.copy_of(secret);
      continue;
    }
    if (const auto found = imported.unprinted_secrets.find(secret); found != imported.unprinted_secrets.end()) {
      const auto& [keys, warning] = found->second;
      imported.warnings.at(warning).text = formatted(
          "holds credentials, which are not printed; pass --show-secrets, or put each value in a "
          "file that is named for its key and run: {}",
          move.create_command(secret, keys));
      continue;
    }
    imported.warnings.push_back(
        {"githubConfigSecret",
         formatted("the pool uses a copy of the Secret {} that no job can read. Delete the original once ARC has gone, "
                   "and make the copy with: {}",
                   secret, move.copy_command(secret))});
  }
  merge_values(imported.objects.back().as_object(), move.patch_for(spec));
}

}  // namespace

void move_exposed_credentials(std::span<Imported> imports, const std::string& safe_namespace) {
  std::map<std::string, manifest::SecretMove::Pools> by_namespace;
  for (const Imported& imported : imports) {
    if (imported.objects.empty()) continue;
    by_namespace[pool_of(imported).space][pool_of(imported)] =
        std::make_shared<const model::PoolSpec>(model::decode_pool_spec(imported.objects.back()).spec);
  }
  for (const auto& [space, pools] : by_namespace) {
    const bool has_hooks = std::ranges::any_of(pools, [](const auto& it) { return it.second->has_workflow_pods(); });
    if (safe_namespace.empty() ? !has_hooks : safe_namespace == space) continue;
    const manifest::SecretMove move(pools, space, safe_namespace.empty() ? "berth-system" : safe_namespace);
    for (Imported& imported : imports) {
      if (!imported.objects.empty() && pools.contains(pool_of(imported)))
        move_credentials(imported, *pools.at(pool_of(imported)), move);
    }
  }
}

}  // namespace berth::migration
