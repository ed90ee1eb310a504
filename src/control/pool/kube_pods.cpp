#include "control/pool/kube_pods.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "manifest/objects.hpp"
#include "net/redact.hpp"

namespace berth::control {
namespace {

using plan::Outcome;
using Kind = Outcome::Kind;

constexpr auto briefly = kube::Client::Echo::metadata;

/// For writes that name a UID: a conflict means that the pod meant is gone.
Outcome outcome_of(const kube::Answer& answer) {
  if (answer) return {};
  const kube::Error& error = answer.error();
  const bool replaced = (error.conflict() || error.status == 422) && lowercase(error.message).contains("uid");
  if (error.not_found() || replaced) return {Kind::absent};
  if (error.over_quota()) return {Kind::over_quota, error.message};
  return {error.refusal() ? Kind::refused : Kind::failed, error.message};
}

/// For creations, "not found" is about the namespace.
Outcome outcome_of_creation(const kube::Answer& answer) {
  const Outcome outcome = outcome_of(answer);
  return outcome.kind == Kind::absent ? Outcome{Kind::refused, answer.error().message} : outcome;
}

}  // namespace

net::Task<PodApi::Creation> KubePods::create(plan::NewPod pod, bool may_exist) {
  const auto known = equipment_->blueprints.find(pod.shape);
  if (known == equipment_->blueprints.end()) co_return Creation{{Kind::refused, "its template is no longer known"}};
  const manifest::Blueprint& blueprint = *known->second;
  const model::Key key{equipment_->owner.key.space, pod.name};
  const auto node = nodes_->find(pod.node.text());
  Json object = manifest::make_pod(blueprint, equipment_->owner, pod, equipment_->revision_of(blueprint),
                                   node != nodes_->end() ? &node->second : nullptr);
  kube::Answer answer = co_await client_->create(kube::pods.collection(key.space), std::move(object), briefly);
  if (!answer && may_exist && answer.error().reason == "AlreadyExists")
    answer = co_await client_->get(kube::pods.object(key));
  co_return Creation{outcome_of_creation(answer), answer ? JsonView(*answer)["metadata"]["uid"].string() : ""};
}

net::Task<Outcome> KubePods::remove(plan::PodRef pod, bool at_once) {
  co_return outcome_of(co_await client_->remove(kube::pods.object(pod.key), {pod.uid, at_once}, briefly));
}

net::Task<Outcome> KubePods::remove_unbound(plan::PodRef pod) {
  const std::string path = kube::pods.object(pod.key);
  const kube::Answer answer = co_await client_->get(path);
  if (!answer) co_return outcome_of(answer);
  const JsonView current = *answer;
  if (!current["spec"]["nodeName"].view().empty()) co_return Outcome{Kind::refused, "it has found a node"};
  kube::Client::Deletion deletion{.uid = pod.uid, .version = current["metadata"]["resourceVersion"].string()};
  co_return outcome_of(co_await client_->remove(path, std::move(deletion), briefly));
}

net::Task<Outcome> KubePods::nominate(plan::PodRef pod, Name node) {
  const kube::Answer answer = co_await client_->merge_patch(kube::pods.object(pod.key) + "/status",
                                                            manifest::nomination_patch(pod.uid, node.text()), briefly);
  // The API server does not let a pod be nominated once it is bound.
  co_return !answer && answer.error().status == 422 ? Outcome() : outcome_of(answer);
}

net::Task<Outcome> KubePods::ungate(plan::PodRef pod) {
  co_return outcome_of(
      co_await client_->strategic_patch(kube::pods.object(pod.key), manifest::ungate_patch(pod.uid), briefly));
}

net::Task<Outcome> KubePods::steer(plan::Steer action) {
  const std::string path = kube::pods.object(action.pod.key);
  // The patch extends lists that the cache does not keep.
  kube::Answer answer = co_await client_->get(path);
  if (answer && JsonView(*answer)["spec"]["schedulingGates"].find("name", model::slot_gate))
    answer = co_await client_->merge_patch(path, manifest::steer_patch(action, *answer, *nodes_), briefly);
  co_return outcome_of(answer);
}

net::Task<Outcome> KubePods::mark(plan::Mark action) {
  co_return outcome_of(
      co_await client_->merge_patch(kube::pods.object(action.pod.key), manifest::mark_patch(action), briefly));
}

net::Task<Outcome> KubePods::tolerate_removal(plan::PodRef pod) {
  const std::string path = kube::pods.object(pod.key);
  kube::Answer answer = co_await client_->get(path);
  if (answer) answer = co_await client_->merge_patch(path, manifest::removal_toleration_patch(*answer), briefly);
  co_return outcome_of(answer);
}

net::Task<Outcome> KubePods::find_jit_config(plan::PodRef runner) {
  co_return outcome_of(co_await client_->get(kube::secrets.object(runner.key)));
}

net::Task<Outcome> KubePods::store_jit_config(plan::PodRef runner, github::JitConfig config, std::int64_t scale_set) {
  StringMap data = equipment_->proxy_variables;
  data.insert({{"jitToken", config.encoded},
               {"runnerName", runner.key.name},
               {"runnerId", std::to_string(config.runner_id)},
               {"scaleSetId", std::to_string(scale_set)}});
  Outcome stored = outcome_of_creation(
      co_await client_->create(kube::secrets.collection(runner.key.space),
                               manifest::runner_secret(runner, equipment_->secret_meta, data), briefly));
  // An admission policy may quote the object that it refuses.
  for (const std::string& value : {config.encoded, data["http_proxy"], data["https_proxy"]}) {
    if (!value.empty())
      stored.message = net::without_secret(net::without_secret(stored.message, value), to_base64(value));
  }
  stored.message = net::without_tokens(stored.message);
  co_return stored;
}

net::Task<Outcome> KubePods::sweep_after_hooks(plan::PodRef runner) {
  const std::string selector =
      "?labelSelector=" + percent_encode(formatted("{}={}", model::label::runner_pod, runner.key.name));
  Outcome overall;
  for (const kube::Resource resource : {kube::jobs, kube::secrets, kube::pods}) {
    Outcome swept = outcome_of(co_await client_->remove(resource.collection(runner.key.space) + selector, {}));
    if (!swept.ok()) overall = std::move(swept);
  }
  co_return overall;
}

net::Task<Outcome> KubePods::drop_finalizer(plan::PodRef runner) {
  co_return outcome_of(
      co_await client_->strategic_patch(kube::pods.object(runner.key), manifest::finalizer_removal(runner), briefly));
}

}  // namespace berth::control
