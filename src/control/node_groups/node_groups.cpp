#include "control/node_groups/node_groups.hpp"

#include <algorithm>
#include <deque>

#include "base/text.hpp"
#include "control/report/observer.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::control {
namespace {

constexpr kube::Resource node_groups{"/apis/berth.dev/v1alpha1", "nodegroups"};
constexpr kube::Resource daemon_sets{"/apis/apps/v1", "daemonsets"};

std::string list_errors(const std::vector<model::FieldError>& errors) {
  std::vector<std::string> lines;
  lines.reserve(errors.size());
  for (const auto& [path, detail] : errors) lines.push_back(formatted("{}: {}", path, detail));
  return join(lines, "; ");
}

bool is_same_object(const model::ScaleTargetRef& left, const model::ScaleTargetRef& right) {
  return left.key == right.key && left.kind == right.kind && left.api_group() == right.api_group();
}

}  // namespace

NodeGroups::NodeGroups(kube::Client* client, const Options* options, plan::IsPromised is_promised)
    : client_(client),
      options_(options),
      is_promised_(std::move(is_promised)),
      events_(client),
      group_watch_(client, {.resource = node_groups,
                            .stale_after = options->stale_after,
                            .on_object = [this](JsonView object, bool) { observe_group(object); },
                            .on_removal =
                                [this](const model::Key& key) {
                                  groups_.erase(key.name);
                                  if (options_->observer != nullptr) options_->observer->reported_group(key.name, {});
                                  wake();
                                },
                            .on_health = [this] { wake(); }}) {
  scope_.spawn(net::keep_running([this] { return run(); }));
}

void NodeGroups::observe(JsonView object, const model::Node& node) {
  census_.observe(model::decode_host(object, node), net::now());
  wake_if_changed();
}

void NodeGroups::forget_node(const std::string& name) {
  census_.forget_node(name);
  wake_if_changed();
}

void NodeGroups::observe(JsonView object, const model::Pod& pod) {
  census_.observe(model::decode_tenant(object, pod), net::now());
  if (!groups_.empty()) wake_if_changed();
}

void NodeGroups::forget_pod(const model::Key& key) {
  census_.forget_pod(key, net::now());
  if (!groups_.empty()) wake_if_changed();
}

void NodeGroups::set_view_trusted(bool trusted) {
  trusted_ = trusted;
  wake();
}

std::string NodeGroups::metrics() const {
  std::map<std::string_view, const GroupReading*> readings;
  for (const auto& [name, group] : groups_) readings[name] = &group.reading;
  return render_group_metrics(readings);
}

void NodeGroups::observe_group(JsonView object) {
  const JsonView metadata = object["metadata"];
  Group& group = groups_[metadata["name"].string()];
  if (group.uid != metadata["uid"].view()) {
    group = {.uid = metadata["uid"].string(),
             .created = parse_time(metadata["creationTimestamp"].view()).value_or(Time()),
             .reading = {.report = read_group_report(object["status"])},
             .written_status = object["status"].json()};
  }
  if (group.reading.generation == metadata["generation"].integer()) return;
  group.reading.generation = metadata["generation"].integer();
  group.decoded = model::decode_node_group(object);
  const model::ScaleTargetRef& wanted = group.decoded.spec.target;
  if (!group.decoded.errors.empty()) {
    group.target.reset();
  } else if (!group.target || group.target->ref() != wanted) {
    group.target = std::make_shared<ScaleTarget>(client_, wanted, [this] { wake(); });
  }
  if (!daemon_watch_) watch_daemons();
  wake();
}

void NodeGroups::watch_daemons() {
  const auto observe_daemon = [this](JsonView object, bool) {
    census_.observe_daemon(kube::key_of(object), model::decode_daemon(object));
    wake_if_changed();
  };
  const auto forget_daemon = [this](const model::Key& key) {
    census_.forget_daemon(key);
    wake_if_changed();
  };
  daemon_watch_.emplace(client_, kube::WatchOptions{.resource = daemon_sets,
                                                    .stale_after = options_->stale_after,
                                                    .on_object = observe_daemon,
                                                    .on_removal = forget_daemon,
                                                    .on_health = [this] { wake(); }});
}

void NodeGroups::wake() {
  if (!std::exchange(due_, true)) woken_.notify();
}

void NodeGroups::wake_if_changed() {
  if (census_.take_changed()) wake();
}

bool NodeGroups::can_plan() const {
  if (!trusted_ || !group_watch_.consistent()) return false;
  if (groups_.empty()) return true;
  if (!group_watch_.fresh() || (!daemon_watch_->consistent() && daemon_watch_->problem().empty())) return false;
  // Without one group's nodes that are on their way, another group would grow for the same pods.
  return std::ranges::none_of(groups_,
                              [](const auto& entry) { return entry.second.target && entry.second.target->loading(); });
}

std::optional<explain::Statement> NodeGroups::problem_of(const std::string& name, const Group& group) const {
  if (!group.target) return explain::Statement{"InvalidSpec", list_errors(group.decoded.errors)};
  for (const auto& [other_name, other] : groups_) {
    if (std::tie(other.created, other_name) < std::tie(group.created, name) && other.target &&
        is_same_object(other.target->ref(), group.target->ref()))
      return explain::Statement{"ScaledByAnother", formatted("the older NodeGroup {} has the same target", other_name)};
  }
  if (!daemon_watch_->consistent() || !daemon_watch_->fresh())
    return explain::Statement{"DaemonSetsUnknown", "cannot watch DaemonSets: " + daemon_watch_->problem()};
  return group.target->problem();
}

plan::GroupPlan NodeGroups::decide() {
  std::vector<plan::GroupState> states;
  std::deque<model::Node> new_nodes;
  for (auto& [name, group] : groups_) {
    auto problem = problem_of(name, group);
    if (problem && (!group.reading.problem || group.reading.problem->message != problem->message))
      events_.about_group({name, group.uid}, true, *problem);
    group.reading.problem = std::move(problem);
    if (group.reading.problem) continue;
    states.push_back({.name = name,
                      .spec = &group.decoded.spec,
                      .new_node = &new_nodes.emplace_back(new_node_of(group.decoded.spec)),
                      .replicas = group.target->replicas(),
                      .machines = group.target->machines(),
                      .memory = group.reading.report.memory});
  }
  plan::GroupPlan decided =
      plan_node_groups(census_, is_promised_, states, options_->new_pod_scale_up_delay, net::now());
  for (std::size_t index = 0; index < states.size(); ++index) {
    Group& group = groups_.at(states[index].name);
    group.reading.report = std::move(decided.reports[index]);
    const plan::GroupMemory& memory = group.reading.report.memory;
    if (memory.retry_at != states[index].memory.retry_at)
      events_.about_group({states[index].name, group.uid}, true,
                          {"BackedOff", explain::in_words(memory.failure).message});
  }
  return decided;
}

void NodeGroups::tell_pods(const std::vector<plan::PodNotice>& notices) {
  using Notice = plan::PodNotice;
  std::set<std::string> told;
  for (const plan::PodNotice& notice : notices) {
    // Pods that no group is meant for come and go all day. One Event speaks for those with the same cause.
    const bool is_shared = std::holds_alternative<Notice::NoGroupFits>(notice.finding);
    const std::string message = explain::in_words(notice);
    std::string topic = (is_shared ? notice.pod.space.text() : notice.uid) + message;
    const bool is_new = !told_.contains(topic) && !told.contains(topic);
    if (is_new && std::holds_alternative<Notice::DelayIgnored>(notice.finding)) {
      log::warning(message, {{"pod", notice.pod.text()}});
    } else if (is_new && !events_.about_pod(notice)) {
      if (!untold_.due()) untold_.after(10s, [this] { wake(); });
      continue;
    }
    told.insert(std::move(topic));
  }
  told_ = std::move(told);
}

void NodeGroups::note_outcome(const plan::GroupAction& action, const kube::Answer& answer) {
  const auto found = groups_.find(action.group);
  Group absent;
  Group& group = found != groups_.end() ? found->second : absent;
  const auto* grown = std::get_if<plan::GrowGroup>(&action.step);
  const auto* shrunk = std::get_if<plan::ShrinkGroup>(&action.step);
  const explain::Statement words = explain::in_words(action);
  if (answer) {
    group.reading.nodes_added += grown != nullptr ? grown->to - grown->from : 0;
    group.reading.nodes_removed += shrunk != nullptr ? shrunk->from - shrunk->to : 0;
    group.last_error.clear();
    events_.about_group({action.group, group.uid}, false, words);
    return;
  }
  const kube::Error& error = answer.error();
  if (error.conflict() || error.not_found()) {
    log::info("the cluster has moved on since the plan", {{"nodeGroup", action.group}, {"cause", error.message}});
    return;
  }
  // A refusal will be repeated, so let another group have the pods.
  if (grown != nullptr && error.refusal())
    back_off(group.reading.report.memory, group.decoded.spec, {.words = "cannot raise the replicas: " + error.message},
             net::now());
  if (std::exchange(group.last_error, error.message) != error.message)
    events_.about_group({action.group, group.uid}, true, {"Not" + words.reason, error.message});
}

net::Task<bool> NodeGroups::act(std::vector<plan::GroupAction> actions, Targets targets) {
  // Pods are waiting for these.
  std::ranges::stable_partition(actions, [](const plan::GroupAction& action) {
    return std::holds_alternative<plan::GrowGroup>(action.step) ||
           std::holds_alternative<plan::ReleaseNode>(action.step);
  });
  bool all_done = true;
  for (const plan::GroupAction& action : actions) {
    const auto group = groups_.find(action.group);
    const bool edited = (group != groups_.end() ? group->second.target : nullptr) != targets[action.group];
    if (!trusted_ || edited) continue;
    const kube::Answer answer = co_await carry_out(client_, targets[action.group], action);
    note_outcome(action, answer);
    all_done &= answer.has_value();
  }
  co_return all_done;
}

net::Task<bool> NodeGroups::write_statuses() {
  std::vector<std::pair<plan::ObjectRef, Json>> changed;
  for (const auto& [name, group] : groups_) {
    Json status = make_group_status(group.reading, group.written_status, net::wall_time());
    if (options_->observer != nullptr) options_->observer->reported_group(name, status);
    if (status != group.written_status) changed.emplace_back(plan::ObjectRef{name, group.uid}, std::move(status));
  }
  bool all_done = true;
  for (const auto& entry : changed) {
    const plan::ObjectRef& ref = entry.first;
    const Json patch{{"metadata", JsonObject{{"uid", ref.uid}}}, {"status", entry.second}};
    const kube::Answer answer = co_await client_->merge_patch(node_groups.object({"", ref.name}) + "/status", patch);
    const auto group = groups_.find(ref.name);
    if (group == groups_.end() || group->second.uid != ref.uid) continue;
    if (answer) {
      group->second.written_status = entry.second;
    } else {
      log::warning("cannot write the status", {{"nodeGroup", ref.name}, {"error", answer.error().message}});
      all_done = false;
    }
  }
  co_return all_done;
}

net::Task<> NodeGroups::run() {
  net::Backoff backoff(1s, 10s);
  while (true) {
    while (!due_) co_await woken_.wait();
    due_ = false;
    if (!can_plan()) continue;

    plan::GroupPlan decided = decide();
    deadline_.cancel();
    if (decided.next) deadline_.after(*decided.next - net::now(), [this] { wake(); });
    tell_pods(decided.notices);
    Targets targets;
    for (const auto& [name, group] : groups_) targets[name] = group.target;
    // The statuses go first: a restart must not forget a back-off whose machines are already gone.
    const bool written = co_await write_statuses();
    const bool acted = co_await act(std::move(decided.actions), std::move(targets));
    if (written && acted) {
      backoff.reset();
      co_await net::sleep(plan::group_plan_spacing);
    } else {
      due_ = true;
      co_await net::sleep(backoff.next());
    }
  }
}

}  // namespace berth::control
