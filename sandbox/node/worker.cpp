#include "sandbox/node/worker.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"
#include "sandbox/node/runner.hpp"

namespace berth::sandbox {
namespace {

constexpr int terminated_code = 143;
constexpr int killed_code = 137;
constexpr Duration restart_backoff = 10s;

Duration seconds_in(JsonView number) {
  return std::chrono::seconds(std::min<std::int64_t>(number.integer(), 1'000'000'000));
}

}  // namespace

PodWorker::PodWorker(Cluster* cluster, std::shared_ptr<Node> node, Object pod)
    : cluster_(cluster), node_(std::move(node)), pod_(std::move(pod)), state_{.accepted_at = net::now()} {
  supervisor_.spawn(supervise());
}

PodWorker::~PodWorker() {
  if (runner_) runner_->interrupt("its pod was deleted");
  release_room();
}

std::string PodWorker::path() const {
  return core_path(pod()["metadata"]["namespace"].view(), "pods", pod()["metadata"]["name"].view());
}

void PodWorker::update(Object pod) {
  pod_ = std::move(pod);
  if (has_ended(*pod_) && !state_.stop) {
    stop(killed_code);
    unpublished_ = false;
  }
  wake_.notify();
}

void PodWorker::mark_changed() {
  unpublished_ = true;
  wake_.notify();
}

void PodWorker::release_room() {
  for (const auto& [name, amount] : std::exchange(room_, {})) node_->used[name] -= amount;
}

net::Task<> PodWorker::supervise() {
  while (node_->lost) co_await node_->restored.wait();
  if (has_ended(pod())) state_.stop = Exit{};
  if (!state_.stop) co_await admit();
  if (!state_.stop) containers_.spawn(run_containers(settings().pod_start_delay));

  while (true) {
    while (node_->lost) co_await node_->restored.wait();
    if (std::exchange(exit_unhandled_, false) && !state_.stop) handle_exit();
    const std::optional<Time> next = state_.stop ? std::nullopt : enforce_deadlines();
    if (std::exchange(unpublished_, false)) {
      co_await publish();
    } else if (state_.stop && pod()["metadata"]["deletionTimestamp"]) {
      break;
    } else {
      co_await wake_.wait(next.transform([](Time due) { return due - net::now(); }));
    }
  }
  const JsonObject options{{"gracePeriodSeconds", 0},
                           {"preconditions", JsonObject{{"uid", pod()["metadata"]["uid"].view()}}}};
  co_await cluster_->api().insist("DELETE", path(), options);
}

net::Task<> PodWorker::admit() {
  const Resources requests = effective_requests(pod()["spec"]);
  auto rejection = check_fit(requests, node_->used, read_resources(JsonView(*node_->object)["status"]["allocatable"]));
  if (!rejection) {
    room_ = requests;
    for (const auto& [name, amount] : room_) node_->used[name] += amount;
    if (check_placement(pod()["spec"], *node_->object)) {
      // The scheduler may have seen a change to the node that the watch here has yet to bring.
      const ApiReply fresh =
          co_await cluster_->api().insist("GET", "/api/v1/nodes/" + pod()["spec"]["nodeName"].string());
      rejection = check_placement(pod()["spec"], fresh.view());
    }
  }
  if (!rejection) co_return;
  cluster_->count_rejection();
  state_.rejected = true;
  stop(killed_code, rejection->reason, "Pod was rejected: " + rejection->message);
}

/// Stops the pod if its time is up. Otherwise gives the time to look again.
std::optional<Time> PodWorker::enforce_deadlines() {
  const Time now = net::now();
  std::optional<Time> next;
  if (const JsonView limit = pod()["spec"]["activeDeadlineSeconds"]) {
    next = state_.accepted_at + seconds_in(limit);
    if (*next <= now) {
      stop(terminated_code, "DeadlineExceeded", "Pod was active on the node longer than the specified deadline");
      return std::nullopt;
    }
  }
  if (!pod()["metadata"]["deletionTimestamp"]) return next;

  if (!deletion_seen_at_) deletion_seen_at_ = now;
  const Duration grace = seconds_in(pod()["metadata"]["deletionGracePeriodSeconds"]);
  const Duration pre_stop = seconds_in(main_container(pod())["lifecycle"]["preStop"]["sleep"]["seconds"]);
  const Duration needed = state_.started_at ? pre_stop + settings().pod_stop_delay : 0s;
  const Time end = *deletion_seen_at_ + std::min(grace, needed);
  if (end > now) return std::min(next.value_or(end), end);
  stop(needed <= grace ? terminated_code : killed_code);
  return std::nullopt;
}

net::Task<> PodWorker::publish() {
  const JsonObject patch{{"metadata", JsonObject{{"uid", pod()["metadata"]["uid"].view()}}},
                         {"status", pod_status(pod(), state_)}};
  const ApiReply reply = co_await cluster_->api().insist("PATCH", path() + "/status", patch);
  if (!reply.ok() && reply.status != 404) {
    log::warning("a pod's status was refused", {{"pod", path()}, {"cause", reply.message()}});
  }
}

net::Task<Sources> PodWorker::fetch_sources() {
  Sources sources;
  for (const std::string& name : source_names(pod())) {
    const ApiReply reply =
        co_await cluster_->api().insist("GET", core_path(pod()["metadata"]["namespace"].view(), name));
    if (reply.ok()) sources[name] = source_content(name, reply.view());
  }
  co_return sources;
}

/// If not, the status says what is missing.
bool PodWorker::is_startable(const Sources& sources) {
  Result<> ready = check_volumes(pod(), sources);
  std::string reason = ready ? "CreateContainerConfigError" : "ContainerCreating";
  for (const JsonView container : all_containers(pod())) {
    const std::string_view image = container["image"].view();
    if (ready && node_->fault == NodeFault::pull && !image.contains("/pause")) {
      reason = "ImagePullBackOff";
      ready = fail(formatted("Back-off pulling image \"{}\"", image));
    }
    if (ready) ready = environment_of(pod(), container, sources).transform([](const StringMap&) {});
  }
  if (!ready && ready.error() != state_.waiting_message) {
    state_.waiting_reason = reason;
    state_.waiting_message = ready.error();
    mark_changed();
  }
  return ready.has_value();
}

net::Task<> PodWorker::run_containers(Duration delay) {
  if (delay > 0s) mark_changed();
  co_await net::sleep(delay);
  net::Backoff backoff(20ms, 500ms);
  Sources sources = co_await fetch_sources();
  while (node_->lost || !is_startable(sources)) {
    co_await net::sleep(backoff.next());
    sources = co_await fetch_sources();
  }
  if (state_.main_exit) {
    state_.previous_exit = std::exchange(state_.main_exit, std::nullopt);
    ++state_.restarts;
  }
  state_.started_at = net::now();
  mark_changed();

  StringMap environment = *environment_of(pod(), main_container(pod()), sources);
  if (main_container(pod())["name"].view() != "runner" || !environment.contains(jit_config_variable)) co_return;
  if (node_->fault == NodeFault::crash) {
    end_main(1, "");
    co_return;
  }
  runner_ = std::make_unique<RunnerProcess>(cluster_, pod_, std::move(environment), std::move(sources));
  end_main(co_await runner_->run(), "");
}

void PodWorker::end_main(int exit_code, std::string reason) {
  runner_.reset();
  state_.main_exit = {.code = exit_code, .reason = std::move(reason), .at = net::now()};
  exit_unhandled_ = true;
  mark_changed();
}

void PodWorker::handle_exit() {
  const std::string_view policy = pod()["spec"]["restartPolicy"].view();
  if (policy == "Always" || (policy == "OnFailure" && state_.main_exit->code != 0)) {
    containers_.spawn(run_containers(state_.restarts == 0 ? 0s : restart_backoff));
  } else if (pod()["spec"]["containers"].array().size() == 1) {
    stop(terminated_code);
  }
}

void PodWorker::stop(int exit_code, std::string reason, std::string message) {
  if (runner_) runner_->interrupt(message.empty() ? "its pod was deleted" : message);
  containers_.cancel();
  runner_.reset();
  release_room();
  state_.stop = {.code = exit_code, .at = net::now()};
  state_.reason = std::move(reason);
  state_.message = std::move(message);
  mark_changed();
}

bool PodWorker::crash(int exit_code, std::string reason) {
  if (!state_.started_at || state_.main_exit || state_.stop) return false;
  containers_.cancel();
  end_main(exit_code, std::move(reason));
  return true;
}

bool PodWorker::evict() {
  if (state_.stop) return false;
  // A hard eviction leaves the runner no time to report.
  containers_.cancel();
  runner_.reset();
  stop(killed_code, "Evicted", "The node was low on resource: memory.");
  return true;
}

}  // namespace berth::sandbox
