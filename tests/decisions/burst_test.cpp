// Burst placement, the scale-up delay and the way back to fixed nodes.
#include "base/text.hpp"
#include "explain/words.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

std::string bursting(std::string_view placement, std::string_view more = "") {
  return formatted(
      "{{sizing: {{uniform: {{nodes: 1, allocatable: {{cpu: 8, memory: 64Gi}}}}}}, placement: {{burst: "
      "{{nodeLabelKey: spot, maxRunners: 9}}, {}}}, {}}}",
      placement, more);
}

/// "selector | required terms | preferred terms | tolerations", in a few words.
std::string placement_of(std::string_view spec) {
  const manifest::Blueprint blueprint = blueprint_of(spec);
  const JsonView pod = JsonView(blueprint.runner)["spec"];
  for (const char* field : {"nodeSelector", "affinity", "tolerations"})
    EXPECT_EQ(JsonView(blueprint.runner_placeholder)["spec"][field].json(), pod[field].json()) << field;
  const auto words = [](JsonView term) {
    Words all;
    for (const JsonView it : term["matchExpressions"].array())
      all.push_back(formatted("{} {}{}", it["key"].view(), it["operator"].view(), join(it["values"].strings(), "+")));
    return "[" + join(all, ", ") + "]";
  };
  std::string text;
  for (const auto& [key, value] : pod["nodeSelector"].string_map()) text += formatted("{}={} ", key, value);
  text += "|";
  for (const JsonView term : model::required_terms(pod).array()) text += words(term);
  text += "|";
  for (const JsonView term : pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"].array())
    text += term["weight"].scalar() + words(term["preference"]);
  text += "|";
  for (const JsonView toleration : pod["tolerations"].array()) text += toleration["key"].string() + " ";
  return text;
}

TEST(Burst, NarrowsTheTemplatesOwnPlacement) {
  const std::string_view own_terms =
      R"(template: {spec: {affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution:
    {nodeSelectorTerms: [{matchExpressions: [{key: ssd, operator: Exists}]}, {matchExpressions: [{key: gpu, operator: Exists}]}, {}]}}}}})";
  const std::vector<std::pair<std::string, std::string_view>> cases{
      {"{placement: {eligibility: {ci: '1', os: a}}, template: {spec: {nodeSelector: {os: b}}}}",
       "ci=1 kubernetes.io/os=linux os=b |||"},
      {bursting("eligibility: {ci: '1'}", "template: {spec: {nodeSelector: {os: b}}}"),
       "kubernetes.io/os=linux os=b |[ci In1][spot Exists]|100[spot DoesNotExist]|"},
      {bursting(""), "kubernetes.io/os=linux ||100[spot DoesNotExist]|"},
      {R"({template: {spec: {tolerations: [{key: own}]}}, placement: {eligibility: {ci: '1'}, burst:
         {nodeLabelKey: spot, nodeLabelValues: ['1', '2'], tolerations: [{key: spot}], maxRunners: 1, exclusive: true}}})",
       "kubernetes.io/os=linux |[spot In1+2]||own spot "},
      {bursting("eligibility: {ci: '1'}", own_terms),
       "kubernetes.io/os=linux |[ssd Exists, ci In1][gpu Exists, ci In1][][ssd Exists, spot Exists][gpu Exists, spot "
       "Exists][]|100[spot "
       "DoesNotExist]|"}};
  for (const auto& [spec, placement] : cases) EXPECT_EQ(placement_of(spec), placement) << spec;
}

plan::NewPod next_placeholder(Scene& scene, Duration later) {
  scene.after(later);
  EXPECT_EQ(scene.book().state().pods.size(), 1);
  return scene.made.back();
}

/// Node a is the only one, and is full.
void fill(Scene& scene) {
  scene.add_node({"a", {{"kubernetes.io/hostname", "host-a"}, {"ci", "1"}}});
  scene.crowd(8);
}

TEST(Delay, AppliesOnceAndAReplacementDoesNotRestartIt) {
  Scene scene(bursting("eligibility: {ci: '1'}, scaleUpDelay: 12m"));
  fill(scene);
  EXPECT_THAT(next_placeholder(scene, 0s).held_to.value(), ElementsAre("host-a"));
  EXPECT_EQ(explain::in_words(scene.last.room_wait.value()).reason, "ScaleUpDelayed");
  EXPECT_EQ(next_placeholder(scene, 5min).waited, 5min) << "it timed out";
  scene.now += 1min;
  scene.remove(scene.made.back().name);
  EXPECT_EQ(next_placeholder(scene, 0s).waited, 6min) << "somebody deleted it";
  EXPECT_TRUE(next_placeholder(scene, 6min - 1s).held_to);
  EXPECT_FALSE(next_placeholder(scene, 1s).held_to);
  EXPECT_EQ(explain::in_words(scene.last.room_wait.value()).reason, "Unschedulable");

  scene.crowd(0);
  scene.change(scene.made.back().name, [](model::Pod& pod) {
    pod.node = "a";
    pod.phase = Phase::running;
  });
  scene.hear(1, 0);
  scene.settle();
  EXPECT_FALSE(scene.made.end()[-2].held_to) << "the runner";
  EXPECT_TRUE(scene.made.back().held_to) << "the next slot has a wait of its own";
}

TEST(Delay, OnlyAsManyPlaceholdersAreReplacedAsANewNodeHasRoomFor) {
  Scene scene(bursting("scaleUpDelay: 1m", "reserve: {spare: 6}"));
  fill(scene);
  scene.settle();
  scene.add_node({"b", {{"kubernetes.io/hostname", "host-b"}, {"spot", ""}}}, "{cpu: 2, memory: 64Gi, pods: 110}");
  const plan::Plan plan = scene.decide();
  EXPECT_EQ(
      std::ranges::count_if(plan.actions, [](const auto& it) { return std::holds_alternative<plan::Release>(it); }), 2);
}

TEST(Burst, OnlyABurstNodeIsBoughtAndFixedRoomIsStillUsed) {
  Scene scene(bursting(""));
  fill(scene);
  const plan::NewPod waiting = next_placeholder(scene, 0s);
  const Json pod = manifest::make_pod(blueprint_of(bursting("")), {.key = {"ci", "linux"}}, waiting, "", nullptr);
  EXPECT_EQ(JsonView(pod)["spec"]["affinity"]["nodeAffinity"].json(),
            yaml(R"({preferredDuringSchedulingIgnoredDuringExecution: [],
    requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: Exists}]}]}})"))
      << "with the preference for fixed nodes, Karpenter buys those or none";

  scene.crowd(7);
  EXPECT_THAT(next_placeholder(scene, 2s).held_to.value(), ElementsAre("host-a"));
  EXPECT_TRUE(next_placeholder(scene, 2s).burst_only) << "the scheduler has turned it down all the same";
  EXPECT_THAT(scene.after(50s), IsEmpty());
  EXPECT_TRUE(next_placeholder(scene, 10s).held_to);
}

TEST(Burst, TwoPlaceholdersThatTheSchedulerKeepsOutOfOneRoomDoNotReplaceEachOther) {
  Scene scene(bursting("", "reserve: {spare: 2}"));
  fill(scene);
  scene.crowd(6);
  scene.settle();
  ASSERT_EQ(scene.made.size(), 2);
  scene.crowd(7);
  scene.change(scene.made.back().name, [](model::Pod& pod) { pod.unschedulable = {}; });
  EXPECT_THAT(scene.settle(), IsEmpty());
}

TEST(Burst, FixedRoomThatIsGatheredForAnotherPoolCallsNoPlaceholderBack) {
  Scene scene(bursting("", "reserve: {spare: 1}"));
  fill(scene);
  ASSERT_TRUE(next_placeholder(scene, 0s).burst_only);
  scene.configure("template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 8}}}]}}", "large");
  scene.add({.name = "beacon", .node = "", .pool = "large", .slot = "beacon"});
  scene.change("beacon", [](model::Pod& pod) {
    pod.purpose = model::Purpose::beacon;
    pod.pinned_to = "a";
  });
  scene.crowd(4);
  EXPECT_THAT(scene.after(2s), IsEmpty());
  scene.remove("beacon");
  EXPECT_TRUE(next_placeholder(scene, 2s).held_to);
}

TEST(Burst, JobsTakeFixedSlotsFirst) {
  Scene scene(bursting("", "reserve: {spare: 2}"));
  scene.add_node({"b", {{"spot", ""}}});
  scene.add({.name = "far", .node = "b"});
  scene.now += 1s;
  scene.add_slots(1);
  scene.hear(1, 0);
  EXPECT_EQ(scene.settle().at(0), "delete s1 (claimed)");
}

TEST(Burst, ASpareSlotMovesBackOnlyOnceItsTwinIsSecured) {
  Scene scene(bursting(""));
  scene.add_node({"b", {{"spot", ""}}});
  scene.add({.name = "far", .node = "b"});
  scene.fleet->observe({.key = {"web", "app"}, .requests = {{"cpu", 7500}}, .node = "a"}, false, scene.now);
  EXPECT_THAT(scene.settle(), IsEmpty());
  scene.fleet->forget_pod({"web", "app"}, scene.now);
  EXPECT_THAT(scene.after(scene.last.wake_at.value() - scene.now),
              ElementsAre("create runner-placeholder on a", "delete far (moved)"));
  EXPECT_EQ(scene.last.offer.total, 1);
}

TEST(Burst, AnIdleRunnerMovesBackToo) {
  Scene scene(bursting("", "minRunners: 1, reserve: {spare: 0}"));
  scene.add_node({"b", {{"spot", ""}}});
  scene.add({.name = "r1", .role = Role::runner, .node = "b"});
  EXPECT_THAT(scene.after(29s), IsEmpty());
  EXPECT_THAT(scene.after(2s), Contains("retire r1 (Moved)"));
}

TEST(Burst, ANewIdleRunnerWaitsForItsSlotToMoveButAJobDoesNot) {
  for (const auto& [jobs, node] : {std::pair(0, "a"), std::pair(1, "b")}) {
    Scene scene(bursting("", "minRunners: 1, reserve: {spare: 0}"));
    scene.add_node({"b", {{"spot", ""}}});
    scene.add({.name = "far", .node = "b"});
    scene.hear(jobs, 0);
    EXPECT_THAT(scene.settle(), Contains(formatted("create runner on {}", node)));
  }
}

}  // namespace
}  // namespace berth::decisions
