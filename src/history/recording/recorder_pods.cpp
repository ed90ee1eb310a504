// What a job's pods and nodes tell.

#include <algorithm>
#include <cmath>
#include <ranges>

#include "base/text.hpp"
#include "history/recording/recorder.hpp"

namespace berth::history {
namespace {

using model::Role;

/// By then GitHub has taken in the end of a job that ended in good order.
constexpr Duration report_time = 20s;

/// These say only that the runner has ended, and an image may yet be pulled.
bool is_vague(Cause cause) {
  return cause == Cause::crashed || cause == Cause::deleted || cause == Cause::image;
}

}  // namespace

PodRecord* Recorder::Facts::pod(std::string_view role) {
  const auto found = std::ranges::find_if(pods, [&](const PodRecord& each) { return each.role == role; });
  return found == pods.end() ? nullptr : &*found;
}

std::vector<Holding> Recorder::Facts::holdings() const {
  return pods | std::views::transform(&PodRecord::holding) | std::ranges::to<std::vector>();
}

Record Recorder::Facts::as_record() const {
  return {.bound_at = bound_at,
          .running_at = running_at,
          .working_at = working_at,
          .seen_at = seen_at,
          .silent_at = silent_at,
          .pods = pods};
}

Holding Recorder::holding_on(const Name& node_name, const model::Resources& requests) const {
  Holding holding;
  for (const auto& [resource, amount] : requests.entries()) {
    if (amount > 0 && !resource.starts_with(model::port_prefix) && resource != model::attached_volumes)
      holding.requests.set(resource, amount);
  }
  const auto node = nodes_->find(node_name.text());
  if (node == nodes_->end()) return holding;
  std::vector<std::string> labels;
  for (const std::string& key : node_labels_) {
    if (const auto label = node->second.labels.find(key); label != node->second.labels.end())
      labels.push_back(key + "=" + label->second);
  }
  holding.node_labels = join(labels, ",");
  for (const auto& [resource, amount] : holding.requests.entries()) {
    const auto whole = static_cast<double>(node->second.allocatable[resource]);
    if (whole > 0)
      holding.node_share = std::max(holding.node_share, std::round(1e6 * static_cast<double>(amount) / whole) / 1e6);
  }
  return holding;
}

void Recorder::place(Facts& facts, std::string_view role, const Name& node, const model::Resources& requests) const {
  PodRecord* pod = facts.pod(role);
  if (pod == nullptr) pod = &facts.pods.emplace_back(role);
  if (pod->node == node) return;
  pod->node = node;
  pod->holding = holding_on(node, requests);
}

bool Recorder::is_down(const std::string& name) const {
  const auto node = nodes_->find(name);
  return !name.empty() && (node == nodes_->end() || !node->second.ready);
}

std::optional<Time> Recorder::silent_since(const std::string& name, Time now) const {
  if (!is_down(name)) return std::nullopt;
  const auto node = nodes_->find(name);
  return node == nodes_->end() ? now
                               : node->second.silent_since.transform([&](Time since) { return std::min(since, now); });
}

Mishap Recorder::mishap_of(const model::Pod& pod) const {
  Mishap mishap{.cause = pod.trouble.cause(),
                .role = to_text(pod.role),
                .pod = pod.key.name,
                .container = pod.trouble.container(),
                .detail = pod.trouble.words,
                .memory = pod.trouble.memory};
  if (mishap.cause == Cause::evicted && is_down(pod.node)) mishap.cause = Cause::node_lost;
  // Only the runner's own failure ends a job. The hooks' pods fail with their steps, and are killed when they are done.
  if (mishap.cause == Cause::crashed && (pod.role != Role::runner || pod.exit_code.value_or(0) == 0))
    mishap.cause = Cause::none;
  return mishap;
}

bool Recorder::observe(const model::Pod& pod, bool is_listed, Time now) {
  if (is_placeholder(pod.role)) {
    // One that a runner has claimed is counted with that runner.
    const bool is_idle = pod.occupies_node() && pod.runner.empty();
    idle_.set(pod.key.name, is_idle ? std::vector{holding_on(pod.node, pod.requests)} : std::vector<Holding>(), now);
  }
  if (pod.role == Role::workflow || pod.role == Role::step) observe_hook_pod(pod, is_listed, now);
  if (pod.role != Role::runner) return false;
  const bool had_ended = runners_[pod.key.name].ended_at.has_value();
  observe_runner(pod, is_listed, now);
  return !had_ended && !pod.terminating && pod.exit_code.value_or(0) != 0;
}

void Recorder::note_binding(Facts& facts, const model::Pod& pod, Time bound_at) {
  if (!facts.bound_at) facts.bound_at = bound_at;
  place(facts, "runner", pod.node, pod.requests);
  facts.pod("runner")->name = pod.key.name;
  for (std::size_t room = 0; room < pod.rooms.size(); ++room) {
    const auto& [node, requests] = pod.rooms[room];
    // The record keeps the node on which room was lost.
    if (!node.empty()) place(facts, room == 0 ? "workflow" : "step", node, requests);
  }
}

void Recorder::observe_runner(const model::Pod& pod, bool is_listed, Time now) {
  const std::string& name = pod.key.name;
  Runner& runner = runners_[name];
  Facts& facts = runner.facts;
  const bool has_ended = pod.finished() || pod.exit_code || pod.terminating;
  const Mishap mishap = mishap_of(pod);
  if (!pod.node.empty()) note_binding(facts, pod, is_listed ? pod.started.value_or(pod.created) : now);
  if (pod.container_started && !facts.running_at) facts.running_at = is_listed ? facts.bound_at : now;
  if (pod.container_started && runner.mishap && runner.mishap->cause == Cause::image && runner.mishap->pod == name)
    runner.mishap.reset();
  if (!pod.job.empty()) note_start(name, now, now);

  const bool is_idle = !runner.is_used && !runner.ended_at && !has_ended && !pod.node.empty();
  if (is_idle && !runner.idle_since) runner.idle_since = now;
  idle_.set(name, is_idle ? facts.holdings() : std::vector<Holding>(), now);
  // What befalls a runner that has ended well is no matter, unless it is why it ended.
  const bool was_done = runner.ended_at && !runner.mishap;
  if (has_ended && !runner.ended_at) runner.ended_at = is_listed ? std::min(pod.exited.value_or(now), now) : now;
  if ((!was_done || pod.trouble.is_kubelets()) && mishap.cause != Cause::none) note_mishap(name, mishap, now);
  if (!was_done && !runner.mishap && pod.terminating && !pod.exit_code)
    note_mishap(name, {.cause = Cause::deleted, .role = "runner", .pod = name}, now);
  // Its end alone is no news: GitHub's message follows.
  if (runner.mishap || !runner.ended_at) update_job(runner);
}

void Recorder::observe_hook_pod(const model::Pod& pod, bool is_listed, Time now) {
  Runner* runner = find_runner(pod.runner);
  if (runner == nullptr) return;
  hook_pods_[pod.key.name] = {pod.runner, pod.role == Role::step && !pod.finished() ? pod.node : Name()};
  note_start(pod.runner, now, now);
  if (pod.role == Role::workflow && !pod.node.empty()) {
    place(runner->facts, "workflow", pod.node, pod.requests);
    runner->facts.pod("workflow")->name = pod.key.name;
  }
  if (pod.phase == model::Phase::running) {
    if (pod.role == Role::workflow && !runner->facts.working_at)
      runner->facts.working_at = is_listed ? pod.started.value_or(now) : now;
    if (runner->mishap && runner->mishap->cause == Cause::image && runner->mishap->pod == pod.key.name)
      runner->mishap.reset();
  }
  Mishap mishap = mishap_of(pod);
  if (mishap.cause == Cause::node_lost) mishap.since = silent_since(pod.node, now).value_or(now);
  if (mishap.cause != Cause::none) note_mishap(pod.runner, std::move(mishap), now);
  update_job(*runner);
}

void Recorder::forget_pod(const std::string& name, Time now) {
  idle_.set(name, {}, now);
  // The hooks delete a step's pod as soon as they give it up.
  if (const auto hook_pod = hook_pods_.find(name); hook_pod != hook_pods_.end()) {
    if (const auto since = silent_since(hook_pod->second.step_node, now))
      note_mishap(hook_pod->second.runner, {.cause = Cause::node_lost, .role = "step", .pod = name, .since = since},
                  now);
    hook_pods_.erase(hook_pod);
  }
  Runner* runner = find_runner(name);
  if (runner == nullptr) return;
  runner->gone_at = now;
  if (!runner->ended_at) runner->ended_at = now;
  Job* job = job_of(*runner);
  if (job == nullptr || !job->record.is_confirmed) return;
  update_job(*runner);
  settle(*job);
}

/// A job's start is heard of late, so some of its time has been counted as idle.
void Recorder::note_start(const std::string& name, Time started_at, Time now) {
  Runner* runner = find_runner(name);
  if (runner == nullptr) return;
  runner->is_used = true;
  const auto idle_since = std::exchange(runner->idle_since, std::nullopt);
  if (!idle_since) return;
  idle_.set(name, {}, now);
  const Duration overlap = runner->ended_at.value_or(now) - std::max(*idle_since, started_at);
  idle_.charge(runner->facts.holdings(), -std::max<Duration>(overlap, 0s));
}

void Recorder::note_spent(const std::string& name) {
  const Runner* runner = find_runner(name);
  if (runner != nullptr && runner->ended_at && runner->facts.running_at)
    note_start(name, *runner->facts.running_at, *runner->ended_at);
}

void Recorder::note_use(const std::string& pod, const std::string& container, const model::Resources& use) {
  const auto hook_pod = hook_pods_.find(pod);
  Runner* runner = find_runner(hook_pod != hook_pods_.end() ? hook_pod->second.runner.text() : pod);
  if (runner == nullptr || !runner->is_used) return;
  std::vector<PodRecord>& pods = runner->facts.pods;
  // Steps run one after another, so one record serves for all their pods.
  const bool is_step = hook_pod != hook_pods_.end() && !hook_pod->second.step_node.empty();
  if (is_step && runner->facts.pod("step") == nullptr) pods.emplace_back("step");
  const auto record =
      std::ranges::find_if(pods, [&](const PodRecord& it) { return is_step ? it.role == "step" : it.name == pod; });
  if (record != pods.end()) record->peaks[container].raise_to(use);
}

bool Recorder::may_blame(const Runner& runner, const Mishap& mishap) {
  // A kubelet tells of what it has done only when the pod has stopped, so after the runner has told GitHub.
  const Job* job = job_of(runner);
  const bool is_late = runner.is_retired || (job != nullptr && job->record.is_confirmed);
  if (is_late && !model::Trouble(mishap.detail).is_kubelets()) return false;
  if (!runner.mishap) return true;
  if (runner.mishap->cause == Cause::node_lost)
    return mishap.cause == Cause::node_lost && mishap.role == "runner" && runner.mishap->role != "runner";
  return is_vague(runner.mishap->cause) && runner.mishap->cause != mishap.cause;
}

/// A job may go on although its node does not answer, so this ends nothing.
void Recorder::check_node(Runner& runner, Time now) {
  const PodRecord* workflow = runner.facts.pod("workflow");
  const std::optional<Time> since = workflow != nullptr ? silent_since(workflow->node, now) : std::nullopt;
  if (!since || !runner.workflow_node_silent_since) runner.workflow_node_silent_since = since;
  const PodRecord* pod = runner.ended_at ? nullptr : runner.facts.pod("runner");
  if (pod == nullptr || is_down(pod->node) == runner.facts.silent_at.has_value()) return;
  runner.facts.silent_at =
      runner.facts.silent_at ? std::nullopt : std::optional(silent_since(pod->node, now).value_or(now));
  runner.facts.seen_at = now;
  update_job(runner);
}

bool Recorder::note_still_busy(const std::string& name, Time now) {
  const Runner* runner = find_runner(name);
  if (runner == nullptr || runner->mishap || !runner->ended_at || now < *runner->ended_at + report_time) return false;
  note_spent(name);
  note_mishap(name, {Cause::crashed, "runner", name, "", "it exited in the middle of the job"}, now);
  return runner->mishap.has_value();
}

void Recorder::note_mishap(const std::string& name, Mishap mishap, Time now) {
  Runner* runner = find_runner(name);
  if (runner == nullptr) return;
  // The node may have fallen silent since the last review, or before this process began.
  if (mishap.cause == Cause::node_lost && mishap.role == "runner") check_node(*runner, now);
  // A node that has restarted reports its containers as failed.
  if (runner->facts.silent_at && mishap.cause == Cause::crashed) mishap.cause = Cause::node_lost;
  if (!may_blame(*runner, mishap)) return;
  if (mishap.cause == Cause::node_lost && mishap.role == "runner")
    runner->ended_at = runner->facts.silent_at.value_or(runner->ended_at.value_or(now));
  if (mishap.cause == Cause::node_lost && mishap.role == "workflow" && runner->workflow_node_silent_since)
    mishap.since = runner->workflow_node_silent_since;
  runner->mishap = std::move(mishap);
  runner->is_used ? update_job(*runner) : tell_waiting_jobs(*runner->mishap);
}

void Recorder::note_log(const std::string& name, std::string log) {
  Runner* runner = find_runner(name);
  if (runner == nullptr || !runner->mishap || runner->mishap->role != "runner") return;
  runner->mishap->log = std::move(log);
  runner->is_used ? update_job(*runner) : tell_waiting_jobs(*runner->mishap);
}

void Recorder::note_retirement(const std::string& name) {
  if (Runner* runner = find_runner(name)) runner->is_retired = true;
}

/// A pod on a node that is down looks as if it still ran.
void Recorder::look_for_lost_nodes(const std::string& name, Time now) {
  const Runner* runner = find_runner(name);
  if (runner == nullptr || runner->ended_at) return;
  const auto lost = std::ranges::find_if(runner->facts.pods,
                                         [&](const PodRecord& pod) { return !pod.name.empty() && is_down(pod.node); });
  if (lost == runner->facts.pods.end()) return;
  const std::optional<Time> since = lost->role == "runner" ? std::nullopt : silent_since(lost->node, now);
  note_mishap(name, {.cause = Cause::node_lost, .role = lost->role, .pod = lost->name, .since = since}, now);
}

Recorder::Runner* Recorder::find_runner(const std::string& name) {
  const auto runner = runners_.find(name);
  return runner == runners_.end() ? nullptr : &runner->second;
}

}  // namespace berth::history
