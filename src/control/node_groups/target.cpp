#include "control/node_groups/target.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

/// Two watches for each group are renewed at a third of this. Every write checks its own precondition.
constexpr Duration silence_patience = 3min;
/// The object's version also moves with its status.
constexpr int resize_attempts = 3;
constexpr std::string_view managed_by = "cluster.x-k8s.io/replicas-managed-by";
constexpr std::string_view autoscaler_bound = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";

explain::Statement problem_of(const model::ScaleTargetRef& ref, const kube::Error& error) {
  if (error.not_found()) return {"TargetNotFound", formatted("there is no {} in {}", ref.text(), ref.api_version)};
  return {error.status == 403 ? "Forbidden" : "TargetUnreadable", error.message};
}

std::optional<explain::Statement> objection_of(const model::ScaleTargetRef& ref, JsonView object) {
  const JsonView annotations = object["metadata"]["annotations"];
  if (annotations["cluster.x-k8s.io/paused"] || object["spec"]["paused"].boolean())
    return explain::Statement{"TargetPaused", ref.text() + " is paused"};
  // Its Cluster being paused shows only here.
  if (const JsonView paused = model::current_conditions(object["status"]).find("type", "Paused");
      paused["status"].view() == "True")
    return explain::Statement{"TargetPaused",
                              formatted("{} is paused: {}", ref.text(), printable(paused["message"].view(), 200))};
  if (annotations[managed_by] && annotations[managed_by].view() != "false")
    return explain::Statement{"ScaledByAnother", formatted("{} has the annotation {}", ref.text(), managed_by)};
  if (parse_integer(annotations[autoscaler_bound].view()).value_or(0) > 0) {
    return explain::Statement{
        "ScaledByAnother",
        formatted("{} has the annotation {}, which gives it to Cluster Autoscaler", ref.text(), autoscaler_bound)};
  }
  return std::nullopt;
}

}  // namespace

ScaleTarget::ScaleTarget(kube::Client* client, model::ScaleTargetRef ref, std::function<void()> on_change)
    : client_(client),
      ref_(std::move(ref)),
      on_change_(std::move(on_change)),
      group_path_((ref_.api_group().empty() ? "/api/" : "/apis/") + ref_.api_version) {
  scope_.spawn(net::keep_running([this] { return run(); }));
}

std::optional<explain::Statement> ScaleTarget::problem() const {
  if (problem_) return problem_;
  for (const auto* watch : {&object_watch_, &machine_watch_}) {
    if (!*watch || (*watch)->fresh()) continue;
    if (!(*watch)->problem().empty()) return explain::Statement{"TargetUnreadable", (*watch)->problem()};
    if ((*watch)->consistent()) return explain::Statement{"TargetUnreadable", "the API server has not been heard from"};
  }
  if (objection_ || net::now() >= rivalry_.yields_until()) return objection_;
  return explain::Statement{
      "ScaledByAnother",
      formatted("something keeps undoing Berth's changes to the replicas of {}. If they are in Git or "
                "a Cluster's topology, take them out there; Berth tries again after half an hour",
                ref_.text())};
}

bool ScaleTarget::loading() const {
  if (problem()) return false;
  return !replicas_ || !object_watch_ || !object_watch_->consistent() ||
         (machine_watch_ && !machine_watch_->consistent());
}

std::string ScaleTarget::scale_path() const {
  return kube::Resource{group_path_, plural_}.object(ref_.key) + "/scale";
}

void ScaleTarget::set_problem(std::optional<explain::Statement> problem) {
  problem_ = std::move(problem);
  on_change_();
}

void ScaleTarget::read_again() {
  outdated_ = true;
  outdated_signal_.notify();
}

/// An upgrade of Cluster API may end the version that the group names. What Berth reads is the same in the next.
net::Task<kube::Answer> ScaleTarget::find_version() {
  const kube::Answer served = co_await client_->get(group_path_);
  if (served || !served.error().not_found() || ref_.api_group().empty()) co_return served;
  const kube::Answer group = co_await client_->get(formatted("/apis/{}", ref_.api_group()));
  if (!group) co_return served;
  object_watch_.reset();
  machine_watch_.reset();
  selector_.clear();
  replicas_.reset();
  group_path_ = formatted("/apis/{}/{}", ref_.api_group(),
                          percent_encode(JsonView(*group)["preferredVersion"]["version"].view()));
  co_return co_await client_->get(group_path_);
}

net::Task<bool> ScaleTarget::discover() {
  const kube::Answer served = co_await find_version();
  if (!served) {
    set_problem(problem_of(ref_, served.error()));
    co_return false;
  }
  const JsonView resources = JsonView(*served)["resources"];
  for (const JsonView resource : resources.array()) {
    const std::string name = resource["name"].string();
    if (resource["kind"].view() != ref_.kind || name.contains('/')) continue;
    if (!resources.find("name", name + "/scale")) {
      set_problem({{"NotScalable", ref_.kind + " has no scale subresource"}});
    } else if (resource["namespaced"].boolean() == ref_.key.space.empty()) {
      set_problem({{"InvalidSpec", formatted("spec.scaleTargetRef.namespace: {} for {}",
                                             ref_.key.space.empty() ? "is required" : "must be empty", ref_.kind)}});
    } else {
      plural_ = name;
    }
    co_return !plural_.empty();
  }
  set_problem({{"TargetNotFound", formatted("{} has no kind {}", ref_.api_version, ref_.kind)}});
  co_return false;
}

/// The scale subresource cannot be watched, and only it knows where the object keeps its replicas.
void ScaleTarget::watch_object() {
  const auto on_health = [this] {
    if (object_watch_ && !object_watch_->problem().empty()) read_again();
    on_change_();
  };
  object_watch_.emplace(client_, kube::WatchOptions{.resource = {group_path_, plural_},
                                                    .space = ref_.key.space,
                                                    .field_selector = "metadata.name=" + ref_.key.name,
                                                    .stale_after = silence_patience,
                                                    .on_object = [this](JsonView object, bool) { observe(object); },
                                                    .on_removal = [this](const model::Key&) { read_again(); },
                                                    .on_health = on_health});
}

net::Task<> ScaleTarget::run() {
  net::Backoff backoff(200ms, 30s);
  while (true) {
    if (!object_watch_) {
      while (!co_await discover()) co_await net::sleep(backoff.next());
      watch_object();
      outdated_ = true;
    }
    while (!outdated_) co_await outdated_signal_.wait();
    outdated_ = false;
    auto turn = co_await turn_.acquire();
    const kube::Answer scale = co_await read_scale();
    if (!scale && scale.error().not_found()) co_await find_version();
    turn.reset();
    if (scale) backoff.reset();
    // The watch tells when a missing object comes.
    if (scale || scale.error().not_found() || outdated_) continue;
    co_await outdated_signal_.wait(backoff.next());
    outdated_ = true;
  }
}

net::Task<kube::Answer> ScaleTarget::read_scale() {
  kube::Answer scale = co_await client_->get(scale_path());
  if (scale) {
    take_scale(*scale);
  } else {
    set_problem(problem_of(ref_, scale.error()));
  }
  co_return scale;
}

void ScaleTarget::take_scale(JsonView scale) {
  replicas_ = static_cast<int>(scale["spec"]["replicas"].integer());
  rivalry_.note_replicas(*replicas_, net::now());
  if (net::now() < rivalry_.yields_until()) rivalry_end_.after(rivalry_.yields_until() - net::now(), on_change_);
  const std::string selector = scale["status"]["selector"].string();
  if (ref_.has_machines() && selector.empty()) {
    set_problem({{"TargetNotReconciled", ref_.text() + " has no status.selector; is Cluster API running?"}});
    return;
  }
  if (ref_.has_machines() && selector != selector_) {
    selector_ = selector;
    machines_.clear();
    const auto forget = [this](const model::Key& key) {
      machines_.erase(key.name);
      on_change_();
    };
    machine_watch_.emplace(client_,
                           kube::WatchOptions{.resource = machine_kind(),
                                              .space = ref_.key.space,
                                              .label_selector = selector,
                                              .stale_after = silence_patience,
                                              .on_object = [this](JsonView object, bool) { observe_machine(object); },
                                              .on_removal = forget,
                                              .on_health = on_change_});
  }
  set_problem(std::nullopt);
}

void ScaleTarget::observe(JsonView object) {
  objection_ = objection_of(ref_, object);
  read_again();
}

void ScaleTarget::observe_machine(JsonView object) {
  model::Machine machine = model::decode_machine(object);
  model::Machine& known = machines_[machine.name];
  if (known == machine) return;
  known = std::move(machine);
  on_change_();
}

net::Task<kube::Answer> ScaleTarget::resize(int from, int to) {
  const auto turn = co_await turn_.acquire();
  kube::Answer answer;
  for (int attempt = 0; attempt < resize_attempts; ++attempt) {
    answer = co_await read_scale();
    if (!answer) break;
    if (replicas_ != from) {
      co_return std::unexpected(
          kube::Error{.status = 409, .message = formatted("the replicas are now {}, not {}", replicas_.value(), from)});
    }
    const JsonObject version{{"resourceVersion", JsonView(*answer)["metadata"]["resourceVersion"].view()}};
    const Json patch{{"metadata", version}, {"spec", JsonObject{{"replicas", to}}}};
    answer = co_await client_->merge_patch(scale_path(), patch);
    if (answer || !answer.error().conflict()) break;
  }
  if (answer) {
    rivalry_.note_write(from, to, net::now());
    take_scale(*answer);
  } else {
    // The write may have landed all the same.
    replicas_.reset();
    read_again();
  }
  co_return answer;
}

net::Task<kube::Answer> ScaleTarget::name_machine(const plan::ObjectRef& machine, bool named) {
  JsonObject annotations;
  annotations[model::group_annotation::delete_machine] = named ? Json(model::group_annotation::by_berth) : Json();
  return client_->merge_patch(machine_kind().object({ref_.key.space, machine.name}),
                              JsonObject{{"metadata", JsonObject{{"uid", machine.uid}, {"annotations", annotations}}}});
}

net::Task<std::expected<model::Machines, kube::Error>> ScaleTarget::list_machines() {
  const kube::Answer list =
      co_await client_->get(machine_kind().collection(ref_.key.space) + "?labelSelector=" + percent_encode(selector_));
  if (!list) co_return std::unexpected(list.error());
  model::Machines machines;
  for (const JsonView item : JsonView(*list)["items"].array())
    machines[item["metadata"]["name"].string()] = model::decode_machine(item);
  co_return machines;
}

}  // namespace berth::control
