#include <csignal>
#include <filesystem>
#include <thread>

#include <gmock/gmock.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/text.hpp"
#include "net/client.hpp"
#include "net/crypto.hpp"
#include "net/files.hpp"
#include "net/loop.hpp"
#include "net/process.hpp"

namespace berth {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;
using Words = std::vector<std::string>;

constexpr std::string_view hook_setup = R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hooks}
rules: [{apiGroups: ["", batch], resources: [pods, pods/exec, pods/log, secrets, jobs], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hooks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hooks}
subjects: [{kind: ServiceAccount, name: default}]
---
apiVersion: v1
kind: ConfigMap
metadata: {name: hook}
data: {pod.yaml: "metadata: {labels: {from: template}}"}
)";

/// Takes its name and the hooks' folder.
constexpr std::string_view runner_pod = R"(
apiVersion: v1
kind: Pod
metadata:
  name: {0}
spec:
  restartPolicy: Never
  containers:
    - name: runner
      image: localhost/runner:1
      env:
        - name: ACTIONS_RUNNER_INPUT_JITCONFIG
          valueFrom: {{secretKeyRef: {{name: {0}, key: jit}}}}
        - {{name: ACTIONS_RUNNER_POD_NAME, value: {0}}}
        - {{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/{1}/index.js}}
        - {{name: ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE, value: /hook/pod.yaml}}
      volumeMounts: [{{name: hook, mountPath: /hook}}, {{name: work, mountPath: /work}}]
  volumes:
    - {{name: hook, configMap: {{name: hook}}}}
    - name: work
      ephemeral:
        volumeClaimTemplate:
          spec: {{accessModes: [ReadWriteOnce], resources: {{requests: {{storage: 1Gi}}}}}}
)";

template <class Condition>
bool eventually(Condition holds) {
  for (const Time deadline = net::now() + 60s; net::now() < deadline; std::this_thread::sleep_for(50ms)) {
    if (holds()) return true;
  }
  return false;
}

class Sandbox : public testing::Test {
 protected:
  void TearDown() override {
    EXPECT_EQ(sandbox({"down"}).exit_code, 0);
    EXPECT_EQ(processes(), 0);
    if (!HasFailure()) fs::remove_all(dir_);
  }

  static net::CommandOutput run(Words words, StringMap environment = {}) {
    return net::run_until_done(
               net::run_command({std::move(words), std::move(environment), 3min, net::Errors::captured}))
        .value();
  }

  net::CommandOutput sandbox(Words words, StringMap environment = {}) {
    words.insert(words.begin(), "berth-sandbox");
    words.insert(words.end(), {"--dir", dir_});
    return run(std::move(words), std::move(environment));
  }

  std::string kubectl(const std::string& arguments) {
    Words words = split("kubectl " + arguments, ' ');
    words.insert(words.end(), {"--kubeconfig", dir_ + "/kubeconfig", "--cache-dir", dir_ + "/cache"});
    return run(std::move(words)).text;
  }

  void apply(std::string_view manifest) {
    net::write_file(dir_ + "/manifest.yaml", manifest).value();
    EXPECT_THAT(kubectl("create -f " + dir_ + "/manifest.yaml"), testing::EndsWith("created\n"));
  }

  bool pod_shows(const std::string& name, const std::string& path, std::string_view value) {
    return eventually([&] { return kubectl(formatted("get pod {} -o jsonpath={{{}}}", name, path)) == value; });
  }

  /// Those whose command line names the folder.
  [[nodiscard]] int processes() const {
    int count = 0;
    for (const auto& entry : fs::directory_iterator("/proc")) {
      count += net::read_file(entry.path() / "cmdline").value_or("").contains(dir_) ? 1 : 0;
    }
    return count;
  }

  void start() {
    const auto up = sandbox({"up", "--owner", std::to_string(::getpid()), "--set", "dead-runner-busy=0"});
    ASSERT_EQ(up.exit_code, 0) << up.text;
    environment_ = net::read_file(dir_ + "/env.json").and_then(parse_json).value();
    ASSERT_EQ(sandbox({"node", "--name", "a", "--cpu", "2", "--memory", "4Gi"}).exit_code, 0);
  }

  [[nodiscard]] std::string setting(std::string_view name) const { return JsonView(environment_)[name].string(); }

  Json post(std::string url, std::string body, const std::string& authorization = "None",
            const std::string& type = "application/json") {
    const auto direct = std::make_shared<const net::Transport>(net::Transport{.proxy = ""});
    const net::Headers headers{{"Authorization", authorization}, {"Content-Type", type}, {"User-Agent", "{}"}};
    const auto reply =
        net::run_until_done(client_.send({"POST", std::move(url), headers, std::move(body), direct})).value();
    EXPECT_TRUE(reply.ok()) << reply.body;
    return parse_json(reply.body).value();
  }

  void control(const std::string& path, std::string body = {}) { post(setting("controlUrl") + path, std::move(body)); }

  /// For the scale set with the ID 1.
  void give_jit_config(const std::string& runner) {
    const std::string url = setting("githubUrl");
    const std::string rest = url.substr(0, url.rfind('/')) + "/api/v3";
    const Json registration = post(rest + "/orgs/acme/actions/runners/registration-token", "",
                                   "Bearer " + setting("githubToken"), "application/vnd.github.v3+json");
    const Json admin =
        post(rest + "/actions/runner-registration", to_text(JsonObject{{"url", url}, {"runner_event", "register"}}),
             "RemoteAuth " + JsonView(registration)["token"].string());
    const Json jit = post(
        JsonView(admin)["url"].string() + "_apis/runtime/runnerscalesets/1/generatejitconfig?api-version=6.0-preview",
        to_text(JsonObject{{"name", runner}}), "Bearer " + JsonView(admin)["token"].string());
    kubectl(
        formatted("create secret generic {} --from-literal=jit={}", runner, JsonView(jit)["encodedJITConfig"].view()));
  }

  void start_runner(const std::string& name, std::string_view hooks) {
    apply(formatted(runner_pod, name, hooks));
    give_jit_config(name);
  }

  bool reports(std::string_view text) {
    return eventually([&] { return sandbox({"report"}).text.contains(text); });
  }

  [[nodiscard]] const std::string& dir() const { return dir_; }

 private:
  std::string dir_ = fs::temp_directory_path() / formatted("berth-sandbox-{:x}", net::random_number());
  Json environment_;
  net::HttpClient client_;
};

TEST_F(Sandbox, NodesActAsKubelets) {
  ASSERT_NO_FATAL_FAILURE(start());
  EXPECT_EQ(processes(), 5);
  EXPECT_THAT(sandbox({"up"}).text, HasSubstr("already"));
  EXPECT_EQ(sandbox({"node", "--name", "b", "--cpu", "lots", "--memory", "1Gi"}).exit_code, 2);

  kubectl(
      R"(run big --image=localhost/a:1 --overrides={"spec":{"nodeName":"a","resources":{"requests":{"cpu":"3"}}}})");
  kubectl(R"(run brief --image=localhost/a:1 --overrides={"spec":{"activeDeadlineSeconds":1}})");
  kubectl("run plain --image=localhost/a:1");
  EXPECT_TRUE(pod_shows("big", ".status.reason", "OutOfcpu"));
  EXPECT_TRUE(pod_shows("brief", ".status.reason", "DeadlineExceeded"));
  EXPECT_TRUE(pod_shows("plain", ".status.phase", "Running"));

  control("/nodes/lose", R"({"name": "a"})");
  EXPECT_TRUE(eventually([&] { return kubectl("get node a -o json").contains("node.kubernetes.io/unreachable"); }));
  control("/nodes/restore", R"({"name": "a"})");
  EXPECT_TRUE(pod_shows("plain", ".status.containerStatuses[0].restartCount", "1"));
  kubectl("delete pods --all --timeout=20s");
  EXPECT_EQ(kubectl("get pods -o name"), "");
  EXPECT_EQ(sandbox({"down"}).exit_code, 0);
}

TEST_F(Sandbox, RunnersTakeJobsAndRunTheHooks) {
  ASSERT_NO_FATAL_FAILURE(start());
  apply(hook_setup);
  control("/scale-sets", R"({"name": "linux"})");
  control("/jobs", R"({"label": "linux", "count": 2, "container": true, "steps": 2, "services": 1, "duration": "0"})");
  start_runner("shared", "k8s");
  apply(formatted(runner_pod, "apart", "k8s-novolume"));
  EXPECT_TRUE(pod_shows("apart", ".status.containerStatuses[0].state.waiting.reason", "CreateContainerConfigError"));
  give_jit_config("apart");
  const auto watch = sandbox({"report", "--watch", "--timeout", "1m"});
  EXPECT_EQ(watch.exit_code, 0);
  EXPECT_THAT(watch.text, HasSubstr("2 jobs succeeded"));
  EXPECT_TRUE(pod_shows("shared", ".status.phase", "Succeeded"));
  EXPECT_EQ(kubectl("get pods,secrets -l runner-pod -o name"), "");

  control("/jobs", R"({"label": "linux", "count": 2, "container": true, "duration": "1h"})");
  start_runner("crashing", "k8s");
  start_runner("robbed", "k8s-novolume");
  EXPECT_TRUE(pod_shows("crashing-workflow", ".metadata.labels.from", "template"));
  EXPECT_TRUE(pod_shows("robbed-workflow", ".status.phase", "Running"));
  control("/pods/crash", R"({"name": "crashing", "reason": "OOMKilled"})");
  kubectl("delete pod robbed-workflow");
  EXPECT_TRUE(pod_shows("crashing", ".status.containerStatuses[0].state.terminated.exitCode", "137"));
  EXPECT_TRUE(reports("on crashing: its runner stopped answering"));
  EXPECT_TRUE(reports("on robbed: the pod robbed-workflow"));
  EXPECT_TRUE(reports(R"("violations":[])"));
  EXPECT_EQ(sandbox({"report", "--watch"}).exit_code, 1);
}

TEST_F(Sandbox, EndsWithItsOwner) {
  const pid_t test = ::getpid();
  const pid_t owner = ::fork();
  if (owner == 0) {
    while (::getppid() == test) ::sleep(1);
    ::_exit(0);
  }
  ASSERT_GT(owner, 0);
  EXPECT_EQ(sandbox({"up", "--owner", std::to_string(owner)}).exit_code, 0);
  ::kill(owner, SIGKILL);
  EXPECT_TRUE(eventually([&] { return processes() == 0; }));
  ::waitpid(owner, nullptr, 0);
}

TEST_F(Sandbox, AFailedStartNamesTheLogAndLeavesNothing) {
  fs::create_directories(dir() + "/bin");
  fs::create_symlink("/bin/false", dir() + "/bin/etcd");
  const auto up = sandbox({"up"}, {{"PATH", formatted("{}/bin:{}", dir(), std::getenv("PATH"))}});
  EXPECT_EQ(up.exit_code, 1);
  EXPECT_THAT(up.text, HasSubstr(dir() + "/etcd.log"));
  EXPECT_EQ(processes(), 0);
  EXPECT_FALSE(fs::exists(dir() + "/kubeconfig"));
}

}  // namespace
}  // namespace berth
