// Random templates on random clusters: the API server and the scheduler must treat a placeholder as they do its pod.

#include <cstdlib>
#include <iostream>
#include <random>

#include "control/setup/dry_runs.hpp"
#include "tests/e2e/injector.hpp"

namespace berth::e2e {
namespace {

using Choices = std::initializer_list<std::string_view>;
using model::Role;

constexpr int spaces = 24;
constexpr int cases_per_round = 40;

/// Draws from few values, so that limits and selectors are met and missed often enough.
class Draw {
 public:
  explicit Draw(unsigned seed) : random_(seed) {}

  bool chance(unsigned percent) { return random_() % 100 < percent; }
  int below(int count) { return static_cast<int>(random_() % static_cast<unsigned>(count)); }
  std::string_view pick(Choices choices) { return *(choices.begin() + random_() % choices.size()); }

  Json node() {
    JsonObject node{{"cpu", pick({"2", "3", "4", "8"})}, {"memory", pick({"2Gi", "8Gi"})}};
    node["labels"] = JsonObject{{"zone", pick({"east", "east", "west"})}, {"boxed", pick({"true", "true", "false"})}};
    if (chance(15)) node["taints"] = JsonArray(1, "dedicated=ci:NoSchedule");
    if (chance(60)) node["resources"] = JsonObject{{"a.example/gpu", "1"}};
    return node;
  }

  Json pool_template() {
    JsonObject spec;
    array_at(spec, "containers").push_back(container("runner"));
    if (chance(40)) array_at(spec, "containers").push_back(container("helper"));
    for (int left = below(3); left > 0; --left) {
      JsonObject init = container(formatted("init-{}", left));
      if (chance(40)) init["restartPolicy"] = "Always";
      array_at(spec, "initContainers").push_back(init);
    }
    if (chance(20)) spec["containers"].at(0).as_object()["ports"] = yaml("[{containerPort: 80, hostPort: 8080}]");
    if (chance(10)) spec["resources"] = yaml("requests: {cpu: 3}");
    if (chance(20)) spec["runtimeClassName"] = "boxed";
    if (chance(20)) spec["nodeSelector"] = JsonObject{{"zone", pick({"east", "west"})}};
    if (chance(30)) spec["tolerations"] = yaml("[{key: dedicated, operator: Exists}]");
    if (chance(20)) spec["volumes"] = yaml("[{name: cache, persistentVolumeClaim: {claimName: cache}}]");
    if (chance(15)) {
      spec["affinity"] = yaml(R"(podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
        {topologyKey: kubernetes.io/hostname, namespaceSelector: {}, labelSelector: {matchLabels: {app: resident}}}]})");
    }
    JsonObject labels;
    if (chance(85)) labels["team"] = "ci";
    if (chance(25)) labels["no-mesh"] = "true";
    if (chance(15)) labels["noisy"] = "true";
    return {{"metadata", JsonObject{{"labels", labels}}}, {"spec", spec}};
  }

 private:
  JsonObject container(const std::string& name) {
    JsonObject resources;
    const std::string_view side = pick({"requests", "requests", "limits"});
    if (name == "runner" || chance(80))
      object_at(resources, side)["cpu"] = pick({"50m", "250m", "500m", "1", "1500m", "2"});
    if (chance(50)) object_at(resources, "requests")["memory"] = pick({"128Mi", "1Gi"});
    if (chance(6)) object_at(resources, "limits")["a.example/gpu"] = "1";
    return {{"name", name}, {"image", "localhost/" + name}, {"resources", resources}};
  }

  std::mt19937 random_;
};

/// Webhooks of the kinds that are met: some look before they add, and some do their work on every pod again.
void mutate(JsonObject& pod, std::string_view kind) {
  const Json before = pod;
  JsonObject& spec = object_at(pod, "spec");
  const bool has_mesh = static_cast<bool>(at(before, "spec.containers").find("name", "mesh"));
  const bool opts_out = static_cast<bool>(at(before, "metadata.labels.no-mesh"));
  if (!opts_out && (kind == "naive" || (kind == "careful" && !has_mesh))) append_sidecar(pod, "mesh", "500m");
  if (kind == "numbered")
    append_sidecar(pod, formatted("mesh-{}", at(before, "spec.containers").array().size()), "250m");
  if (kind == "selector") object_at(spec, "nodeSelector")["zone"] = "east";
  if (kind == "toleration") array_at(spec, "tolerations").push_back(yaml("{key: dedicated, operator: Exists}"));
  if (kind == "by-name" && at(before, "spec.containers.0.name").view() == "runner")
    object_at(object_at(spec["containers"].at(0).as_object(), "resources"), "requests")["ephemeral-storage"] = "1Gi";
}

class Twin : public World {
 protected:
  struct Case {
    std::string story;
    model::Key real;
    model::Key twin;
  };

  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(start_sandbox());
    client_.emplace(kube::load_kubeconfig({file("kubeconfig")}, "").value());
    observe_pods([this](JsonView pod) {
      const bool refused = pod["status"]["conditions"].find("type", "PodScheduled")["reason"].view() == "Unschedulable";
      if (refused || pod["spec"]["nodeName"]) is_bound_[kube::key_of(pod)] = !refused;
    });
  }

  void create(std::string_view path, std::string_view object) {
    auto made = net::run_until_done(client_->create(std::string(path), yaml(object)));
    ASSERT_TRUE(made) << made.error().message;
  }

  void add_space(Draw& draw, const std::string& space) {
    webhooks_[space] = draw.pick({"", "careful", "naive", "numbered", "selector", "toleration", "by-name"});
    create("/api/v1/namespaces",
           formatted("metadata: {{name: {}, labels: {{policy: '{}', pod-security.kubernetes.io/enforce: {}}}}}", space,
                     draw.chance(40), draw.pick({"privileged", "privileged", "baseline"})));
    create(kube::service_accounts.collection(space), "metadata: {name: linux-berth-runner}");
    const std::string_view limits = draw.pick(
        {"", "", "{type: Container, defaultRequest: {cpu: 250m, memory: 64Mi}}",
         "{type: Container, max: {cpu: 1500m}, defaultRequest: {cpu: 100m}}", "{type: Container, min: {cpu: 100m}}",
         "{type: Container, default: {cpu: 2}, defaultRequest: {cpu: 1}, maxLimitRequestRatio: {cpu: 8}}",
         "{type: Container, default: {cpu: 2}, defaultRequest: {cpu: 250m}}, {type: Pod, max: {cpu: 5}}"});
    stories_[space] = formatted("webhook: {}; limits: {}", webhooks_[space], limits);
    if (!limits.empty())
      create(kube::limit_ranges.collection(space),
             formatted("{{metadata: {{name: limits}}, spec: {{limits: [{}]}}}}", limits));
    create(kube::volumes.collection(""), formatted(R"({{metadata: {{name: {}}}, spec: {{capacity: {{storage: 1Gi}},
      accessModes: [ReadWriteMany], nfs: {{server: localhost, path: /cache}}, nodeAffinity: {{required: {{nodeSelectorTerms:
      [{{matchExpressions: [{{key: zone, operator: In, values: [{}]}}]}}]}}}}}}}})",
                                                   space, draw.pick({"east", "west"})));
    create(kube::volume_claims.collection(space),
           formatted(R"({{metadata: {{name: cache}}, spec: {{storageClassName: "",
      volumeName: {}, accessModes: [ReadWriteMany], resources: {{requests: {{storage: 1Gi}}}}}}}})",
                     space));
  }

  /// Each case has two nodes that are alike, one for each of its pods.
  void add_nodes(Draw& draw, int pair) {
    const Json node = draw.node();
    const std::string_view resident =
        draw.pick({"", "", "spec: {containers: [{name: a, image: idle, ports: [{containerPort: 80, hostPort: 8080}]}]}",
                   "metadata: {labels: {app: resident}}",
                   R"(spec: {affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [
           {topologyKey: kubernetes.io/hostname, namespaceSelector: {}, labelSelector: {matchLabels: {noisy: "true"}}}]}}})"});
    for (const char* side : {"real", "twin"}) {
      const std::string name = formatted("{}-{}", side, pair);
      control("/nodes", to_text(merged(node, JsonObject{{"name", name}})));
      if (resident.empty()) continue;
      const Json pod = yaml(formatted(
          "{{metadata: {{name: {0}}}, spec: {{nodeName: {0}, containers: [{{name: a, image: idle}}]}}}}", name));
      create(kube::pods.collection("default"), to_text(merged(pod, yaml(resident))));
    }
  }

  void set_up_cluster(Draw& draw) {
    for (int pair = 0; pair < cases_per_round; ++pair) add_nodes(draw, pair);
    for (int space = 0; space < spaces; ++space) add_space(draw, formatted("space-{}", space));
    apply(R"({apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: boxed}, handler: boxed,
      overhead: {podFixed: {cpu: 250m}}, scheduling: {nodeSelector: {boxed: "true"}}})");
    apply(injector_.configuration());
    apply(R"({apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: team},
      spec: {validations: [{expression: "'team' in object.metadata.labels", message: pods need a team}], matchConstraints:
      {resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}]}}})");
    apply(
        R"({apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: team},
      spec: {policyName: team, validationActions: [Deny], matchResources: {namespaceSelector: {matchLabels: {policy: "true"}}}}})");
    ASSERT_EQ(kubectl({"label", "namespace", "default", "policy=true"}).exit_code, 0);
    const Json trial = yaml(
        "{apiVersion: v1, kind: Pod, metadata: {name: a, labels: {a: b}}, spec: {containers: [{name: a, image: "
        "idle}]}}");
    EVENTUALLY(try_apply(trial, {"--dry-run=server"}).text.contains("need a team") && was_called_);
    const auto is_bound = [](JsonView claim) { return claim["status"]["phase"].view() == "Bound"; };
    EVENTUALLY(std::ranges::count_if(list(kube::volume_claims), is_bound) == spaces);
  }

  kube::Answer send(const manifest::Blueprint& blueprint, const manifest::Owner& owner, const plan::NewPod& pod) {
    Json object = manifest::make_pod(blueprint, owner, pod, "1");
    for (const char* key : {"ownerReferences", "finalizers"}) object.at("metadata").as_object().erase(key);
    return net::run_until_done(client_->create(kube::pods.collection(owner.key.space), std::move(object)));
  }

  /// Unset if the real pod is not admitted.
  std::optional<Case> begin(Draw& draw, int number) {
    const manifest::Owner owner{
        .key = {formatted("space-{}", draw.below(spaces)), "linux"}, .uid = "1", .account_uid = "2"};
    JsonObject fields{{"template", draw.pool_template()}};
    if (draw.chance(25)) fields["reserve"] = yaml("prepull: [localhost/job]");
    const Json pool = pool_object("linux", to_text(fields));
    const auto spec = std::make_shared<const model::PoolSpec>(model::decode_pool_spec(pool).spec);
    Case made{formatted("case {}; {}; {}", number, stories_[owner.key.space], to_text(fields)),
              {owner.key.space, formatted("real-{}", number)},
              {owner.key.space, formatted("twin-{}", number)}};
    SCOPED_TRACE(made.story);
    const int pair = number % cases_per_round;
    const kube::Answer real = send(manifest::draw_blueprint(*spec, owner, {}), owner,
                                   {.name = made.real.name, .role = Role::runner, .node = formatted("real-{}", pair)});
    const auto judged = net::run_until_done(control::judge_pods(&*client_, spec, owner, {}));
    EXPECT_EQ(judged.has_value(), real.has_value()) << (judged ? real.error().message : judged.error().problem.message);
    if (!real) ++verdicts_["refused"];
    if (!real || !judged) return std::nullopt;
    const kube::Answer twin =
        send(*judged->blueprint, owner, {.name = made.twin.name, .node = formatted("twin-{}", pair)});
    EXPECT_TRUE(twin) << twin.error().message;
    if (!twin) return std::nullopt;
    const model::Resources held = model::room_taken(*twin);
    const model::Resources needed = model::room_taken(*real);
    EXPECT_TRUE(held.fits_in(needed) && needed.fits_in(held)) << to_text(held.to_json()) << to_text(needed.to_json());
    ++verdicts_[judged->blueprint->admitted.runner.recipe == 0 ? "first recipe" : "other recipe"];
    return made;
  }

  void finish(const Case& made) {
    // The scheduler may have turned one down before it saw the last round's pods go.
    const auto agree = [&] {
      return is_bound_.contains(made.real) && is_bound_.contains(made.twin) &&
             is_bound_[made.real] == is_bound_[made.twin];
    };
    ASSERT_TRUE(eventually(agree)) << made.story;
    ++verdicts_[is_bound_[made.real] ? "bound" : "unschedulable"];
    for (const model::Key& key : {made.real, made.twin})
      EXPECT_TRUE(net::run_until_done(client_->remove(kube::pods.object(key), {.at_once = true})));
  }

  std::map<std::string, int> verdicts_;

 private:
  std::optional<kube::Client> client_;
  std::map<std::string, std::string> webhooks_;
  std::map<std::string, std::string> stories_;
  std::map<model::Key, bool> is_bound_;
  bool was_called_ = false;
  Injector injector_{[this](JsonObject& pod, bool) {
    was_called_ = true;
    mutate(pod, webhooks_[JsonView(pod["metadata"])["namespace"].string()]);
  }};
};

int number_from(const char* variable, int usual) {
  const char* text = std::getenv(variable);
  return static_cast<int>(parse_integer(text != nullptr ? text : "").value_or(usual));
}

TEST_F(Twin, IsAdmittedAndBoundExactlyWhenItsPodIsAndTakesTheSameRoom) {
  const int seed = number_from("BERTH_SEED", 1);
  const int count = number_from("BERTH_CASES", 2 * cases_per_round);
  SCOPED_TRACE(formatted("BERTH_SEED={}", seed));
  Draw draw(static_cast<unsigned>(seed));
  ASSERT_NO_FATAL_FAILURE(set_up_cluster(draw));
  for (int first = 0; first < count; first += cases_per_round) {
    std::vector<Case> round;
    for (int number = first; number < first + cases_per_round; ++number) {
      if (auto made = begin(draw, number)) round.push_back(std::move(*made));
    }
    for (const Case& made : round) ASSERT_NO_FATAL_FAILURE(finish(made));
  }
  for (const char* kind : {"refused", "bound", "unschedulable", "first recipe", "other recipe"}) {
    std::cout << kind << ": " << verdicts_[kind] << "\n";
    EXPECT_GE(verdicts_[kind], count / 10) << "too few cases of: " << kind;
  }
}

}  // namespace
}  // namespace berth::e2e
