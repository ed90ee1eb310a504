#include "tests/e2e/shared_world.hpp"

#include <algorithm>

namespace berth::e2e {

void SharedWorld::SetUp() {
  ASSERT_NO_FATAL_FAILURE(start());
  keep_secrets_apart();
  add_node("full", 1, "{labels: {for: neighbour}, taints: ['for=neighbour:NoSchedule']}");
  apply_pool("neighbour", R"({reserve: {spare: 2}, template: {metadata: {labels: {team: other}}, spec: {
    nodeSelector: {for: neighbour}, tolerations: [{key: for, operator: Exists}],
    containers: [{name: runner, resources: {requests: {cpu: 1}}}]}}})");
  EVENTUALLY(offer("neighbour") == 1);
}

void SharedWorld::TearDown() {
  if (!HasFailure()) {
    EXPECT_THAT(events(), testing::Not(HasSubstr("InternalError")));
  }
  World::TearDown();
}

std::string SharedWorld::explained(std::string_view pool) {
  return run({"berth", "explain", std::string(pool), "--kubeconfig", file("kubeconfig")}).text;
}

void SharedWorld::await_admission(std::string_view pod, std::string_view words) {
  const Json object = merged(yaml(R"({apiVersion: v1, kind: Pod, metadata: {name: trial},
    spec: {containers: [{name: a, image: idle}]}})"),
                             yaml(pod));
  EVENTUALLY(try_apply(object, {"--dry-run=server", "-o", "json"}).text.contains(words));
}

void SharedWorld::expect_room_for(std::string_view pool, int room, std::string_view job) {
  control("/peaks/reset");
  jobs_ += room + 2;
  queue_jobs(pool, room + 2, "1h", job);
  EVENTUALLY(figure("jobs.running") >= room || figure("jobs.failed") > 0);
  let_polls_pass(pool, 3);
  EXPECT_EQ(figure("jobs.running"), room);
  EXPECT_EQ(offer(pool), room);
  const auto has_ended = [&] {
    control("/jobs/finish");
    return figure("jobs.succeeded") >= jobs_ || figure("jobs.failed") > 0 || figure("jobs.requeued") > 0;
  };
  EVENTUALLY(has_ended());
  expect_all_succeed(jobs_);
  EXPECT_EQ(figure(formatted("scaleSets.{}.peakRunning", pool)), room);
}

Words SharedWorld::nodes_of(std::string_view pool, std::string_view role) {
  Words nodes;
  for (const model::Pod& pod : decoded(pool, role)) {
    if (pod.occupies_node()) nodes.push_back(pod.node);
  }
  std::ranges::sort(nodes);
  return nodes;
}

}  // namespace berth::e2e
