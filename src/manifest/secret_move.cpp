#include "manifest/secret_move.hpp"

#include "base/text.hpp"

namespace berth::manifest {
namespace {

std::string for_shell(std::string_view word) {
  if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789.-") == std::string::npos) return std::string(word);
  return "'" + join(split(word, '\''), R"('\'')") + "'";
}

std::string with_commas(const std::set<std::string>& entries) {
  return join({entries.begin(), entries.end()}, ",");
}

}  // namespace

SecretMove::SecretMove(Pools pools, std::string from, std::string to)
    : pools_(std::move(pools)), from_(std::move(from)), to_(std::move(to)) {
  for (const auto& [pool, spec] : pools_) {
    for (const model::SecretUse& use : model::secret_uses(*spec)) {
      consents_[use.name].spaces.insert(pool.space);
      consents_[use.name].urls.insert_range(use.urls);
    }
  }
}

JsonObject SecretMove::copy_of(const std::string& secret) const {
  const Consent& consent = consents_.at(secret);
  return {{"name", formatted("{}-{}", from_, secret)},
          {"namespace", to_},
          {"annotations",
           {{model::annotation::for_namespaces, with_commas(consent.spaces)},
            {model::annotation::for_url, with_commas(consent.urls)}}}};
}

JsonObject SecretMove::patch_for(const model::PoolSpec& spec) const {
  JsonObject patch;
  object_at(object_at(patch, "spec"), "github")["secretNamespace"] = to_;
  for (const model::SecretUse& use : model::secret_uses(spec)) {
    JsonObject* parent = &object_at(patch, "spec");
    for (const std::string& key : split(use.field().substr(0, use.field().rfind('.')), '.'))
      parent = &object_at(*parent, key);
    (*parent)["secretName"] = copy_of(use.name)["name"];
  }
  return patch;
}

std::string SecretMove::copy_command(const std::string& secret, std::string_view verb) const {
  const JsonArray patch(1, JsonObject{{"op", "replace"}, {"path", "/metadata"}, {"value", copy_of(secret)}});
  return formatted(
      "kubectl -n {} get secret {} -o json | kubectl patch --local -f - -o json --type json -p {} | kubectl {} -f -",
      from_, for_shell(secret), for_shell(to_text(patch)), verb);
}

std::string SecretMove::commands() const {
  // An older definition would drop the new field, and the originals would be deleted all the same.
  std::vector<std::string> steps(1, "kubectl explain runnerpool.spec.github.secretNamespace >/dev/null");
  // It can be run again, and does not overwrite what somebody else has written.
  const std::string apply = "apply --server-side --field-manager berth-move-" + from_;
  std::vector<std::string> secrets;
  for (const auto& [secret, consent] : consents_) {
    steps.push_back(copy_command(secret, apply));
    secrets.push_back(for_shell(secret));
  }
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> alike;
  for (const auto& [pool, spec] : pools_)
    alike[{pool.space, for_shell(to_text(patch_for(*spec)))}].push_back(pool.name);
  for (const auto& [edit, names] : alike)
    steps.push_back(
        formatted("kubectl -n {} patch runnerpool {} --type merge -p {}", edit.first, join(names, " "), edit.second));
  steps.push_back(formatted("kubectl -n {} delete secret {}", from_, join(secrets, " ")));
  return formatted("kubectl create namespace {} 2>/dev/null; {}", to_, join(steps, " && "));
}

}  // namespace berth::manifest
