// The steps of CHANGELOG.md, from the last release's own program, on nodes that its jobs keep full.
#include <csignal>

#include "tests/e2e/world.hpp"
#include "tests/upgrade/release.hpp"

namespace berth::e2e {
namespace {

using testing::IsSupersetOf;

constexpr std::array pool_names{"plain", "hooks", "volume"};
constexpr int long_jobs = 2;
constexpr int short_jobs = 40;
constexpr auto pool_count = std::ssize(pool_names);

/// The parameter is the signal that ends the old process.
class Upgrade : public World, public testing::WithParamInterface<int> {
 protected:
  /// That release kept each pool's Secret beside it.
  void apply_old_pool(std::string_view name, std::string_view spec) {
    Json pool = pool_object(name, spec);
    pool.at("spec").at("github").as_object().erase("secretNamespace");
    const Json usual = yaml(R"({spec: {minRunners: 1, reserve: {spare: 2}, maxRunners: 8,
      template: {spec: {containers: [{name: runner, resources: {requests: {cpu: 1}}}]}}}})");
    apply(to_text(merged(usual, pool)));
  }

  void queue_for_each_pool(int count, std::string_view duration) {
    for (const std::string_view pool : pool_names)
      queue_jobs(pool, count, duration, pool == "plain" ? "{}" : "container: true");
  }

  Words pods_of_jobs() { return names(list(kube::pods, "berth.dev/role in (runner,workflow)")); }

  /// The line that moves the Secrets out of the jobs' reach.
  std::string doctors_line() {
    const std::string said = run({"berth", "doctor", "--kubeconfig", file("kubeconfig"), "--checks=credentials"}).text;
    EXPECT_THAT(said, HasSubstr("kubectl"));
    return split(said.substr(std::min(said.find("kubectl"), said.size())), '\n').front();
  }
};

TEST_P(Upgrade, NoJobIsLostOrTakenBack) {
  product = {.program = released("bin/berth"), .chart = released("berth-0.1.0.tgz"), .flags = {}};
  start();
  add_node("a", 12);
  add_node("b", 12);
  const std::string workflow = "workflowTemplate: {spec: {containers: [{name: job, resources: {requests: {cpu: 1}}}]}}";
  apply_old_pool("plain", "{}");
  apply_old_pool("hooks", formatted("{{containerMode: kubernetes-novolume, {}}}", workflow));
  apply_old_pool("volume", formatted("{{containerMode: kubernetes, {}}}", workflow));
  apply(R"({apiVersion: berth.dev/v1alpha1, kind: WorkerPool, metadata: {name: work},
    spec: {replicas: 2, image: localhost/worker:1, template: {resources: {requests: {cpu: 1}}}}})");
  EVENTUALLY(condition("work", "Ready", kube::worker_pools).starts_with("True"));
  queue_for_each_pool(long_jobs, "1h");
  EVENTUALLY(figure("jobs.running") == pool_count * long_jobs &&
             std::ssize(list(kube::pods, "berth.dev/role=workflow")) == (pool_count - 1) * long_jobs);
  Words lasting = names(list(kube::pods, "berth.dev/role=workflow"));
  queue_for_each_pool(short_jobs, "2s");
  EVENTUALLY(figure("jobs.succeeded") >= 12);

  const std::string line = doctors_line();
  product = {};
  const auto installed = run({"berth", "install", "--kubeconfig", file("kubeconfig")});
  ASSERT_EQ(installed.exit_code, 0) << installed.text;
  use_chart_account("berth");
  stop_berth(GetParam());
  ASSERT_GT(figure("jobs.queued"), short_jobs) << "the load ended too soon";
  start_berth();
  const auto moved =
      run({"env", "KUBECONFIG=" + file("kubeconfig"), "KUBECACHEDIR=" + file("kubectl-cache"), "sh", "-c", line});
  ASSERT_EQ(moved.exit_code, 0) << moved.text;

  EVENTUALLY(figure("jobs.succeeded") + figure("jobs.failed") == pool_count * short_jobs);
  EXPECT_THAT(pods_of_jobs(), IsSupersetOf(lasting));
  EXPECT_EQ(figure("jobs.running"), pool_count * long_jobs);
  control("/jobs/finish");
  expect_all_succeed(pool_count * (long_jobs + short_jobs));
  EVENTUALLY(condition("work", "Ready", kube::worker_pools).starts_with("True"));

  for (const std::string_view pool : pool_names) {
    EXPECT_LE(figure(formatted("scaleSets.{}.id", pool)), pool_count) << "its scale set was made again";
    remove(kube::runner_pools, pool);
  }
  remove(kube::worker_pools, "work");
  EVENTUALLY(list(kube::runner_pools).empty() && list(kube::pods).empty());
  EVENTUALLY(list(kube::secrets, "berth.dev/pool").empty());
}

INSTANTIATE_TEST_SUITE_P(Stop, Upgrade, testing::Values(SIGTERM, SIGKILL));

}  // namespace
}  // namespace berth::e2e
