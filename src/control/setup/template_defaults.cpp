#include "control/setup/template_defaults.hpp"

#include "admission/resolver.hpp"
#include "base/text.hpp"
#include "manifest/architecture.hpp"
#include "manifest/defaults.hpp"
#include "manifest/pod_edit.hpp"
#include "manifest/templates.hpp"

namespace berth::control {
namespace {

constexpr Duration defaults_patience = 5s;
constexpr std::array amounts{"cpu", "memory"};

JsonObject& requests_of(JsonObject& container) {
  return object_at(object_at(container, "resources"), "requests");
}

/// The pod of this role without Berth's default requests.
Json bare_pod(const model::PoolSpec& spec, const manifest::Owner& owner, model::Role role) {
  const std::string name = formatted("{}-dry-run", manifest::account_name(owner.key.name));
  Json pod =
      manifest::make_pod(manifest::draw_blueprint(spec, owner, {}), owner, {.name = name, .role = role}, "dry-run");
  for (const char* list : {"initContainers", "containers"}) {
    for (Json& container : array_at(object_at(pod.as_object(), "spec"), list)) {
      for (const char* amount : amounts) requests_of(container.as_object()).erase(amount);
    }
  }
  return pod;
}

/// What a LimitRange or a webhook has given the container. Nulls take an earlier answer out of the status.
JsonObject requests_given(JsonView admitted, std::string_view container) {
  const JsonView given = admitted["spec"]["containers"].find("name", container)["resources"]["requests"];
  JsonObject requests;
  for (const char* amount : amounts) requests[amount] = given[amount].json();
  return requests;
}

}  // namespace

net::Task<std::expected<SettledSpec, kube::Error>> settle_defaults(const Services* services, model::PoolSpec spec,
                                                                   manifest::Owner owner, Json last) {
  bool is_provisional = false;
  JsonObject record{{"image", nullptr}, {"startsByItself", nullptr}, {"runner", nullptr}, {"job", nullptr}};
  if (const auto image = manifest::image_of_unknown_start(spec)) {
    std::optional<bool> starts;
    if (admission::Resolver* resolver = services->options->architectures) {
      arch::ArchSubject subject = manifest::architecture_subjects(spec, owner.key.name).at("runner");
      subject.images.assign(1, *image);
      starts = co_await resolver->starts_by_itself(owner.key.space, std::move(subject), defaults_patience);
      is_provisional = !starts.has_value();
    }
    if (const JsonView known = last; !starts && known["image"].view() == *image)
      starts = known["startsByItself"].boolean();
    if (starts) {
      record["image"] = *image;
      record["startsByItself"] = *starts;
    }
    const Json so_far = record;
    manifest::settle_start(spec, so_far);
  }

  for (const model::Role role : {model::Role::runner, model::Role::workflow}) {
    const bool is_runner = role == model::Role::runner;
    if (!manifest::lacks_requests(is_runner ? spec.runner_template : spec.workflow_template)) continue;
    const kube::Answer admitted = co_await services->client->create(
        kube::pods.collection(owner.key.space) + "?dryRun=All", bare_pod(spec, owner, role));
    if (!admitted && !admitted.error().refusal()) co_return std::unexpected(admitted.error());
    is_provisional |= !admitted && admitted.error().over_quota();
    const std::string_view container = is_runner ? model::runner_container : model::job_container;
    record[container] = admitted ? Json(requests_given(*admitted, container)) : JsonView(last)[container].json();
  }
  SettledSpec settled{std::move(spec), std::move(record), is_provisional};
  manifest::settle_requests(settled.spec, settled.record);
  co_return settled;
}

}  // namespace berth::control
