// Berth's verdict on whether a pod fits a node, beside the real scheduler's.

#include <cstdlib>
#include <random>

#include "model/shape.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using Choices = std::initializer_list<std::string_view>;

/// Draws from few values, so that selectors match and requests meet a node's limits exactly often enough.
class Generator {
 public:
  explicit Generator(unsigned seed) : random_(seed) {}

  Json node(const std::string& name) {
    JsonObject labels;
    for (const std::string_view key : {"zone", "tier", "rank"}) {
      if (chance(75)) labels[key] = label_value();
    }
    JsonArray taints;
    for (const std::string_view key : {"burst", "gpu"}) {
      if (!chance(20)) continue;
      const std::string_view value = pick({"", "a"});
      taints.emplace_back(formatted("{}={}:{}", key, value, pick({"NoSchedule", "NoExecute", "PreferNoSchedule"})));
    }
    JsonObject more{{"ephemeral-storage", pick({"1Gi", "3G"})}};
    if (chance(60)) more["a.example/gpu"] = pick({"1", "4"});
    if (chance(60)) more["hugepages-2Mi"] = pick({"4Mi", "8Mi"});
    return {{"name", name},
            {"cpu", pick({"1", "1500m", "2", "4"})},
            {"memory", pick({"0.3Gi", "1Gi", "2G", "4Gi"})},
            {"pods", chance(20) ? 2 : 110},
            {"resources", more},
            {"labels", labels},
            {"taints", taints}};
  }

  /// It is kept to one node by its selector, which leaves its affinity free.
  Json pod_spec(const std::string& node) {
    JsonObject spec{{"nodeSelector", JsonObject{{"kubernetes.io/hostname", node}}}};
    if (chance(10)) object_at(spec, "nodeSelector")["zone"] = label_value();
    if (chance(45)) {
      object_at(object_at(spec, "affinity"), "nodeAffinity")["requiredDuringSchedulingIgnoredDuringExecution"] =
          JsonObject{{"nodeSelectorTerms", some(1, 2, [&](int) { return term(node); })}};
    }
    spec["tolerations"] = some(0, 3, [&](int) { return toleration(); });
    spec["containers"] = some(1, 2, [&](int index) { return container(formatted("app-{}", index)); });
    spec["initContainers"] = some(0, 2, [&](int index) {
      JsonObject init = container(formatted("init-{}", index));
      if (chance(50)) init["restartPolicy"] = "Always";
      return init;
    });
    if (chance(20)) spec["resources"] = pod_resources();
    if (chance(15)) {
      spec["runtimeClassName"] = "heavy";
      spec["overhead"] = JsonObject{{"cpu", "250m"}, {"memory", "0.1Gi"}};
    }
    return spec;
  }

 private:
  bool chance(unsigned percent) { return random_() % 100 < percent; }
  std::string_view pick(Choices choices) { return *(choices.begin() + random_() % choices.size()); }
  std::string_view label_value() { return pick({"a", "", "2", "10", "010"}); }

  JsonArray some(unsigned least, unsigned most, const std::function<JsonObject(int)>& make) {
    JsonArray all;
    for (auto left = least + random_() % (most - least + 1); left > 0; --left)
      all.push_back(make(static_cast<int>(left)));
    return all;
  }

  JsonObject expression() {
    const std::string_view comparison = pick({"In", "NotIn", "NotIn", "Exists", "Exists", "DoesNotExist", "Gt", "Lt"});
    JsonArray values;
    if (!comparison.contains("Exist"))
      values.emplace_back(comparison.ends_with('t') ? pick({"2", "9", "a"}) : label_value());
    if (comparison.ends_with("In") && chance(50)) values.emplace_back(label_value());
    return {{"key", pick({"zone", "tier", "rank"})}, {"operator", comparison}, {"values", values}};
  }

  JsonObject term(const std::string& node) {
    JsonObject made{{"matchExpressions", some(0, 2, [&](int) { return expression(); })}};
    if (chance(20)) {
      array_at(made, "matchFields")
          .push_back(JsonObject{{"key", "metadata.name"},
                                {"operator", pick({"In", "NotIn"})},
                                {"values", JsonArray(1, Json(pick({node, "elsewhere"})))}});
    }
    return made;
  }

  JsonObject toleration() {
    const std::string_view key = pick({"", "burst", "gpu"});
    const std::string_view comparison = key.empty() ? "Exists" : pick({"", "Equal", "Exists"});
    return {{"key", key},
            {"operator", comparison},
            {"value", comparison == "Exists" ? "" : pick({"", "a"})},
            {"effect", pick({"", "NoSchedule", "NoExecute", "PreferNoSchedule"})}};
  }

  JsonObject container(const std::string& name) {
    JsonObject resources;
    const auto ask = [&](std::string_view resource, Choices amounts) {
      const std::string_view side = pick({"requests", "requests", "limits"});
      object_at(resources, side)[resource] = pick(amounts);
    };
    ask("cpu", {"0", "100m", "250m", "0.5", "1"});
    if (chance(70)) ask("memory", {"0.1Gi", "0.1Gi", "128Mi", "5e8", "1Gi"});
    if (chance(10)) ask("ephemeral-storage", {"512Mi", "1500M"});
    if (chance(8)) object_at(resources, "limits")["a.example/gpu"] = pick({"0", "1", "2"});
    if (chance(8)) object_at(resources, "limits")["hugepages-2Mi"] = "2Mi";
    return {{"name", name}, {"image", "idle"}, {"resources", resources}};
  }

  JsonObject pod_resources() {
    JsonObject resources;
    const std::string_view side = pick({"requests", "limits"});
    object_at(resources, side)["cpu"] = pick({"1", "2"});
    if (chance(50)) object_at(resources, side)["memory"] = pick({"1Gi", "2G"});
    if (chance(40)) object_at(resources, "limits")["hugepages-2Mi"] = pick({"4Mi", "6Mi"});
    return resources;
  }

  std::mt19937 random_;
};

class Fit : public World {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(start_sandbox());
    client_.emplace(kube::load_kubeconfig({file("kubeconfig")}, "").value());
    apply(R"({apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: heavy}, handler: heavy,
      overhead: {podFixed: {cpu: 250m, memory: 0.1Gi}}})");
    observe_pods([this](JsonView pod) {
      const bool refused = pod["status"]["conditions"].find("type", "PodScheduled")["reason"].view() == "Unschedulable";
      if (refused || pod["spec"]["nodeName"]) bound_[pod["metadata"]["name"].string()] = !refused;
    });
  }

  /// Gives one pod to each node, and compares the verdicts. Pods that are bound stay, and take their room.
  void compare(const std::map<std::string, Json>& specs) {
    std::map<std::string, std::string> nodes_by_pod;
    for (const auto& [node, spec] : specs) {
      const std::string name = formatted("pod-{}", ++serial_);
      const auto stored = net::run_until_done(client_->create(
          kube::pods.collection("default"), JsonObject{{"metadata", JsonObject{{"name", name}}}, {"spec", spec}}));
      // Some draws ask for less at the pod's level than its containers do.
      if (!stored && stored.error().status == 422) continue;
      ASSERT_TRUE(stored) << stored.error().message;
      EXPECT_EQ(to_text(model::effective_requests(spec).to_json()),
                to_text(model::effective_requests(at(*stored, "spec")).to_json()))
          << "before and after defaulting: " << to_text(spec);
      nodes_by_pod[name] = node;
    }
    EVENTUALLY(std::ranges::all_of(nodes_by_pod, [&](const auto& entry) { return bound_.contains(entry.first); }));
    for (const auto& [pod, name] : nodes_by_pod) {
      model::Node& node = nodes_.at(name);
      const model::PodShape shape = model::decode_shape(specs.at(name));
      const model::Resources size = with_pod_slot(shape.requests);
      const bool suited = suits(node, shape);
      const bool fits = suited && size.fits_in(node.allocatable);
      EXPECT_EQ(fits, bound_.at(pod)) << pod << " on " << name << ", which " << misfit(node, node.allocatable, shape)
                                      << "\nroom: " << to_text(node.allocatable.to_json())
                                      << "\npod: " << to_text(specs.at(name));
      EXPECT_EQ(fits, misfit(node, node.allocatable, shape).empty());
      ++verdicts_[fits ? "fits" : (suited ? "no room" : "unsuited")];
      bound_.at(pod) ? void(node.allocatable -= size) : remove(kube::pods, pod);
    }
  }

  void add(const Json& description) {
    control("/nodes", to_text(description));
    const Json object = get(kube::nodes, at(description, "name").view());
    nodes_[at(description, "name").string()] = model::decode_node(object);
  }

  /// A pod could otherwise be refused for a node that the scheduler has not seen yet.
  void await_scheduler(const std::string& newest_node) {
    add({{"name", newest_node}, {"cpu", 1}, {"memory", "1Gi"}});
    apply(formatted(
        "{{apiVersion: v1, kind: Pod, metadata: {{name: {0}}}, spec: {{containers: [{{name: a, image: idle}}], "
        "nodeSelector: {{kubernetes.io/hostname: {0}}}}}}}",
        newest_node));
    EVENTUALLY(bound_.contains(newest_node) && bound_.at(newest_node));
  }

  [[nodiscard]] int verdicts(const std::string& kind) { return verdicts_[kind]; }

 private:
  std::optional<kube::Client> client_;
  /// `allocatable` is what is left.
  model::Nodes nodes_;
  std::map<std::string, bool> bound_;
  std::map<std::string, int> verdicts_;
  int serial_ = 0;
};

TEST_F(Fit, VerdictsOnRandomPodsAndNodesAreTheSchedulers) {
  const char* chosen = std::getenv("BERTH_SEED");
  const auto seed = static_cast<unsigned>(parse_integer(chosen != nullptr ? chosen : "").value_or(1));
  SCOPED_TRACE(formatted("BERTH_SEED={}", seed));
  Generator generator(seed);
  std::map<std::string, Json> specs;
  for (int index = 0; index < 60; ++index) {
    const std::string name = formatted("node-{}", index);
    add(generator.node(name));
    specs[name] = nullptr;
  }
  add({{"name", "tenths"}, {"cpu", 1}, {"memory", "1Gi"}});
  ASSERT_NO_FATAL_FAILURE(await_scheduler("last"));

  for (int round = 0; round < 10; ++round) {
    for (auto& [node, spec] : specs) spec = generator.pod_spec(node);
    auto all = specs;
    // Ten tenths do not fit, since the scheduler rounds each up to a whole byte.
    all["tenths"] = yaml(R"({nodeSelector: {kubernetes.io/hostname: tenths},
      containers: [{name: a, image: idle, resources: {requests: {memory: 0.1Gi}}}]})");
    ASSERT_NO_FATAL_FAILURE(compare(all));
  }
  for (const char* kind : {"fits", "no room", "unsuited"}) {
    RecordProperty(kind, verdicts(kind));
    EXPECT_GE(verdicts(kind), 50) << "too few cases of: " << kind;
  }
  EXPECT_EQ(figure("kubelet.rejectedPods"), 0);
}

}  // namespace
}  // namespace berth::e2e
