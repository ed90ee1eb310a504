#pragma once

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/encoding.hpp"
#include "net/files.hpp"
#include "net/server.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {

inline constexpr kube::Resource webhooks{"/apis/admissionregistration.k8s.io/v1", "mutatingwebhookconfigurations"};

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

  /// Under the account of a webhook-only release, unless the release is "berth".
  void start_webhook(Words flags, const std::string& release = "berth-webhook") {
    if (release != "berth" && !std::exchange(granted_, true)) {
      const bool evicts = std::ranges::contains(flags, "--evict-incompatible-pods");
      use_chart_account(release, {"pools.enabled=false", formatted("arch.evictIncompatiblePods={}", evicts)});
    }
    flags.insert(flags.end(), {"--webhook-addr=127.0.0.1:0", "--containerd-config", file("credentials"),
                               formatted("--insecure-registries={},{}", registry_, front())});
    flags.insert(flags.begin(), "--webhook-deadline=8s");
    if (release != "berth") flags.emplace_back("--components=arch");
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

}  // namespace berth::e2e
