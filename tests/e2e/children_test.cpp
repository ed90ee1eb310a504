// What stands beside a pool's pods is put back when it is deleted or edited.
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

class Children : public World {
 protected:
  /// All that matters of the object, or null.
  Json substance(kube::Resource resource, std::string_view name = "linux-berth-runner") {
    Json object = get(resource, name);
    if (object.is_null()) return object;
    object.as_object()["metadata"] = Json(at(object, "metadata.labels").json());
    object.as_object().erase("status");
    return object;
  }
};

TEST_F(Children, EachIsRestoredAndNoJobFails) {
  start();
  add_node("a", 5);
  apply_pool("linux", 1, "containerMode: kubernetes-novolume");
  apply_pool("other", 1, "{}");
  EVENTUALLY(offer("linux") == 1 && offer("other") == 1);

  const std::vector<std::pair<kube::Resource, std::string_view>> edits{
      {kube::disruption_budgets, "spec: {minAvailable: 0}"},
      {kube::disruption_budgets, "spec: {minAvailable: null, maxUnavailable: 5}"},
      {kube::disruption_budgets, "spec: {selector: {matchLabels: {also: this}}}"},
      {kube::disruption_budgets, "spec: {unhealthyPodEvictionPolicy: AlwaysAllow}"},
      {kube::disruption_budgets, "metadata: {labels: null}"},
      {kube::roles, "rules: []"},
      {kube::role_bindings, "subjects: [{kind: User, name: somebody}]"},
      {kube::service_accounts, "automountServiceAccountToken: false"}};
  for (const auto& [resource, edit] : edits) {
    SCOPED_TRACE(edit);
    const Json before = substance(resource);
    patch(resource, "linux-berth-runner", edit);
    EVENTUALLY(substance(resource) == before);
  }
  for (const kube::Resource resource :
       {kube::disruption_budgets, kube::roles, kube::role_bindings, kube::service_accounts}) {
    SCOPED_TRACE(resource.plural);
    const Json before = substance(resource);
    remove(resource, "linux-berth-runner");
    EVENTUALLY(substance(resource) == before);
  }
  const Json account = get(kube::service_accounts, "linux-berth-runner");
  EVENTUALLY(std::ranges::all_of(
      std::array{kube::disruption_budgets, kube::roles, kube::role_bindings}, [&](kube::Resource it) {
        return to_text(get(it, "linux-berth-runner")).contains(at(account, "metadata.uid").view());
      }));
  queue_jobs("linux", 3, "1s", "container: true");
  expect_all_succeed(3);
}

TEST_F(Children, AJobsPodsGetTheirProtectionBackEvenWhileThePoolIsDeleted) {
  start();
  add_node("a", 2);
  apply_pool("linux", 1, "containerMode: kubernetes-novolume");
  queue_jobs("linux", 1, "1h", "container: true");
  EVENTUALLY(std::ranges::contains(decoded("linux", "workflow"), model::Phase::running, &model::Pod::phase));
  remove(kube::runner_pools, "linux");
  for (const char* role : {"runner", "workflow"}) {
    patch(kube::pods, names(pods("linux", role)).at(0), "metadata: {labels: {berth.dev/protected: null}}");
    EVENTUALLY(decoded("linux", role).at(0).protection == model::Protection::full);
  }
  remove(kube::disruption_budgets, "linux-berth-runner");
  EVENTUALLY(!substance(kube::disruption_budgets).is_null());
  control("/jobs/finish");
  expect_all_succeed(1);
  EVENTUALLY(get(kube::runner_pools, "linux").is_null() && substance(kube::service_accounts).is_null());
}

TEST_F(Children, TheHooksKeepTheirRightsUntilTheLastJobOfTheirModeHasEnded) {
  start();
  add_node("a", 3);
  apply_pool("linux", 1, "containerMode: kubernetes");
  queue_jobs("linux", 1, "1h", "container: true");
  EVENTUALLY(std::ranges::contains(decoded("linux", "workflow"), model::Phase::running, &model::Pod::phase));
  const Json role = substance(kube::roles);
  apply_pool("linux", 1, "containerMode: none");
  EVENTUALLY(status("linux", "observedGeneration") == 2 && offer("linux") == 2);
  EXPECT_EQ(substance(kube::roles), role);

  control("/jobs/finish");
  expect_all_succeed(1);
  EVENTUALLY(substance(kube::roles).is_null() && substance(kube::role_bindings).is_null());
}

TEST_F(Children, ALongNamedPoolsAccountFitsALabelAndItsFormerOneGoes) {
  start();
  add_node("a", 2);
  const std::string name(63, 'x');
  ASSERT_EQ(kubectl({"create", "serviceaccount", name + "-berth-runner"}).exit_code, 0);
  apply_pool(name, 1, "{}");
  apply_pool(std::string(62, 'x') + "y", 1, "{}");
  queue_jobs(name, 1);
  EVENTUALLY(figure("jobs.running") == 1 && list(kube::service_accounts, "berth.dev/pool").size() == 2);
  const JsonArray runners = pods(name, "runner");
  EXPECT_LE(at(runners.at(0), "spec.serviceAccountName").view().size(), 63U);
  EVENTUALLY(get(kube::service_accounts, name + "-berth-runner").is_null());
}

TEST_F(Children, AnAccountOfAnotherNameIsKeptAndTakesOverTheHooksRightsAndOutlivesThePool) {
  start();
  add_node("a", 5);
  apply_pool("linux", 1, "containerMode: kubernetes-novolume");
  apply_pool("other", 1, "{}");
  queue_jobs("linux", 1, "1h", "container: true");
  EVENTUALLY(figure("jobs.running") == 1);
  apply_pool(
      "linux", 1,
      R"({containerMode: kubernetes-novolume, resourceMeta: {serviceAccount: {name: cloud, annotations: {role: a}},
    role: {labels: {team: ci}}, runnerSecret: {labels: {backup: "no"}}}})");
  const auto subjects = [this] {
    return get(kube::role_bindings, "linux-berth-runner").at("subjects").as_array().size();
  };
  const auto is_annotated = [this] { return to_text(get(kube::service_accounts, "cloud")).contains(R"("role":"a")"); };
  EVENTUALLY(is_annotated() && subjects() == 2 && list(kube::roles, "team=ci").size() == 1);
  control("/jobs/finish");
  EVENTUALLY(subjects() == 1);

  patch(kube::service_accounts, "cloud", "metadata: {annotations: {role: b}}");
  EVENTUALLY(is_annotated());
  remove(kube::service_accounts, "cloud");
  EVENTUALLY(is_annotated());
  queue_jobs("linux", 1, "1h", "container: true");
  EVENTUALLY(figure("jobs.running") == 1 && list(kube::secrets, "backup=no").size() == 1);
  EXPECT_THAT(to_text(pods("linux", "runner")), HasSubstr(R"("serviceAccountName":"cloud")"));
  control("/jobs/finish");
  expect_all_succeed(2);
  remove(kube::runner_pools, "linux");
  EVENTUALLY(get(kube::runner_pools, "linux").is_null());
  EXPECT_TRUE(is_annotated());
}

}  // namespace
}  // namespace berth::e2e
