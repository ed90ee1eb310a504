// The packaged chart and image on the real kubelet of scripts/real-node.sh. The stand-in for GitHub runs in this
// process, and serves while a test waits.
#include <cstdlib>
#include <iostream>

#include "base/version.hpp"
#include "net/crypto.hpp"
#include "net/files.hpp"
#include "sandbox/web/github.hpp"
#include "sandbox/web/keys.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using testing::Not;

std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

std::string must(const Words& words) {
  const auto output = run(words);
  EXPECT_EQ(output.exit_code, 0) << join(words, " ") << ": " << output.text;
  return output.text;
}

Json get(const std::string& what, const std::string& space) {
  return parse_json(run({"kubectl", "get", what, "-n", space, "-o", "json"}).text).value_or(Json());
}

/// The names of the pods in that phase, or in any.
Words pods(const std::string& selector, std::string_view phase = "", const std::string& space = "ci") {
  const std::string text = must({"kubectl", "get", "pods", "-n", space, "-l", selector, "-o", "name",
                                 formatted("--field-selector={}{}", phase.empty() ? "" : "status.phase=", phase)});
  return text.empty() ? Words() : split(trim(text), '\n');
}

std::string scratch(std::string_view name, std::string_view content) {
  const std::string path = formatted("{}/{}", variable("CLUSTER_DIR"), name);
  EXPECT_TRUE(net::write_file(path, content));
  return path;
}

class RealNode : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_FALSE(host_.empty()) << "run this with ./dev test --real-node";
    const net::KeyPair pair = net::issue_certificate({host_}, net::wall_time() - 1h, net::wall_time() + 1h).value();
    certificate_ = pair.certificate;
    api_ = net::HttpServer::listen({.address = host_ + ":0", .certificate = pair.certificate, .key = pair.key},
                                   std::bind_front(&sandbox::GitHub::handle, &github_))
               .value();
    github_.origin = formatted("https://{}:{}", host_, api_->port());
    runners_ =
        net::HttpServer::listen({.address = host_ + ":0"}, std::bind_front(&RealNode::serve_runner, this)).value();
    must({"ctr", "-n", "k8s.io", "images", "import", package("berth-{}-image.tar")});
  }

  void TearDown() override {
    const Json report = github_.broker.report();
    EXPECT_EQ(to_text(at(report, "violations").json()), "[]");
    if (!HasFailure()) return;
    std::cout << to_text(report) << run({"kubectl", "get", "pods,runnerpools,events", "-A", "-o", "wide"}).text
              << run({"kubectl", "logs", "-n", "berth-system", "-l", std::string(replicas), "--tail=60"}).text;
  }

  static std::string package(std::string_view pattern) {
    const std::string_view number = version();
    return formatted("{}/{}", variable("BERTH_DIST"), format_arguments(pattern, std::make_format_args(number)));
  }

  static void install(const Words& settings) {
    Words words{"helm", "upgrade", "--install", "berth", package("berth-{}.tgz"), "--namespace=berth-system", "--wait"};
    for (const std::string& setting : settings) words.push_back("--set=" + setting);
    must(words);
  }

  void apply_pool() {
    must({"kubectl", "create", "secret", "generic", "github", "-n", "ci", "--from-literal",
          "github_token=" + github_.credentials.personal_token()});
    must({"kubectl", "create", "configmap", "ca", "-n", "ci", "--from-literal", "ca.crt=" + certificate_});
    // The second schedule is open whenever the first is not, and both need the image's time zone data.
    must({"kubectl", "apply", "-f",
          scratch("pool.yaml", formatted(R"(
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {{name: linux, namespace: ci}}
spec:
  github: {{url: "{}/acme", secretName: github, caBundle: {{configMapName: ca}}}}
  maxRunners: 3
  reserve:
    image: localhost/pause:1
    prepull: [localhost/runner:1]
    maxProbe: 0
    schedules:
      - {{start: "06:00", end: "18:00", timeZone: Asia/Kolkata, spare: 2}}
      - {{start: "18:00", end: "06:00", timeZone: Asia/Kolkata, spare: 2}}
  template:
    spec:
      containers:
        - name: runner
          image: localhost/runner:1
          command: [/home/runner/run.sh]
          env: [{{name: GITHUB_STAND_IN, value: "http://{}:{}"}}]
          resources: {{requests: {{cpu: 200m, memory: 32Mi}}}})",
                                         github_.origin, host_, runners_->port()))});
  }

  void queue_jobs(int count, std::string script) {
    script_ = std::move(script);
    github_.broker.queue_jobs({.labels = {"linux"}}, count, net::now());
  }

  std::int64_t figure(std::string_view path) {
    const Json report = github_.broker.report();
    return at(report, path).integer(-1);
  }

  static constexpr std::string_view replicas = "app.kubernetes.io/name=berth";
  [[nodiscard]] const std::string& host() const { return host_; }

 private:
  /// What run.sh calls, with its JIT config as the body.
  net::Task<net::Response> serve_runner(net::ServerRequest request) {
    sandbox::Broker& broker = github_.broker;
    const auto id = github_.credentials.runner_of(request.body);
    if (!id) {
      broker.note_violation("a runner was given a JIT config that GitHub never issued");
      co_return net::Response{.status = 401};
    }
    if (request.path == "/runner/finish") {
      Result<> result;
      if (request.query["result"] != "succeeded") result = fail("the script failed");
      broker.complete_job(*id, result, net::now());
      co_return net::Response{};
    }
    if (!broker.connect_runner(*id, net::now())) co_return net::Response{};
    while (broker.runner(*id) != nullptr && broker.runner(*id)->job == 0) co_await github_.changed.wait();
    if (broker.runner(*id) == nullptr) co_return net::Response{};
    co_return net::text_response(200, script_);
  }

  std::string host_ = variable("NODE_IP");
  std::string certificate_;
  std::string script_;
  sandbox::GitHub github_{sandbox::make_rsa_key()};
  std::unique_ptr<net::HttpServer> api_;
  std::unique_ptr<net::HttpServer> runners_;
};

TEST_F(RealNode, HelmInstallsTheImageAndJobsRunInContainersThroughAnUpgrade) {
  must({"kubectl", "create", "namespace", "ci"});
  must({"kubectl", "create", "namespace", "berth-system"});
  must({"kubectl", "label", "namespace", "berth-system", "pod-security.kubernetes.io/enforce=restricted"});
  const std::string registry = host() + ":5000";
  Words settings{formatted("extraArgs={{--insecure-registries={}}}", registry)};
  install(settings);
  ASSERT_FALSE(HasFailure());
  const Words first_replicas = pods(std::string(replicas), "Running", "berth-system");
  ASSERT_EQ(first_replicas.size(), 2);

  // The API server reaches the webhook by its Service, and trusts the certificate that Berth issued.
  must({"crane", "push", package("berth-{}-image.tar"), registry + "/berth:1"});
  EVENTUALLY(run({"kubectl", "run", "probe", "-n", "ci", "--image", registry + "/berth:1", "--dry-run=server", "-o",
                  "jsonpath={.spec.affinity}"})
                 .text.contains("amd64"));

  apply_pool();
  ASSERT_FALSE(HasFailure());
  EVENTUALLY(figure("scaleSets.linux.advertised") == 2);
  const Words placeholders = pods("berth.dev/role=runner-placeholder", "Running");
  ASSERT_EQ(placeholders.size(), 2);
  EXPECT_EQ(must({"kubectl", "exec", "-n", "ci", placeholders[0], "-c", "placeholder", "--", "id", "-u"}), "65535\n");

  // Only the leader checks signatures, so a standby that refuses this one has reached the leader's pod.
  net::HttpClient http;
  const auto deliver_to = [&](JsonView pod) {
    const auto reply = net::run_until_done(
        http.send({.method = "POST",
                   .url = formatted("http://{}:8082/webhooks/github", pod["status"]["podIP"].view()),
                   .headers = {{"x-hub-signature-256", "sha256=00"}},
                   .body = "{}"}));
    return reply ? reply->body : reply.error().message;
  };
  const Json both = get("pods", "berth-system");
  for (const Json& pod : at(both, "items").array()) EVENTUALLY(deliver_to(pod).contains("matches no pool"));

  queue_jobs(1, "echo working on $(hostname); until [ -e /tmp/go ]; do sleep 0.2; done");
  EVENTUALLY(figure("jobs.running") == 1 && pods("berth.dev/role=runner", "Running").size() == 1);
  const std::string busy = pods("berth.dev/role=runner").at(0);
  EVENTUALLY(run({"kubectl", "logs", "-n", "ci", busy}).text.contains("working on " + busy.substr(4)));
  const Words left = pods("berth.dev/role=runner-placeholder");
  EXPECT_THAT(left, Not(testing::IsSupersetOf(placeholders))) << "the runner took no placeholder's room";

  queue_jobs(8, "sleep 1");
  settings.emplace_back("log.level=debug");
  install(settings);
  EVENTUALLY(pods(std::string(replicas), "", "berth-system").size() == 2);
  EXPECT_THAT(pods(std::string(replicas), "Running", "berth-system"),
              testing::Each(Not(testing::AnyOfArray(first_replicas))));
  queue_jobs(1, "true");
  EVENTUALLY(figure("jobs.succeeded") + figure("jobs.failed") == 9);
  must({"kubectl", "exec", "-n", "ci", busy, "--", "touch", "/tmp/go"});
  EVENTUALLY(figure("jobs.succeeded") + figure("jobs.failed") == 10);
  EXPECT_EQ(figure("jobs.failed"), 0);
  EXPECT_EQ(figure("jobs.requeued"), 0);
  EVENTUALLY(pods("berth.dev/role=runner").empty() && figure("scaleSets.linux.advertised") == 2);

  const Json operators = get("pods", "berth-system");
  for (const Json& pod : at(operators, "items").array())
    EXPECT_EQ(at(pod, "status.containerStatuses.0.restartCount").integer(-1), 0);
  EXPECT_THAT(must({"kubectl", "logs", "-n", "berth-system", "-l", std::string(replicas), "--tail=-1"}),
              Not(HasSubstr("forbidden")));
  EXPECT_THAT(must({"kubectl", "get", "events", "-n", "ci"}), Not(HasSubstr("OutOf")));

  must({"kubectl", "delete", "runnerpool", "linux", "-n", "ci"});
  EVENTUALLY(pods("berth.dev/pool").empty());
  must({"helm", "uninstall", "berth", "--namespace=berth-system"});
  EVENTUALLY(pods(std::string(replicas), "", "berth-system").empty());
}

}  // namespace
}  // namespace berth::e2e
