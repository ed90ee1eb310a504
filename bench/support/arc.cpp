// Runs Actions Runner Controller's own programs on the sandbox. docs/performance.md says how they are set up.

#include <filesystem>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "bench/support/contender.hpp"
#include "kube/watch.hpp"
#include "net/files.hpp"

namespace berth::bench {
namespace {

constexpr std::string_view home = "arc-systems";
constexpr kube::Resource runner_sets{"/apis/actions.github.com/v1alpha1", "autoscalingrunnersets"};
constexpr kube::Resource listeners{runner_sets.group_path, "autoscalinglisteners"};

/// The listener reads its credentials only from a pod's fixed path, so it gets a mount namespace with that path.
constexpr std::string_view as_in_a_pod =
    R"(mount -n -t tmpfs tmpfs /var/run && mkdir -p /var/run/secrets/kubernetes.io &&
       ln -s "$1" /var/run/secrets/kubernetes.io/serviceaccount && exec "$2")";

/// What the container hooks need.
constexpr std::string_view hook_role = R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: hooks}
rules: [{apiGroups: [""], resources: [pods, pods/exec, pods/log, secrets], verbs: ["*"]}]
)";
constexpr std::string_view hook_binding = R"(
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: hooks}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: hooks}
subjects: [{kind: ServiceAccount, name: default}]
)";
constexpr std::string_view hook_settings = R"(
env:
  - {name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: /home/runner/k8s-novolume/index.js}
  - {name: ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE, value: /hook/template}
  - {name: ACTIONS_RUNNER_POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
volumeMounts: [{name: hook, mountPath: /hook}]
)";

Words controller_command(bool tuned) {
  // As its chart starts it, with no port open.
  Words words{variable("ARC_CONTROLLER"), "--auto-scaling-runner-set-only", "--port=0",
              "--metrics-addr=0",         "--listener-metrics-addr=0",      "--listener-metrics-endpoint="};
  if (tuned) {
    words.insert(words.end(), {"--k8s-client-rate-limiter-qps=2000", "--k8s-client-rate-limiter-burst=4000",
                               "--workqueue-rate-limiter=typed_rate_limiter", "--log-level=warn",
                               formatted("--runner-max-concurrent-reconciles={}", number_from("ARC_RECONCILES", 32))});
  }
  return words;
}

class Arc : public Contender {
 public:
  Arc(Sandbox* box, bool tuned) : Contender(box), listener_program_(variable("ARC_LISTENER")) {
    box->kubectl({"create", "--filename", variable("ARC_CRDS")});
    box->kubectl({"wait", "--for=condition=Established", "crd", "--all"});
    box->kubectl({"create", "namespace", std::string(home)});
    box->apply(kube::roles, yaml(hook_role));
    box->apply(kube::role_bindings, yaml(hook_binding));

    const Json kubeconfig = yaml(must(net::read_file(box->file("kubeconfig"))));
    std::filesystem::create_directory(box->file("account"));
    std::filesystem::copy_file(box->file("ca.crt"), box->file("account/ca.crt"));
    must(net::write_file(box->file("account/token"), kubeconfig.at_pointer("/users/0/user/token").as_string()));

    controller_.emplace(controller_command(tuned), box->file("arc.log"),
                        StringMap{{"KUBECONFIG", box->file("kubeconfig")},
                                  {"CONTROLLER_MANAGER_POD_NAMESPACE", std::string(home)},
                                  {"CONTROLLER_MANAGER_CONTAINER_IMAGE", "127.0.0.1/listener:1"}});
    listener_pods_.emplace(
        &box->cluster(),
        kube::WatchOptions{.resource = kube::pods,
                           .space = std::string(home),
                           .on_object = [this](JsonView pod, bool) { observe_listener(pod); },
                           .on_removal = [this](const model::Key& key) { listeners_.erase(key.name); }});
  }

  [[nodiscard]] Usage usage() const override {
    Usage total = controller_->usage();
    for (const auto& [pod, listener] : listeners_) {
      if (listener && listener->running()) total += listener->usage();
    }
    return total;
  }
  [[nodiscard]] int processes() const override { return 1 + static_cast<int>(listeners_.size()); }
  [[nodiscard]] std::string runners() const override { return "actions-ephemeral-runner=True"; }

 private:
  void add_pool(const PoolOrder& pool) override {
    JsonObject spec{{"githubConfigUrl", sandbox().setting("githubUrl")},
                    {"githubConfigSecret", "github"},
                    {"template", pool.workflow.is_null() ? pool.runner : with_hooks(pool)}};
    // Its chart does this.
    spec["template"].set_at_pointer("/spec/restartPolicy", "Never");
    if (pool.max_runners) spec["maxRunners"] = *pool.max_runners;
    // The controller deletes a set that bears another version than its own.
    const JsonObject labels{{"app.kubernetes.io/version", variable("ARC_VERSION")}};
    sandbox().apply(runner_sets, {{"apiVersion", "actions.github.com/v1alpha1"},
                                  {"kind", "AutoscalingRunnerSet"},
                                  {"metadata", JsonObject{{"name", pool.name}, {"labels", labels}}},
                                  {"spec", spec}});
  }

  /// Stores the pool's hook template, and gives the runner's template that mounts it.
  Json with_hooks(const PoolOrder& pool) {
    Json workflow = pool.workflow;
    workflow.set_at_pointer("/spec/containers/0/name", "$job");
    sandbox().apply(kube::config_maps, {{"apiVersion", "v1"},
                                        {"kind", "ConfigMap"},
                                        {"metadata", JsonObject{{"name", pool.name}}},
                                        {"data", JsonObject{{"template", berth::to_text(workflow)}}}});
    Json runner =
        merged(pool.runner, yaml(formatted("spec: {{volumes: [{{name: hook, configMap: {{name: {}}}}}]}}", pool.name)));
    Json& container = runner.at_pointer("/spec/containers/0");
    container = merged(container, yaml(hook_settings));
    return runner;
  }

  /// The simulated node runs no programs, so this does that part of a kubelet's work.
  void observe_listener(JsonView pod) {
    const std::string name = pod["metadata"]["name"].string();
    if (pod["status"]["phase"].view() != "Running" || !listeners_.try_emplace(name).second) return;
    starting_.spawn(
        start_listener(name, pod["spec"]["volumes"].find("name", "listener-config")["secret"]["secretName"].string()));
  }

  net::Task<> start_listener(std::string pod, std::string secret_name) {
    const kube::Answer secret =
        co_await sandbox().cluster().get(kube::secrets.object({std::string(home), secret_name}));
    if (!secret || !listeners_.contains(pod)) co_return;
    const std::string config = sandbox().file(formatted("account/{}.json", pod));
    must(net::write_file(config, from_base64(JsonView(*secret)["data"]["config.json"].view()).value_or("")));
    const std::string server = sandbox().setting("apiServerUrl");
    listeners_[pod] =
        std::make_unique<Process>(Words{"unshare", "--map-root-user", "--mount", "sh", "-c", std::string(as_in_a_pod),
                                        "sh", sandbox().file("account"), listener_program_},
                                  sandbox().file("arc-listeners.log"),
                                  StringMap{{"LISTENER_CONFIG_PATH", config},
                                            {"KUBERNETES_SERVICE_HOST", "127.0.0.1"},
                                            {"KUBERNETES_SERVICE_PORT", server.substr(server.rfind(':') + 1)}});
    // The controller can make two runner sets at once and tie the listener to the one that it drops. Such a listener
    // exits at every start, until its object is deleted and made anew.
    const auto is_current = [&, started = listeners_[pod].get()] {
      return listeners_.contains(pod) && listeners_[pod].get() == started;
    };
    while (is_current() && listeners_[pod]->running()) co_await net::sleep(1s);
    if (is_current()) co_await sandbox().cluster().remove(listeners.object({std::string(home), pod}), {});
  }

  std::string listener_program_;
  /// By the name of the pod.
  std::map<std::string, std::unique_ptr<Process>> listeners_;
  std::optional<Process> controller_;
  std::optional<kube::Watch> listener_pods_;
  net::Scope starting_;
};

}  // namespace

std::unique_ptr<Contender> start_arc(Sandbox& sandbox, bool tuned) {
  return std::make_unique<Arc>(&sandbox, tuned);
}

}  // namespace berth::bench
