// kubectl drain, with Berth's webhook registered.
#include "net/files.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

class Eviction : public World {
 protected:
  void start_with_webhook(Words switches) {
    start_sandbox(std::move(switches));
    start_berth({"--insecure-registries=127.0.0.1:1", "--webhook-addr=127.0.0.1:0"});
    const auto installed = run({"berth", "install", "--kubeconfig", file("kubeconfig"), "--webhook-url",
                                "https" + url_of("arch-webhook").substr(4)});
    ASSERT_EQ(installed.exit_code, 0) << installed.text;
    EVENTUALLY(berth_log().contains("serving a certificate") && to_text(list(webhooks)).contains("caBundle"));
  }

  void apply_local_pool(std::string_view name, std::string_view mode, std::string_view reserve) {
    apply_pool(name,
               formatted("{{containerMode: {}, minRunners: 1, reserve: {}, template: {{spec: {{containers: [{{name: "
                         "runner, image: '127.0.0.1:1/runner', resources: {{requests: {{cpu: 1}}}}}}]}}}}}}",
                         mode, reserve));
  }

  static constexpr kube::Resource webhooks{"/apis/admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"};
};

class Drain : public Eviction, public testing::WithParamInterface<std::string_view> {};

INSTANTIATE_TEST_SUITE_P(Kubernetes, Drain, testing::Values("kubernetes", "kubernetes-novolume"),
                         [](const auto& mode) { return mode.param == "kubernetes" ? "volume" : "novolume"; });

TEST_F(Eviction, ARunnerThatIsStillPendingIsNotEvicted) {
  start_with_webhook({});
  add_node("a", 1);
  apply_pool("linux",
             "{template: {spec: {containers: [{name: runner, image: '127.0.0.1:1/runner', resources: "
             "{requests: {cpu: 1}}}]}}}");
  EVENTUALLY(offer("linux") == 1);
  control("/settings", "{pod-start-delay: 10m}");
  queue_jobs("linux", 1);
  EVENTUALLY(std::ranges::contains(decoded("linux", "runner"), "a", &model::Pod::node));

  const std::string name = decoded("linux", "runner").at(0).key.name;
  const Json eviction{{"apiVersion", "policy/v1"}, {"kind", "Eviction"}, {"metadata", JsonObject{{"name", name}}}};
  ASSERT_TRUE(net::write_file(file("eviction.json"), to_text(eviction)));
  const std::string path = formatted("/api/v1/namespaces/default/pods/{}/eviction?dryRun=All", name);
  EVENTUALLY(kubectl({"create", "--raw", path, "-f", file("eviction.json")}).text.contains("may already have a job"));
}

TEST_P(Drain, UnderLoadItWaitsForJobsAndFailsNone) {
  // Workflow pods stay Pending on their node for a while, as if they pulled an image.
  start_with_webhook({"pod-start-delay=3s"});
  for (const char* node : {"a", "b"}) add_node(node, 10);
  apply_local_pool("linux", GetParam(), "{spare: 3}");
  apply_local_pool("plain", "none", "{spare: 1, maxProbe: 2}");
  EVENTUALLY(offer("linux") == 4 && offer("plain") == 2);
  queue_jobs("linux", 8, "2s", "container: true");
  queue_jobs("plain", 6, "4s");
  std::string node;
  EVENTUALLY(std::ranges::any_of(decoded("linux", "workflow"),
                                 [&](const model::Pod& pod) { return !(node = pod.node).empty(); }));

  const auto drained = kubectl({"drain", node, "--delete-emptydir-data"});
  EXPECT_EQ(drained.exit_code, 0) << drained.text;
  EXPECT_THAT(drained.text, HasSubstr("may already have a job"));
  expect_all_succeed(14);
}

}  // namespace
}  // namespace berth::e2e
