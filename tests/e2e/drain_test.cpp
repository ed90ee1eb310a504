// kubectl drain, with Berth's webhook registered.
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

class Drain : public World, public testing::WithParamInterface<std::string_view> {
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

INSTANTIATE_TEST_SUITE_P(Kubernetes, Drain, testing::Values("kubernetes", "kubernetes-novolume"),
                         [](const auto& mode) { return mode.param == "kubernetes" ? "volume" : "novolume"; });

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
  EXPECT_THAT(drained.text, HasSubstr("disruption budget"));
  expect_all_succeed(14);
}

}  // namespace
}  // namespace berth::e2e
