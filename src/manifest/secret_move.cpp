#include "manifest/secret_move.hpp"

#include "base/text.hpp"

namespace berth::manifest {
namespace {

std::string for_shell(std::string_view word) {
  if (word.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789._-") == std::string::npos) return std::string(word);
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

std::string SecretMove::name_of_copy(const std::string& secret) const {
  return formatted("{}-{}", from_, secret);
}

JsonObject SecretMove::copy_of(const std::string& secret) const {
  const Consent& consent = consents_.at(secret);
  return {{"name", name_of_copy(secret)},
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

std::string SecretMove::with_namespace(std::string_view commands) const {
  return formatted("kubectl create namespace {} 2>/dev/null; {}", to_, commands);
}

std::string SecretMove::pipe_copy(const std::string& secret, std::string_view verb) const {
  const JsonArray patch(1, JsonObject{{"op", "replace"}, {"path", "/metadata"}, {"value", copy_of(secret)}});
  return formatted(
      "kubectl -n {} get secret {} -o json | kubectl patch --local -f - -o json --type json -p {} | kubectl {} -f -",
      from_, for_shell(secret), for_shell(to_text(patch)), verb);
}

std::string SecretMove::copy_command(const std::string& secret) const {
  const std::string key = join(split(model::annotation::for_url, '.'), "\\.");
  return with_namespace(formatted(
      "if urls=$(kubectl -n {0} get secret {1} -o jsonpath='{{.metadata.annotations.{2}}}' 2>/dev/null); then "
      "kubectl -n {0} annotate --overwrite secret {1} {3}=\"$urls\",{4}; else {5}; fi",
      to_, for_shell(name_of_copy(secret)), key, model::annotation::for_url,
      for_shell(with_commas(consents_.at(secret).urls)), pipe_copy(secret, "create")));
}

std::string SecretMove::create_command(const std::string& secret, const std::vector<std::string>& keys) const {
  const Consent& consent = consents_.at(secret);
  std::string files;
  for (const std::string& key : keys) files += " --from-file=" + for_shell(key);
  return with_namespace(formatted(
      "kubectl -n {0} create secret generic {1}{2} && kubectl -n {0} annotate secret {1} {3}={4} {5}={6}", to_,
      for_shell(name_of_copy(secret)), files, model::annotation::for_namespaces, for_shell(with_commas(consent.spaces)),
      model::annotation::for_url, for_shell(with_commas(consent.urls))));
}

std::string SecretMove::commands() const {
  // An older definition would drop the new field, and the originals would be deleted all the same.
  std::vector<std::string> steps(1, "kubectl explain runnerpool.spec.github.secretNamespace >/dev/null");
  // It can be run again, and does not overwrite what somebody else has written.
  const std::string apply = "apply --server-side --field-manager berth-move-" + from_;
  std::vector<std::string> secrets;
  for (const auto& [secret, consent] : consents_) {
    steps.push_back(pipe_copy(secret, apply));
    secrets.push_back(for_shell(secret));
  }
  std::map<std::pair<std::string, std::string>, std::vector<std::string>> alike;
  for (const auto& [pool, spec] : pools_)
    alike[{pool.space, for_shell(to_text(patch_for(*spec)))}].push_back(pool.name);
  for (const auto& [edit, names] : alike)
    steps.push_back(
        formatted("kubectl -n {} patch runnerpool {} --type merge -p {}", edit.first, join(names, " "), edit.second));
  steps.push_back(formatted("kubectl -n {} delete secret {}", from_, join(secrets, " ")));
  return with_namespace(join(steps, " && "));
}

}  // namespace berth::manifest
