#include "control/setup/volumes.hpp"

#include <algorithm>

#include "manifest/pod_edit.hpp"

namespace berth::control {
namespace {

using Step = std::expected<void, SetupError>;

/// Without the right to look, the scheduler still has its say.
Step unless_forbidden(const kube::Error& error) {
  if (error.status == 403) return {};
  return setup_error("SetupFailed", "cannot look up the template's volumes", error);
}

std::unexpected<SetupError> missing(std::string reason, std::string message) {
  return std::unexpected(SetupError{{std::move(reason), std::move(message)}, true});
}

/// The newest, if several say that they are.
JsonView default_among(const JsonArray& classes) {
  JsonView chosen;
  for (const JsonView each : classes) {
    const JsonView metadata = each["metadata"];
    const bool is_default =
        metadata["annotations"]["storageclass.kubernetes.io/is-default-class"].view() == "true" ||
        metadata["annotations"]["storageclass.beta.kubernetes.io/is-default-class"].view() == "true";
    if (is_default && metadata["creationTimestamp"].view() > chosen["metadata"]["creationTimestamp"].view())
      chosen = each;
  }
  return chosen;
}

JsonArray terms_of(JsonView storage_class) {
  JsonArray terms;
  for (const JsonView topology : storage_class["allowedTopologies"].array()) {
    JsonArray expressions;
    for (const JsonView label : topology["matchLabelExpressions"].array())
      expressions.push_back(manifest::one_of(label["key"].view(), label["values"].strings()));
    terms.push_back(JsonObject{{"matchExpressions", std::move(expressions)}});
  }
  return terms;
}

/// For a class that makes no volumes, or does not exist: somebody may have made some by hand.
net::Task<Step> read_ready_made(kube::Client* client, std::string volume, std::string class_name, bool has_class,
                                StorageReading* reading) {
  constexpr std::size_t most_terms = 100;
  const kube::Answer all = co_await client->get(kube::volumes.collection("") + "?resourceVersion=0");
  if (!all) co_return unless_forbidden(all.error());
  JsonArray terms;
  bool is_anywhere = false;
  bool has_any = false;
  for (const JsonView each : JsonView(*all)["items"].array()) {
    if (each["spec"]["storageClassName"].view() != class_name) continue;
    // One that is in use may come free, if its class is meant for that.
    has_any |= has_class || each["status"]["phase"].view() == "Available";
    const JsonArray& own = each["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"].array();
    is_anywhere |= own.empty();
    for (const Json& term : own) {
      if (terms.size() <= most_terms && !std::ranges::contains(terms, term)) terms.push_back(term);
    }
  }
  if (!is_anywhere && terms.size() <= most_terms) reading->storage.classes[class_name] = std::move(terms);
  if (has_any) co_return Step();
  if (has_class) {
    co_return missing("VolumesMissing",
                      formatted("the volume {} names the StorageClass {}, which makes no volumes and has none",
                                printable(volume), printable(class_name)));
  }
  co_return missing(
      "StorageClassMissing",
      class_name.empty()
          ? formatted(
                "the volume {} gets no StorageClass, by name or by default, and no volume without one is available",
                printable(volume))
          : formatted("the volume {} names the StorageClass {}, which does not exist", printable(volume),
                      printable(class_name)));
}

net::Task<Step> read_class(kube::Client* client, std::string volume, JsonView claim, StorageReading* reading) {
  const kube::Answer list = co_await client->get(kube::storage_classes.collection(""));
  if (!list) co_return unless_forbidden(list.error());
  const JsonArray& classes = JsonView(*list)["items"].array();
  const auto name_of = [](JsonView each) { return each["metadata"]["name"].view(); };
  reading->storage.default_class = name_of(default_among(classes));
  const JsonView named = claim["storageClassName"];
  const std::string name = named ? named.string() : reading->storage.default_class;
  const auto* found = std::ranges::find(classes, name, name_of);
  const bool has_class = found != classes.end();
  if (!has_class || JsonView(*found)["provisioner"].view() == "kubernetes.io/no-provisioner")
    co_return co_await read_ready_made(client, volume, name, has_class, reading);
  reading->storage.classes[name] = terms_of(*found);
  reading->drivers.insert(JsonView(*found)["provisioner"].string());
  co_return Step();
}

net::Task<Step> read_claim(kube::Client* client, model::Key key, StorageReading* reading) {
  const kube::Answer claim = co_await client->get(kube::volume_claims.object(key));
  if (!claim && claim.error().not_found()) {
    co_return missing(
        "VolumeClaimMissing",
        formatted("the template names the PersistentVolumeClaim {}, which does not exist", printable(key.name)));
  }
  if (!claim) co_return unless_forbidden(claim.error());
  const JsonView spec = JsonView(*claim)["spec"];
  manifest::Storage::Claim& known = reading->storage.claims[key.name] = {spec["accessModes"].strings()};
  reading->is_provisional |= spec["volumeName"].view().empty();
  if (spec["volumeName"].view().empty()) {
    if (spec["storageClassName"].view().empty()) co_return Step();
    // Only whether it can ever be bound is of interest.
    StorageReading unused;
    co_return co_await read_class(client, key.name, spec, &unused);
  }
  const kube::Answer volume = co_await client->get(kube::volumes.object({"", spec["volumeName"].string()}));
  if (!volume) co_return volume.error().not_found() ? Step() : unless_forbidden(volume.error());
  known.terms = JsonView(*volume)["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"].array();
  co_return Step();
}

/// No dry run of a pod shows this, since the claims of its ephemeral volumes are made later.
net::Task<Step> check_size(kube::Client* client, std::string space, std::string volume, JsonView claim) {
  const kube::Answer ranges = co_await client->get(kube::limit_ranges.collection(space));
  if (!ranges) co_return unless_forbidden(ranges.error());
  const model::Milli size = model::Resources::from_json(claim["resources"]["requests"])["storage"];
  for (const JsonView range : JsonView(*ranges)["items"].array()) {
    for (const JsonView limit : range["spec"]["limits"].array()) {
      if (limit["type"].view() != "PersistentVolumeClaim") continue;
      const model::Milli least = model::parse_quantity(limit["min"]["storage"].scalar()).value_or(size);
      const model::Milli most = model::parse_quantity(limit["max"]["storage"].scalar()).value_or(size);
      if (size >= least && size <= most) continue;
      co_return missing(
          "VolumeRejected",
          formatted("the volume {} requests {}, and LimitRange {} allows at {} {}", printable(volume),
                    claim["resources"]["requests"]["storage"].scalar(), range["metadata"]["name"].view(),
                    size < least ? "least" : "most", limit[size < least ? "min" : "max"]["storage"].scalar()));
    }
  }
  co_return Step();
}

}  // namespace

net::Task<std::expected<StorageReading, SetupError>> read_storage(kube::Client* client, std::string space,
                                                                  JsonArray pods) {
  StorageReading reading;
  for (const JsonView pod : pods) {
    for (const JsonView volume : pod["spec"]["volumes"].array()) {
      Step step;
      const std::string claim = volume["persistentVolumeClaim"]["claimName"].string();
      if (!claim.empty()) step = co_await read_claim(client, {space, claim}, &reading);
      if (const JsonView made = volume["ephemeral"]["volumeClaimTemplate"]["spec"]) {
        step = co_await read_class(client, volume["name"].string(), made, &reading);
        if (step) step = co_await check_size(client, space, volume["name"].string(), made);
      }
      if (!step) co_return std::unexpected(step.error());
    }
  }
  co_return reading;
}

}  // namespace berth::control
