#pragma once

#include <cstdlib>
#include <iostream>

#include "net/crypto.hpp"
#include "net/files.hpp"
#include "sandbox/web/github.hpp"
#include "sandbox/web/keys.hpp"
#include "tests/e2e/world.hpp"

// The cluster of scripts/real-node.sh. The stand-in for GitHub runs in this process, and serves while a test waits.
namespace berth::e2e {

inline std::string variable(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

inline std::string must(const Words& words) {
  const auto output = run(words);
  EXPECT_EQ(output.exit_code, 0) << join(words, " ") << ": " << output.text;
  return output.text;
}

inline Json get(const std::string& what, const std::string& space) {
  return parse_json(run({"kubectl", "get", what, "-n", space, "-o", "json"}).text).value_or(Json());
}

/// The names of the pods in that phase, or in any.
inline Words pods(const std::string& selector, std::string_view phase = "", const std::string& space = "ci") {
  const std::string text = must({"kubectl", "get", "pods", "-n", space, "-l", selector, "-o", "name",
                                 formatted("--field-selector={}{}", phase.empty() ? "" : "status.phase=", phase)});
  return text.empty() ? Words() : split(trim(text), '\n');
}

inline std::string scratch(std::string_view name, std::string_view content) {
  const std::string path = formatted("{}/{}", variable("CLUSTER_DIR"), name);
  EXPECT_TRUE(net::write_file(path, content));
  return path;
}

class Stage : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_FALSE(host_.empty()) << "run this with ./dev test --real-node";
    const net::KeyPair pair = net::issue_certificate({host_}, net::wall_time() - 1h, net::wall_time() + 1h).value();
    certificate_ = pair.certificate;
    api_ = net::HttpServer::listen({.address = host_ + ":0", .certificate = pair.certificate, .key = pair.key},
                                   std::bind_front(&sandbox::GitHub::handle, &github_))
               .value();
    github_.origin = formatted("https://{}:{}", host_, api_->port());
    runners_ = net::HttpServer::listen({.address = host_ + ":0"}, std::bind_front(&Stage::serve_runner, this)).value();
  }

  void TearDown() override {
    const Json report = github_.broker.report();
    EXPECT_EQ(to_text(at(report, "violations").json()), "[]");
    if (!HasFailure()) return;
    std::cout << to_text(report) << run({"kubectl", "get", "pods,runnerpools,events", "-A", "-o", "wide"}).text
              << run({"kubectl", "logs", "-n", "berth-system", "-l", std::string(replicas), "--tail=60"}).text;
  }

  /// The Secret "github" and the ConfigMap "ca".
  void add_credentials(const std::string& space) {
    must({"kubectl", "create", "secret", "generic", "github", "-n", space, "--from-literal",
          "github_token=" + github_.credentials.personal_token()});
    must({"kubectl", "create", "configmap", "ca", "-n", space, "--from-literal", "ca.crt=" + certificate_});
  }
  /// The pool ci/linux and its credentials, with these lines in its spec.
  void apply_pool(std::string_view lines, std::string_view cpu) {
    add_credentials("ci");
    must({"kubectl", "apply", "-f",
          scratch("pool.yaml", formatted(R"(
apiVersion: berth.dev/v1alpha1
kind: RunnerPool
metadata: {{name: linux, namespace: ci}}
spec:
  github: {{url: "{}", secretName: github, caBundle: {{configMapName: ca}}}}{}
  template:
    spec:
      containers:
        - name: runner
          image: localhost/runner:1
          command: [/home/runner/run.sh]
          env: [{{name: GITHUB_STAND_IN, value: "{}"}}]
          resources: {{requests: {{cpu: {}, memory: 32Mi}}}})",
                                         github_url(), lines, runners_url(), cpu))});
  }
  [[nodiscard]] std::string github_url() const { return github_.origin + "/acme"; }
  /// What run.sh calls.
  [[nodiscard]] std::string runners_url() const { return formatted("http://{}:{}", host_, runners_->port()); }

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
    // The real runner's connection ends with it.
    if (request.path == "/runner/crash") {
      broker.disconnect_runner(*id, net::now());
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

}  // namespace berth::e2e
