#include "sandbox/node/runner.hpp"

#include "net/log.hpp"
#include "sandbox/node/status.hpp"

namespace berth::sandbox {
namespace {

/// Longer in a large cluster, where thousands of running jobs would otherwise keep this process busy.
Duration check_interval(const Cluster& cluster) {
  return std::max<Duration>(50ms, 1ms * std::ssize(cluster.pods().objects()) / 2);
}

}  // namespace

RunnerProcess::RunnerProcess(Cluster* cluster, Object pod, StringMap environment, Sources sources)
    : cluster_(cluster), pod_(std::move(pod)), environment_(std::move(environment)), sources_(std::move(sources)) {}

RunnerProcess::~RunnerProcess() {
  broker().disconnect_runner(id_, net::now());
}

void RunnerProcess::interrupt(const std::string& cause) {
  broker().complete_job(id_, fail(cause), net::now());
}

Result<std::string> RunnerProcess::read_file(std::string_view path) const {
  // A downward API volume follows the pod's later changes.
  const Object latest =
      cluster_->pods().find(pod()["metadata"]["namespace"].string(), pod()["metadata"]["name"].string());
  return read_mounted_file(latest ? *latest : *pod_, main_container(pod()), path, sources_);
}

Result<> RunnerProcess::connect() {
  const auto id = cluster_->github().credentials.runner_of(variable(jit_config_variable));
  if (!id) {
    broker().note_violation("a runner was given a JIT config that GitHub never issued");
    return fail("the JIT config is unknown");
  }
  auto connected = broker().connect_runner(*id, net::now());
  if (connected) id_ = *id;
  return connected;
}

net::Task<int> RunnerProcess::run() {
  using enum RunnerFault::Kind;
  const RunnerFault fault = cluster_->take_runner_fault();
  if (fault.kind == exit) co_return fault.exit_code;
  if (fault.kind == never_register) co_await net::Signal::Wait(nullptr, std::nullopt);

  if (const auto connected = connect(); !connected) {
    log::info("a runner gave up", {{"pod", pod()["metadata"]["name"].view()}, {"cause", connected.error()}});
    // The real start script turns fatal errors into exit code 0.
    co_return 0;
  }
  while (broker().runner(id_) != nullptr && broker().runner(id_)->job == 0) co_await cluster_->github().changed.wait();
  if (broker().runner(id_) == nullptr) co_return 0;

  job_ = broker().runner(id_)->job;
  const Result<> result = co_await run_job();
  broker().complete_job(id_, result, net::now());
  if (fault.kind == linger) co_await net::Signal::Wait(nullptr, std::nullopt);
  co_return 0;
}

net::Task<Result<>> RunnerProcess::run_job() {
  const JobSpec job = broker().job(job_).spec;
  if (!job.container && variable("ACTIONS_RUNNER_REQUIRE_JOB_CONTAINER") == "true") {
    co_return fail("this runner refuses jobs without a job container");
  }
  if (job.container && !variable("ACTIONS_RUNNER_CONTAINER_HOOKS").empty())
    co_return co_await run_with_hooks(this, job);
  co_return co_await work(job.duration, [] { return Result<>(); });
}

net::Task<Result<>> RunnerProcess::work(Duration duration, std::function<Result<>()> check) {
  const Time end = net::now() + duration;
  while (check() && net::now() < end && !broker().job(job_).hurried) {
    co_await net::sleep(std::min(check_interval(*cluster_), end - net::now()));
  }
  co_return check();
}

}  // namespace berth::sandbox
