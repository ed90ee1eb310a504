// What the runner's container hooks do for one job.

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "base/yaml.hpp"
#include "sandbox/node/hook_pods.hpp"
#include "sandbox/node/runner.hpp"
#include "sandbox/node/worker.hpp"
#include "sandbox/web/keys.hpp"

namespace berth::sandbox {
namespace {

constexpr Duration look_interval = 20ms;
constexpr Duration default_start_timeout = 10min;
constexpr Duration step_pod_creation_timeout = 60s;
constexpr std::string_view token_mount = "/var/run/secrets/kubernetes.io/serviceaccount";

/// It writes as the runner's service account. It reads from the sandbox's mirror where the real hooks poll.
class Hooks {
 public:
  Hooks(RunnerProcess* runner, bool are_old) : runner_(runner), api_(runner->cluster().api()) {
    const JsonView pod = runner->pod();
    namespace_ = pod["metadata"]["namespace"].string();
    api_.user = formatted("system:serviceaccount:{}:{}", namespace_, pod["spec"]["serviceAccountName"].view());
    context_ = {.shares_volume = are_old,
                .runner_pod = std::string(runner->variable("ACTIONS_RUNNER_POD_NAME")),
                .node = pod["spec"]["nodeName"].string(),
                .environment = runner->environment()};
  }

  net::Task<Result<>> prepare() {
    if (context_.runner_pod.empty()) co_return fail("ACTIONS_RUNNER_POD_NAME is not set");
    if (!main_container(runner_->pod())["volumeMounts"].find("mountPath", token_mount)) {
      co_return fail("the runner has no service account token");
    }
    const JsonObject question{{"spec", JsonObject{{"namespace", namespace_}}}};
    const ApiReply review =
        co_await api_.insist("POST", "/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", question);
    const auto missing = missing_permissions(context_, review.view()["status"]["resourceRules"]);
    if (!missing.empty()) co_return fail(formatted("{} may not {}", api_.user, join(missing, ", ")));
    co_return read_template();
  }

  net::Task<Result<>> run(JobSpec job) {
    const auto workflow = co_await create(core_path(namespace_, "pods"), workflow_pod(context_, job.services));
    if (!workflow) co_return fail(workflow.error());
    if (auto started = co_await await_running(*workflow, start_timeout()); !started) co_return started;
    workflow_ = *workflow;

    if (job.steps == 0) co_return co_await runner_->work(job.duration, [this] { return check_running(workflow_); });
    for (std::int64_t step = 0; step < job.steps; ++step) {
      if (auto done = co_await run_step(job.duration / job.steps); !done) co_return done;
    }
    co_return Result<>();
  }

  /// Like the real hooks it leaves the steps' Jobs to their time to live.
  net::Task<> clean_up() {
    for (const std::string_view resource : {"pods", "secrets"}) {
      const ApiReply list = co_await api_.send("GET", core_path(namespace_, resource) + "?labelSelector=" +
                                                          percent_encode("runner-pod=" + context_.runner_pod));
      for (const JsonView item : list.view()["items"].array()) {
        co_await remove(core_path(namespace_, resource, item["metadata"]["name"].view()));
      }
    }
  }

 private:
  [[nodiscard]] Object find_pod(const std::string& name) const {
    return runner_->cluster().pods().find(namespace_, name);
  }

  [[nodiscard]] Duration start_timeout() const {
    const auto seconds = parse_integer(runner_->variable("ACTIONS_RUNNER_PREPARE_JOB_TIMEOUT_SECONDS")).value_or(0);
    return seconds > 0 ? std::chrono::seconds(std::min<std::int64_t>(seconds, 1'000'000)) : default_start_timeout;
  }

  Result<> read_template() {
    const std::string_view path = runner_->variable("ACTIONS_RUNNER_CONTAINER_HOOK_TEMPLATE");
    if (path.empty()) return {};
    auto parsed = runner_->read_file(path).and_then(parse_yaml);
    if (!parsed || !parsed->is_object()) {
      return fail(formatted("cannot read the hook template: {}", parsed.error_or("it is not a mapping")));
    }
    context_.extension = std::move(*parsed);
    return {};
  }

  /// Gives the name. A refusal is final.
  net::Task<Result<std::string>> create(std::string path, JsonObject object) {
    std::string name = object_at(object, "metadata")["name"].as_string().c_str();
    const ApiReply reply = co_await api_.send("POST", std::move(path), std::move(object));
    if (!reply.ok()) co_return fail(formatted("cannot create {}: {}", name, reply.message()));
    co_return name;
  }

  net::Task<ApiReply> remove(std::string path) { return api_.send("DELETE", path.append("?gracePeriodSeconds=0")); }

  [[nodiscard]] Result<> check_running(const std::string& name) const {
    const Object pod = find_pod(name);
    if (!pod) return fail(formatted("the pod {} was deleted", name));
    const JsonView status = JsonView(*pod)["status"];
    if (status["phase"].view() != "Running") {
      return fail(
          formatted("the pod {} is {}: {}", name, status["phase"].view(), status["message"].string("it was stopped")));
    }
    const PodWorker* worker = runner_->cluster().worker(namespace_, name);
    if (worker == nullptr || worker->node().lost) return fail(formatted("the node of the pod {} was lost", name));
    if (status["containerStatuses"].find("name", "job")["state"]["terminated"]) {
      return fail(formatted("the job container of the pod {} ended", name));
    }
    return {};
  }

  net::Task<Result<>> await_running(std::string name, Duration timeout) {
    const Time deadline = net::now() + timeout;
    while (net::now() < deadline) {
      co_await net::sleep(look_interval);
      const Object pod = find_pod(name);
      if (pod && JsonView(*pod)["status"]["phase"].view() != "Pending") co_return check_running(name);
      if (pod) continue;
      // The mirror may not have seen it yet.
      const ApiReply reply = co_await api_.send("GET", core_path(namespace_, "pods", name));
      if (reply.status == 404) co_return check_running(name);
    }
    co_return fail(formatted("the pod {} was not Running within {}", name, format_duration(timeout)));
  }

  /// Gives the name of the Job's pod.
  net::Task<Result<std::string>> start_step_job(std::string name) {
    const std::string secret_name = hook_object_name(context_, "-secret-" + random_token().substr(0, 8));
    auto created = co_await create(core_path(namespace_, "secrets"), step_secret(context_, secret_name));
    if (!created) co_return created;
    created = co_await create(formatted("/apis/batch/v1/namespaces/{}/jobs", namespace_),
                              container_step(context_, name, secret_name));
    if (!created) co_return created;

    for (const Time deadline = net::now() + step_pod_creation_timeout; net::now() < deadline;) {
      co_await net::sleep(look_interval);
      for (const auto& [key, pod] : runner_->cluster().pods().objects()) {
        if (key.first == namespace_ && JsonView(*pod)["metadata"]["labels"]["job-name"].view() == name)
          co_return key.second;
      }
    }
    co_return fail(formatted("the Job {} made no pod", name));
  }

  net::Task<Result<std::string>> start_step() {
    const std::string name = hook_object_name(context_, "-step-" + random_token().substr(0, 8));
    if (context_.shares_volume) return start_step_job(name);
    return create(core_path(namespace_, "pods"), container_step(context_, name, ""));
  }

  net::Task<Result<>> run_step(Duration duration) {
    const auto pod = co_await start_step();
    if (!pod) co_return fail(pod.error());
    const Duration timeout = context_.shares_volume ? default_start_timeout : start_timeout();
    Result<> result = co_await await_running(*pod, timeout);
    if (result) {
      result = co_await runner_->work(
          duration, [&] { return check_running(workflow_).and_then([&] { return check_running(*pod); }); });
    }
    if (!context_.shares_volume) {
      co_await remove(core_path(namespace_, "pods", *pod));
    } else if (result) {
      runner_->cluster().worker(namespace_, *pod)->crash(0, "");
      co_await await_end(*pod);
    }
    co_return result;
  }

  /// The hooks wait for the Job to succeed, which a sidecar that keeps running prevents.
  net::Task<> await_end(std::string name) {
    for (Object pod = find_pod(name); pod && !has_ended(*pod); pod = find_pod(name)) co_await net::sleep(look_interval);
  }

  RunnerProcess* runner_;
  Api api_;
  std::string namespace_;
  HookContext context_;
  std::string workflow_;
};

}  // namespace

net::Task<Result<>> run_with_hooks(RunnerProcess* runner, JobSpec job) {
  co_await net::sleep(runner->cluster().github().broker.settings().hook_delay);
  const Settings& image = runner->cluster().github().broker.settings();
  const std::string_view file = runner->variable("ACTIONS_RUNNER_CONTAINER_HOOKS");
  if (file != image.old_hooks && file != image.new_hooks)
    co_return fail(formatted("the runner's image has no file {}", printable(file, 200)));
  Hooks hooks(runner, file == image.old_hooks);
  Result<> result = co_await hooks.prepare();
  if (!result) co_return result;
  result = co_await hooks.run(std::move(job));
  co_await hooks.clean_up();
  co_return result;
}

}  // namespace berth::sandbox
