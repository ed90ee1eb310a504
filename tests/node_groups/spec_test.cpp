#include "base/text.hpp"
#include "control/node_groups/status.hpp"
#include "tests/node_groups/cluster.hpp"

namespace berth::plan {
namespace {

using testing::HasSubstr;

TEST(NodeGroupSpec, EveryMistakeIsListedUnderItsPath) {
  const std::pair<const char*, Lines> cases[] = {
      {"{}", {}},
      {"{maxSize: null, scaleTargetRef: null, node: null}", {"spec.scaleTargetRef", "spec.maxSize", "spec.node"}},
      {"minSize: 11", {"spec.minSize"}},
      {"{minSize: -1, maxSize: 5001}", {"spec.minSize", "spec.maxSize"}},
      {"scaleTargetRef: {namespace: null}", {"spec.scaleTargetRef.namespace"}},
      {"scaleTargetRef: {apiVersion: ../v1}", {"spec.scaleTargetRef.apiVersion", "spec.node.labels"}},
      {"node: {allocatable: {cpu: 0, memory: 16 GB}}", {"spec.node.allocatable.memory", "spec.node.allocatable.cpu"}},
      {"node: {taints: [{effect: Never}]}", {"spec.node.taints[0].key", "spec.node.taints[0].effect"}},
      {"{provisioning: {timeout: 1d}, scaleDown: {emptyFor: 0s}}",
       {"spec.provisioning.timeout", "spec.scaleDown.emptyFor"}}};
  for (const auto& [spec, expected] : cases) {
    const Json object = group_object(spec);
    Lines paths;
    for (const model::FieldError& error : model::decode_node_group(object).errors) paths.push_back(error.path);
    EXPECT_EQ(paths, expected) << spec;
  }
}

TEST(NodeGroupStatus, ARestartReadsBackWhatWasWritten) {
  const Time now = Cluster().now + 123ms;
  control::GroupReading reading{.generation = 2, .report = {.memory = {.waiting_since = now}, .replicas = 3}};
  back_off(reading.report.memory, {}, {.words = "no capacity"}, now);
  const Json first = control::make_group_status(reading, {}, now);
  const GroupReport restored = control::read_group_report(first);
  EXPECT_EQ(restored.memory, reading.report.memory);
  EXPECT_EQ(restored.replicas, 3);
  EXPECT_EQ(control::make_group_status(reading, first, now + 1h), first);

  reading.report.cannot_grow = {GroupReason::Kind::backed_off};
  const Json second = control::make_group_status(reading, first, now + 1h);
  const JsonView conditions = JsonView(second)["conditions"];
  EXPECT_EQ(conditions.find("type", "Ready")["lastTransitionTime"].view(), format_time(now));
  EXPECT_EQ(conditions.find("type", "AbleToGrow")["lastTransitionTime"].view(), format_time(now + 1h));
}

TEST(NodeGroupStatus, MetricsHaveASampleForEachGroup) {
  const control::GroupReading working{.nodes_added = 4};
  const control::GroupReading broken{.problem = explain::Statement()};
  const std::string text = control::render_group_metrics({{"a", &working}, {"b", &broken}});
  EXPECT_THAT(text, HasSubstr("gauge\nberth_node_group_ready{name=\"a\"} 1\nberth_node_group_ready{name=\"b\"} 0\n"));
  EXPECT_THAT(text, HasSubstr("counter\nberth_node_group_added_nodes_total{name=\"a\"} 4\n"));
}

}  // namespace
}  // namespace berth::plan
