// The architecture webhook between the real API server, the real scheduler and a real registry.
#include "net/crypto.hpp"
#include "tests/e2e/arch_world.hpp"

namespace berth::e2e {
namespace {

using testing::Not;

constexpr kube::Resource daemon_sets{"/apis/apps/v1", "daemonsets"};

/// On a connection of its own, since the API server keeps one that an old certificate opened.
bool is_trusted(std::string url, std::string roots) {
  net::HttpClient fresh;
  const auto trust = std::make_shared<net::Transport>(net::Transport{.ca = std::move(roots)});
  return net::run_until_done(fresh.send({.url = std::move(url), .transport = trust})).has_value();
}

TEST_F(Arch, PodsLandWhereAllTheirImagesRunWithNoCrdsInTheCluster) {
  must_kubectl({"delete", "-f", "deploy/crds", "--ignore-not-found"});
  start_webhook({"--cluster-schedulable-archs=amd64,arm64", "--match-node-labels=team"});
  EXPECT_THAT(request("health", {.url = "/readyz"}).body, HasSubstr("no valid certificate"));
  ASSERT_NO_FATAL_FAILURE(register_webhook());
  EXPECT_EQ(request("health", {.url = "/readyz"}).status, 200);

  EXPECT_EQ(place(pod("arm-only", {image("arm")})), "arm");
  EXPECT_EQ(place(pod("amd-only", {image("amd")})), "amd");
  EXPECT_EQ(place(pod("weighted", {image("both")})), "amd");
  EXPECT_EQ(place(pod("liking", {image("both")}, "metadata: {labels: {berth.dev/preferred-arch: arm64}}")), "arm");
  EXPECT_EQ(
      place(pod("unschedulable-liking", {image("both")}, "metadata: {labels: {berth.dev/preferred-arch: s390x}}")),
      "amd");
  EXPECT_THAT(berth_log(), HasSubstr("ignoring a preferred architecture"));
  EXPECT_EQ(place(pod("init", {image("both")},
                      formatted("spec: {{initContainers: [{{name: i, image: '{}'}}]}}", image("arm")))),
            "arm");
  EXPECT_EQ(place(pod("chosen", {image("arm")}, "spec: {nodeSelector: {kubernetes.io/arch: amd64}}")), "amd");
  const std::string digest(trim(run({"crane", "digest", image("arm")}).text));
  EXPECT_EQ(place(pod("by-digest", {image("arm") + "@" + digest})), "arm");

  // The first term has only an amd64 node, and the node "arm" is in neither.
  add_node("arm-b", 64, "labels: {kubernetes.io/arch: arm64, zone: b, team: blue}");
  EXPECT_EQ(place(pod("own-terms", {image("arm")}, R"(
spec:
  affinity:
    nodeAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms:
          - matchExpressions: [{key: team, operator: In, values: [red]}]
          - matchExpressions: [{key: zone, operator: In, values: [b]}])")),
            "arm-b");
  EXPECT_EQ(place(pod("teamed", {image("both")}, "metadata: {labels: {team: blue}}")), "arm-b");

  patch(kube::nodes, "amd", "spec: {unschedulable: true}");
  EXPECT_THAT(place(pod("no-amd64-left", {image("both")})), testing::StartsWith("arm"));

  const auto denied = try_apply(pod("denied", {image("amd"), image("arm")}));
  EXPECT_EQ(denied.exit_code, 1);
  EXPECT_THAT(denied.text,
              HasSubstr(formatted("{} has linux/amd64; {} has linux/arm64/v8", image("amd"), image("arm"))));
  EXPECT_EQ(metric("berth_arch_denials_total"), 1);
  EXPECT_EQ(metric("noe_hook_arch_selector_injected_total", "preferred"), 1);
  EXPECT_EQ(metric("noe_hook_node_match_injections_total"), 1);
  must({"berth", "install", "--kubeconfig", file("kubeconfig")});
}

TEST_F(Arch, ADaemonSetRunsOnEveryArchitectureOfItsImageWhateverThePreference) {
  start_webhook({"--preferred-arch=amd64"}, "berth");
  ASSERT_NO_FATAL_FAILURE(register_webhook());
  apply(to_text(controller("DaemonSet", "agent", pod("agent", {image("arm")}))));
  const auto wanted = [&] {
    const Json object = get(daemon_sets, "agent");
    return at(object, "status.desiredNumberScheduled").integer();
  };
  EVENTUALLY(nodes_of("agent") == "arm" && wanted() == 1);
  apply(to_text(controller("DaemonSet", "agent", pod("agent", {image("both")}))));
  EVENTUALLY(nodes_of("agent") == "amd arm" && wanted() == 2);

  // The pools share the process, and its endpoints.
  EVENTUALLY(request("health", {.url = "/readyz"}).status == 200);
  EXPECT_EQ(metric("berth_build_info"), 1);
  EXPECT_GT(metric("noe_webhook__count"), 0);
}

TEST_F(Arch, APrivateImageIsReadWithTheSecretsOfItsOwnNamespaceOnly) {
  start_webhook({});
  ASSERT_NO_FATAL_FAILURE(register_webhook({"--arch-exclude-namespaces=kube-public"}));
  const std::string hidden = front() + "/team/arm:1";
  must_kubectl({"create", "secret", "docker-registry", "pull", "--docker-server", front(), "--docker-username=ann",
                "--docker-password=hunter2"});
  apply("{apiVersion: v1, kind: ServiceAccount, metadata: {name: builder}, imagePullSecrets: [{name: pull}]}");
  EXPECT_EQ(place(pod("own", {hidden}, "spec: {imagePullSecrets: [{name: pull}]}")), "arm");
  EXPECT_EQ(place(pod("by-account", {hidden}, "spec: {serviceAccountName: builder}")), "arm");
  apply(to_text(controller("DaemonSet", "agent", pod("agent", {hidden}, "spec: {serviceAccountName: builder}"))));
  EVENTUALLY(nodes_of("agent") == "arm");

  const auto asked =
      run({"berth", "arch", "--kubeconfig", file("kubeconfig"), "-n", "default", "--service-account=builder",
           "--containerd-config", file("credentials"), "--insecure-registries", front(), hidden});
  EXPECT_THAT(asked.text, HasSubstr("restricted to arm64"));

  must_kubectl({"create", "namespace", "other"});
  net::CommandOutput outcome;
  const auto create_in = [&](std::string_view space, const std::string& name) {
    outcome = try_apply(
        pod("p", {name},
            formatted("{{metadata: {{namespace: {}}}, spec: {{imagePullSecrets: [{{name: pull}}]}}}}", space)),
        {"-o", "json"});
    return outcome.exit_code == 0;
  };
  EVENTUALLY(create_in("other", hidden));
  EXPECT_THAT(outcome.text, HasSubstr("Warning: cannot tell the architectures of " + hidden));
  EXPECT_THAT(outcome.text, Not(HasSubstr("kubernetes.io/arch")));
  for (const char* space : {"kube-system", "berth-system", "kube-public"}) {
    EVENTUALLY(create_in(space, image("arm")));
    EXPECT_THAT(outcome.text, Not(HasSubstr("kubernetes.io/arch"))) << space;
  }
  for (const std::string& secret : Words{"hunter2", to_base64("ann:hunter2"), "ticket-for-ann"})
    EXPECT_THAT(berth_log() + request("metrics", {.url = "/metrics"}).body, Not(HasSubstr(secret)));
}

TEST_F(Arch, APodIsAdmittedWhenTheRegistryHangsOrBerthIsDown) {
  start_webhook({"--webhook-deadline=1h", "--registry-timeout=1h"});
  ASSERT_NO_FATAL_FAILURE(register_webhook());
  must_kubectl({"patch", "mutatingwebhookconfiguration", "berth-arch", "-p",
                R"({"webhooks": [{"name": "arch.berth.dev", "timeoutSeconds": 3}]})"});
  front_stalled = true;
  const auto slow = try_apply(pod("slow", {front() + "/team/arm:1"}));
  EXPECT_EQ(slow.exit_code, 0);
  EXPECT_THAT(slow.text, HasSubstr("the registry has not answered in time"));

  EXPECT_EQ(stop_berth(SIGTERM), 0);
  EXPECT_EQ(try_apply(pod("unseen", {image("amd"), image("arm")})).exit_code, 0);
}

TEST_F(Arch, ItsOwnCertificateRotatesOnTwoReplicasWithoutAMissedPodAndSurvivesARestart) {
  start_webhook({"--cert-lifetime=30s"});
  ASSERT_NO_FATAL_FAILURE(register_webhook());
  const auto bundle = [&] {
    const Json object = configuration();
    return from_base64(at(object, "webhooks.0.clientConfig.caBundle").view()).value();
  };
  const auto expiry = [&] { return metric("berth_arch_certificate_expiry_timestamp_seconds"); };
  const Time first_expiry = net::certificate_validity(bundle()).value().not_after;
  {
    const Background replica({"berth", "run", "--components=arch", "--kubeconfig", file("berth.kubeconfig"),
                              "--containerd-config", file("credentials"), "--cert-lifetime=30s", "--metrics-addr=0",
                              "--health-probe-addr=0", "--webhook-addr=127.0.0.1:0", "--log-format=json"},
                             file("replica.log"));
    const std::string replica_url = "https://" + replica.address(R"("port":)");
    EVENTUALLY(replica.log().contains("serving a certificate"));
    const auto all_is_well = [&] {
      return is_called() && is_trusted(webhook_url(), bundle()) && is_trusted(replica_url, bundle());
    };
    bool missed = false;
    EVENTUALLY((missed = !all_is_well()) || net::wall_time() > first_expiry + 1s);
    EXPECT_FALSE(missed) << replica.log();
    EXPECT_GT(expiry(), std::chrono::duration<double>(first_expiry.time_since_epoch()).count());
  }

  // After a loss of the Secret, a long-lived certificate takes over, and the next process serves the same.
  EXPECT_EQ(stop_berth(SIGTERM), 0);
  must_kubectl({"delete", "secret", "-n", "berth-system", "berth-arch-tls"});
  start_webhook({});
  ASSERT_NO_FATAL_FAILURE(register_webhook());
  const std::string lasting = bundle();
  const double lasting_expiry = expiry();
  EXPECT_EQ(stop_berth(SIGKILL), 128 + SIGKILL);
  start_webhook({});
  ASSERT_NO_FATAL_FAILURE(register_webhook());
  EXPECT_EQ(bundle(), lasting);
  EXPECT_EQ(expiry(), lasting_expiry);
}

TEST_F(Arch, ACertificateInAFolderIsReloadedWithoutARestart) {
  std::filesystem::create_directory(file("tls"));
  const auto issue = [] {
    return net::issue_certificate({"127.0.0.1"}, net::wall_time() - 1h, net::wall_time() + 1h).value();
  };
  const net::KeyPair first = issue();
  const net::KeyPair second = issue();
  ASSERT_TRUE(net::write_file(file("tls/tls.crt"), first.certificate) &&
              net::write_file(file("tls/tls.key"), first.key));
  start_webhook({"--cert-dir", file("tls")});
  ASSERT_NO_FATAL_FAILURE(register_webhook({"--webhook-ca", file("tls/tls.crt")}));

  ASSERT_TRUE(net::write_file(file("tls/tls.crt"), second.certificate));
  EVENTUALLY(berth_log().contains("tls.key is not the unencrypted key of tls.crt"));
  EXPECT_TRUE(is_trusted(webhook_url(), first.certificate));
  ASSERT_TRUE(net::write_file(file("tls/tls.key"), second.key));
  EVENTUALLY(is_trusted(webhook_url(), second.certificate));
  ASSERT_NO_FATAL_FAILURE(register_webhook({"--webhook-ca", file("tls/tls.crt")}));
  EXPECT_EQ(place(pod("after", {image("arm")})), "arm");
  EXPECT_EQ(kubectl({"get", "secrets", "-n", "berth-system", "-o", "name"}).text, "secret/github\n");
}

TEST_F(Arch, AControllersPodOnTheWrongNodeIsEvictedAndItsSuccessorLandsRight) {
  // No pod becomes Ready, as with an image that cannot run. These come before the webhook, and one waits at a gate.
  control("/settings", "pod-start-delay: 1h");
  patch(kube::nodes, "arm", "spec: {unschedulable: true}");
  apply(to_text(controller("ReplicaSet", "late",
                           pod("late", {image("arm")}, "spec: {schedulingGates: [{name: example.com/hold}]}"))));
  apply(to_text(controller("ReplicaSet", "right", pod("right", {image("both")}))));
  EXPECT_EQ(place(pod("bare", {image("arm")})), "amd");
  EVENTUALLY(nodes_of("right") == "amd" && nodes_of("late") == "-");
  const std::string late = names(list(kube::pods, "app=late")).at(0);
  const Words spared = names(list(kube::pods, "app in (right, bare)"));
  apply(to_text(controller("ReplicaSet", "late", pod("late", {image("arm")}))));

  start_webhook({"--evict-incompatible-pods"});
  ASSERT_NO_FATAL_FAILURE(register_webhook());
  patch(kube::pods, late, "spec: {schedulingGates: []}");
  EVENTUALLY(get(kube::pods, late).is_null() && nodes_of("late") == "-");
  patch(kube::nodes, "arm", "spec: {unschedulable: false}");
  EVENTUALLY(nodes_of("late") == "arm");
  EVENTUALLY(to_text(list(kube::events))
                 .contains(formatted("evicted {}: amd is linux/amd64, and {} has", late, image("arm"))));
  EVENTUALLY(metric("noe_pods_deletion_total", "success") == 1);
  EXPECT_EQ(names(list(kube::pods, "app in (right, bare)")), spared);
}

TEST_F(Arch, ACallerThatIsNotTheApiServerLearnsNothingAndChangesNothing) {
  start_webhook({});
  register_webhook();
  const Json registered = configuration();
  const std::string keyed_url = at(registered, "webhooks.0.clientConfig.url").string();
  const auto trust = std::make_shared<net::Transport>(
      net::Transport{.ca = from_base64(at(registered, "webhooks.0.clientConfig.caBundle").view()).value()});
  Json review = yaml(
      "{apiVersion: admission.k8s.io/v1, kind: AdmissionReview, request: {uid: u, name: p, namespace: default, "
      "operation: CREATE, kind: {kind: Pod}}}");
  review.at("request").as_object()["object"] = pod("p", {image("amd")});
  net::HttpClient http;
  const auto call = [&](std::string url) {
    return net::run_until_done(
               http.send({.method = "POST", .url = std::move(url), .body = to_text(review), .transport = trust}))
        .value();
  };

  const std::string metrics_before = request("metrics", {.url = "/metrics"}).body;
  for (const std::string& path : Words{"/mutate", "/evictions", "/mutate/", "/mutate/" + std::string(32, '0')}) {
    const net::Response refused = call(webhook_url() + path);
    EXPECT_EQ(refused.status, 404) << path;
    EXPECT_EQ(refused.body, "not found\n");
  }
  EXPECT_EQ(request("metrics", {.url = "/metrics"}).body, metrics_before);
  EXPECT_THAT(call(keyed_url).body, HasSubstr("JSONPatch"));
  EXPECT_FALSE(berth_log().contains(split(keyed_url, '/').back()));
}

}  // namespace
}  // namespace berth::e2e
