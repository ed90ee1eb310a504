// Adding nodes. Pods of one shape are packed as one batch, so the work grows with shapes and nodes, not with pods.

#include <algorithm>
#include <limits>
#include <ranges>

#include "plan/node_groups/steps.hpp"

namespace berth::plan::groups {
namespace {

using model::Resources;

/// The pods of one shape that are past their delay.
struct Batch {
  const model::PodShape* shape = nullptr;
  Resources size;
  int count = 0;
  Time oldest = Time::max();
  /// The groups whose new nodes would take them.
  std::vector<std::size_t> groups;
  /// The most that one of them takes of any resource, on a node of the first such group.
  double share = 0;
};

double fraction(model::Milli part, model::Milli whole) {
  return whole > 0 ? static_cast<double>(part) / static_cast<double>(whole) : 0;
}

Duration delay_of(Round& round, const model::Key& pod, const model::Waiter& waiter) {
  if (!waiter.delay) return round.delay;
  const auto own = parse_duration(*waiter.delay);
  if (own && *own >= round.delay) return *own;
  round.plan.notices.push_back({pod, waiter.uid, PodNotice::DelayIgnored{own, round.delay}});
  return round.delay;
}

/// If a node stands empty and none of the group's could take the pod, the declared node is wrong. Buying by it would
/// go on to maxSize.
std::optional<GroupReason> contradiction(const Survey& survey, const model::PodShape& shape) {
  if (survey.report.empty == 0) return std::nullopt;
  std::optional<GroupReason> found;
  for (const auto& [machine, site, state] : survey.members) {
    if (state != Member::State::arrived || !site->node().ready) continue;
    const std::string why = misfit(site->node(), site->node().allocatable - site->used_by_daemons, shape);
    if (why.empty()) return std::nullopt;
    found = {Because::node_mismatch, site->node().name, why};
  }
  return found;
}

void find_groups(Round& round, Batch& batch) {
  for (std::size_t index = 0; index < round.surveys.size(); ++index) {
    Survey& survey = round.surveys[index];
    if (!suits(*survey.new_node, *batch.shape) || !batch.size.fits_in(survey.new_room)) continue;
    if (auto obstacle = contradiction(survey, *batch.shape)) {
      survey.report.cannot_grow = std::move(obstacle);
    } else {
      batch.groups.push_back(index);
    }
  }
  if (batch.groups.empty()) return;
  for (const auto& [name, amount] : batch.size.entries())
    batch.share = std::max(batch.share, fraction(amount, round.surveys[batch.groups.front()].new_room[name]));
}

PodNotice::NoGroupFits find_misfits(const Round& round, const model::PodShape& shape) {
  constexpr std::size_t most_listed = 8;
  PodNotice::NoGroupFits finding;
  for (const Survey& survey : round.surveys | std::views::take(most_listed))
    finding.misfits.emplace_back(survey.group->name, misfit(*survey.new_node, survey.new_room, shape));
  finding.more = round.surveys.size() - finding.misfits.size();
  return finding;
}

Batch gather(Round& round, const model::PodShape& shape, const std::map<model::Key, model::Waiter>& waiters) {
  Batch batch{.shape = &shape, .size = with_pod_slot(shape.requests)};
  find_groups(round, batch);
  if (batch.groups.empty()) {
    const auto& [pod, waiter] = *waiters.begin();
    round.plan.notices.push_back({pod, waiter.uid, find_misfits(round, shape)});
    return batch;
  }
  int delayed = 0;
  for (const auto& [pod, waiter] : waiters) {
    if (!waiter.unmodelled.empty()) {
      round.plan.notices.push_back({pod, waiter.uid, PodNotice::NotModelled{waiter.unmodelled}});
    } else if (round.reached(waiter.created + delay_of(round, pod, waiter) + 1ms)) {
      ++batch.count;
      batch.oldest = std::min(batch.oldest, waiter.created);
    } else {
      ++delayed;
    }
  }
  for (const std::size_t index : batch.groups) round.surveys[index].report.delayed_pods += delayed;
  return batch;
}

/// Returns how many of the `count` pods it put there.
int place(const Batch& batch, int count, Resources& room) {
  const int placed = batch.size.copies_in(room, count);
  if (placed > 0) room -= batch.size.times(placed);
  return placed;
}

/// A pod stays marked unschedulable for a moment after a node has come or room has been freed.
void use_free_room(const Round& round, std::vector<Batch>& batches) {
  const auto cpu_of = [](const Batch& batch) { return batch.size.cpu(); };
  const model::Milli least = cpu_of(*std::ranges::min_element(batches, {}, cpu_of));
  // A pod that asks for no CPU fits a node that owes some.
  for (const Site* site : round.census->with_free_cpu(least > 0 ? least : std::numeric_limits<model::Milli>::min())) {
    if (!site->node().ready || round.cordoned.contains(site)) continue;
    if (is_draining(site->node()) && !round.released.contains(site)) continue;
    Resources room = site->room();
    for (Batch& batch : batches) {
      if (batch.count > 0 && batch.size.fits_in(room) && suits(site->node(), *batch.shape))
        batch.count -= place(batch, batch.count, room);
    }
  }
}

/// How many pods of each batch find no room on the nodes that are on their way, and `added` more.
std::vector<int> left_over(const Round& round, const std::vector<Batch>& batches, const std::vector<int>& added) {
  std::vector<std::vector<Resources>> rooms(round.surveys.size());
  std::vector<int> left;
  for (const Batch& batch : batches) {
    int& count = left.emplace_back(batch.count);
    for (const std::size_t index : batch.groups) {
      const Survey& survey = round.surveys[index];
      const int nodes = survey.report.coming + added[index];
      for (int node = 0; node < nodes && count > 0; ++node) {
        if (node == std::ssize(rooms[index])) rooms[index].push_back(survey.new_room);
        count -= place(batch, count, rooms[index][node]);
      }
    }
  }
  return left;
}

struct Option {
  /// The unused fractions of CPU, memory and each device, summed.
  double waste = 0;
  int nodes = 0;
  std::size_t group = 0;
  int pods = 0;

  auto operator<=>(const Option&) const = default;
};

/// First fit of the pods that are `left`, on at most `most` new nodes of one group.
std::optional<Option> pack(const Survey& survey, std::size_t index, int most, const std::vector<Batch>& batches,
                           const std::vector<int>& left) {
  Option option{.group = index};
  std::vector<Resources> rooms;
  Resources packed;
  for (std::size_t at = 0; at < batches.size(); ++at) {
    if (left[at] == 0 || !std::ranges::contains(batches[at].groups, index)) continue;
    int placed = 0;
    for (int node = 0; node < most && placed < left[at]; ++node) {
      if (node == std::ssize(rooms)) rooms.push_back(survey.new_room);
      placed += place(batches[at], left[at] - placed, rooms[node]);
    }
    option.pods += placed;
    packed += batches[at].size.times(placed);
  }
  if (rooms.empty()) return std::nullopt;
  option.nodes = static_cast<int>(rooms.size());
  for (const auto& [name, amount] : survey.new_node->allocatable.entries()) {
    if (amount > 0 && (name == "cpu" || name == "memory" || name.contains('/')))
      option.waste += 1 - fraction(packed[name], amount) / option.nodes;
  }
  return option;
}

/// How many nodes the group may add. If none, its report says why.
int headroom(Round& round, Survey& survey) {
  GroupReport& report = survey.report;
  const int below_max = survey.spec->max_size - report.replicas;
  if (!round.reached(report.memory.retry_at)) {
    report.cannot_grow = {Because::backed_off};
  } else if (survey.surplus > 0) {
    // Higher replicas would call off the removal of a node that stays cordoned.
    report.cannot_grow = {.kind = Because::shrinking, .subject = survey.spec->target.text(), .count = survey.surplus};
  } else if (below_max <= 0) {
    report.cannot_grow = {.kind = Because::at_max_size, .count = survey.spec->max_size};
  } else if (!survey.shrinking) {
    return below_max;
  }
  return 0;
}

bool have_gathered(Round& round, const std::vector<Batch>& batches, const std::vector<int>& left) {
  std::optional<Time> oldest;
  for (std::size_t at = 0; at < batches.size(); ++at) {
    if (left[at] > 0) oldest = std::min(oldest.value_or(Time::max()), batches[at].oldest);
  }
  return oldest && round.reached(*oldest + batching_time);
}

std::vector<Batch> batches_without_room(Round& round) {
  std::vector<Batch> batches;
  for (const auto& [shape, waiters] : round.census->queues()) {
    if (Batch batch = gather(round, shape, waiters); batch.count > 0) batches.push_back(std::move(batch));
  }
  // Pods with fewer groups to choose from go first, so that others do not take their room; then the largest.
  std::ranges::stable_sort(batches, {},
                           [](const Batch& batch) { return std::pair(batch.groups.size(), -batch.share); });
  if (!batches.empty()) use_free_room(round, batches);
  return batches;
}

void grow(Round& round, Survey& survey, int nodes, int pods) {
  const int from = survey.report.replicas;
  survey.report.memory.waiting_since = round.now;
  round.plan.actions.push_back({survey.group->name,
                                GrowGroup{from, from + nodes},
                                {.kind = pods > 0 ? Because::pods_wait : Because::below_min_size, .count = pods}});
}

}  // namespace

void plan_growth(Round& round) {
  const std::vector<Batch> batches = batches_without_room(round);
  std::vector<int> most;
  std::vector<int> added;
  std::vector<int> pods(round.surveys.size());
  for (Survey& survey : round.surveys) {
    most.push_back(headroom(round, survey));
    added.push_back(std::clamp(survey.spec->min_size - survey.report.replicas, 0, most.back()));
  }

  // After each choice all is packed anew, just as the next plan will pack it. So that plan buys nothing more.
  std::vector<int> left = left_over(round, batches, added);
  while (have_gathered(round, batches, left)) {
    std::optional<Option> best;
    for (std::size_t index = 0; index < round.surveys.size(); ++index) {
      const auto option = pack(round.surveys[index], index, most[index] - added[index], batches, left);
      if (option && (!best || *option < *best)) best = option;
    }
    if (!best) break;
    added[best->group] += best->nodes;
    pods[best->group] += best->pods;
    left = left_over(round, batches, added);
  }

  for (std::size_t at = 0; at < batches.size(); ++at) {
    for (const std::size_t index : batches[at].groups) round.surveys[index].report.unplaced_pods += left[at];
  }
  for (std::size_t index = 0; index < round.surveys.size(); ++index) {
    if (added[index] > 0) grow(round, round.surveys[index], added[index], pods[index]);
  }
}

}  // namespace berth::plan::groups
