// The architecture webhook between the real API server, the real scheduler and a real registry.
#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "net/crypto.hpp"
#include "net/files.hpp"
#include "net/server.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using testing::Not;

constexpr kube::Resource webhooks{"/apis/admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"};
constexpr kube::Resource daemon_sets{"/apis/apps/v1", "daemonsets"};

/// A server beside the test, which ends with it however it ends.
class Background {
 public:
  Background(Words words, std::string log) : log_(std::move(log)) {
    std::vector<char*> arguments;
    for (std::string& word : words) arguments.push_back(word.data());
    arguments.push_back(nullptr);
    pid_ = ::fork();
    if (pid_ != 0) return;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    ::dup2(::creat(log_.c_str(), 0600), STDERR_FILENO);
    ::execvp(arguments[0], arguments.data());
    ::_exit(127);
  }
  Background(const Background&) = delete;
  Background& operator=(const Background&) = delete;
  ~Background() {
    if (pid_ > 0 && ::kill(pid_, SIGKILL) == 0) ::waitpid(pid_, nullptr, 0);
  }

  [[nodiscard]] std::string log() const { return net::read_file(log_).value_or(""); }

  /// Waits for the port that its log gives after these words.
  [[nodiscard]] std::string address(std::string_view announcement) const {
    std::string text;
    if (!eventually([&] { return (text = log()).contains(announcement) && text.ends_with('\n'); })) return text;
    return formatted("127.0.0.1:{}", std::stoi(text.substr(text.find(announcement) + announcement.size())));
  }

 private:
  std::string log_;
  pid_t pid_ = 0;
};

/// On a connection of its own, since the API server keeps one that an old certificate opened.
bool is_trusted(std::string url, std::string roots) {
  net::HttpClient fresh;
  const auto trust = std::make_shared<net::Transport>(net::Transport{.ca = std::move(roots)});
  return net::run_until_done(fresh.send({.url = std::move(url), .transport = trust})).has_value();
}

/// Nodes "amd" and "arm", and `crane registry serve` with the images both, amd and arm. The front serves the same
/// images, for a bearer token that takes a password.
class Arch : public World {
 protected:
  void SetUp() override {
    ASSERT_NO_FATAL_FAILURE(start_sandbox());
    add_node("amd", 64, "labels: {zone: a, team: red}");
    add_node("arm", 64, "labels: {kubernetes.io/arch: arm64, zone: a}");
    std::filesystem::create_directory(file("credentials"));
    ASSERT_TRUE(net::write_file(file("credentials/config.json"), "{}"));
    ::setenv("DOCKER_CONFIG", file("credentials").c_str(), 1);
    ASSERT_NO_FATAL_FAILURE(start_registry());
    EVENTUALLY(!get(kube::service_accounts, "default").is_null());
  }

  void start_registry() {
    crane_.emplace(Words{"crane", "registry", "serve", "--address", "127.0.0.1:0"}, file("registry.log"));
    registry_ = crane_->address("serving on port ");
    front_ = net::HttpServer::listen({}, std::bind_front(&Arch::guard, this)).value();

    ASSERT_TRUE(net::write_file(file("layer.tar"), std::string(1024, '\0')));
    must({"crane", "append", "--oci-empty-base", "-f", file("layer.tar"), "-t", image("base")});
    must({"crane", "mutate", image("base"), "--set-platform", "linux/amd64", "-t", image("amd")});
    must({"crane", "mutate", image("base"), "--set-platform", "linux/arm64/v8", "-t", image("arm")});
    must({"crane", "index", "append", "-m", image("amd"), "-m", image("arm"), "-t", image("both")});
  }

  net::Task<net::Response> guard(net::ServerRequest request) {
    while (front_stalled) co_await net::sleep(20ms);
    const std::string_view given = net::value_of(request.headers, "authorization");
    if (request.path == "/token" && given == "Basic " + to_base64("ann:hunter2"))
      co_return net::Response{.body = R"({"token": "ticket-for-ann"})"};
    if (given != "Bearer ticket-for-ann") {
      const std::string challenge = formatted(R"(Bearer realm="http://{}/token",service="front")", front());
      co_return net::Response{.status = 401, .headers = {{"www-authenticate", challenge}}};
    }
    net::Request forwarded{.url = formatted("http://{}{}", registry_, request.path)};
    net::Response response = (co_await forwarder_.send(std::move(forwarded))).value_or(net::Response{.status = 502});
    response.headers.erase("content-length");
    co_return response;
  }

  static void must(Words words) {
    const auto output = run(std::move(words));
    ASSERT_EQ(output.exit_code, 0) << output.text;
  }
  void must_kubectl(Words words) {
    const auto output = kubectl(std::move(words));
    ASSERT_EQ(output.exit_code, 0) << output.text;
  }

  [[nodiscard]] std::string front() const { return formatted("127.0.0.1:{}", front_->port()); }
  [[nodiscard]] std::string image(std::string_view name) const { return formatted("{}/team/{}:1", registry_, name); }

  /// As a user with deploy/rbac-arch.yaml and nothing else, unless that user is "berth".
  void start_webhook(Words flags, const std::string& user = "berth-arch") {
    if (!std::exchange(granted_, true)) {
      must_kubectl({"apply", "-f", "deploy/rbac-arch.yaml"});
      must_kubectl({"create", "namespace", "berth-system"});
      for (const std::string role : {"berth-arch", "berth-arch-registration", "berth-arch-eviction"})
        must_kubectl({"create", "clusterrolebinding", role, "--clusterrole", role, "--user", user});
      must_kubectl({"create", "rolebinding", "berth", "-n", "berth-system", "--clusterrole=berth-arch-certificate",
                    "--user", user});
      use_kubeconfig(formatted("{{client-certificate: client.crt, client-key: client.key, as: {}}}", user));
    }
    flags.insert(flags.end(), {"--webhook-addr=127.0.0.1:0", "--containerd-config", file("credentials"),
                               formatted("--insecure-registries={},{}", registry_, front())});
    flags.insert(flags.begin(), "--webhook-deadline=8s");
    if (user != "berth") flags.emplace_back("--components=arch");
    start_berth(std::move(flags));
  }

  std::string webhook_url() { return "https" + url_of("arch-webhook").substr(4); }

  void register_webhook(Words flags = {}) {
    if (HasFatalFailure()) return;
    flags.insert(flags.begin(), {"berth", "install", "--kubeconfig", file("kubeconfig"), "--components=arch",
                                 "--webhook-url", webhook_url()});
    must(std::move(flags));
    EVENTUALLY(is_called());
  }

  bool is_called() {
    return try_apply(pod("probe", {image("arm")}), {"--dry-run=server", "-o", "json"}).text.contains("berth.dev/arch");
  }

  static Json pod(std::string_view name, const Words& images, std::string_view more = "{}") {
    Json object = yaml(formatted("{{apiVersion: v1, kind: Pod, metadata: {{name: {0}, labels: {{app: {0}}}}}}}", name));
    JsonArray& containers = array_at(object_at(object.as_object(), "spec"), "containers");
    for (const std::string& it : images)
      containers.emplace_back(JsonObject{{"name", formatted("c{}", containers.size())}, {"image", it}});
    return merged(object, yaml(more));
  }

  static Json controller(std::string_view kind, std::string_view name, const Json& pod) {
    Json object =
        yaml(formatted("{{apiVersion: apps/v1, kind: {0}, metadata: {{name: {1}}}, spec: {{selector: {{matchLabels: "
                       "{{app: {1}}}}}}}}}",
                       kind, name));
    object.at("spec").as_object()["template"] =
        JsonObject{{"metadata", JsonObject{{"labels", pod.at("metadata").at("labels")}}}, {"spec", pod.at("spec")}};
    return object;
  }

  /// The nodes of an app's pods, sorted; "-" for a pod that has none.
  std::string nodes_of(std::string_view app) {
    Words nodes;
    for (const Json& it : list(kube::pods, formatted("app={}", app)))
      nodes.push_back(at(it, "spec.nodeName").string("-"));
    std::ranges::sort(nodes);
    return join(nodes, " ");
  }

  /// Creates the pod, and gives the node that the scheduler picks.
  std::string place(const Json& object) {
    apply(to_text(object));
    const std::string name = at(object, "metadata.name").string();
    EXPECT_TRUE(eventually([&] { return nodes_of(name) != "-"; })) << name << " stays Pending";
    return nodes_of(name);
  }

  Json configuration() { return list(webhooks).at(0); }

  bool front_stalled = false;

 private:
  std::string registry_;
  bool granted_ = false;
  net::HttpClient forwarder_;
  std::unique_ptr<net::HttpServer> front_;
  std::optional<Background> crane_;
};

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
  EXPECT_EQ(kubectl({"get", "secrets", "-n", "berth-system", "-o", "name"}).text, "");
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
  EXPECT_EQ(metric("noe_pods_deletion_total", "success"), 1);
  EXPECT_EQ(names(list(kube::pods, "app in (right, bare)")), spared);
}

}  // namespace
}  // namespace berth::e2e
