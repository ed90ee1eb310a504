#include "plan/fleet.hpp"

#include <algorithm>
#include <functional>

namespace berth::plan {

namespace {

/// Measuring takes a pass over all nodes, so a busy cluster's changes are taken together.
constexpr Duration survey_spacing = 1s;

bool is_measured(const model::PoolSpec& spec) {
  return spec.sizing && !spec.sizing->uniform;
}

}  // namespace

Book& Fleet::book(const model::Key& pool) {
  return books_.try_emplace(pool, pool, &nodes_, &holds_).first->second;
}

void Fleet::close_book(const model::Key& pool, Time now) {
  const auto found = books_.find(pool);
  if (found == books_.end()) return;
  surveys_.erase(pool);
  if (reviews_.erase(pool) > 0) {
    for (const auto& [key, other] : books_) changed_.insert(key);
  }
  // A pool of the same name may come later: it inherits the pods, and nothing else.
  std::vector<model::Pod> pods;
  for (const auto& [name, tracked] : found->second.state().pods) {
    if (tracked.seen) pods.push_back(tracked.pod);
  }
  books_.erase(found);
  for (model::Pod& pod : pods) book(pool).observe(std::move(pod), true, now);
}

void Fleet::observe(model::Pod pod, bool adopted, Time now) {
  may_have_intruders_ |= adopted;
  const bool takes_room =
      pod.occupies_node() && !(is_placeholder(pod.role) && book({pod.key.space, pod.pool}).is_deleting(pod));
  Entry entry{.pool = pod.pool, .node = takes_room ? pod.node : "", .use = with_pod_slot(pod.requests)};
  const std::string id = pod.key.text();
  if (const auto old = pods_.find(id); old != pods_.end() && old->second.pool != entry.pool) forget_pod(pod.key, now);
  if (Entry& known = pods_[id]; known != entry) {
    count_use(known, false);
    known = std::move(entry);
    count_use(known, true);
  }
  if (pod.role == model::Role::foreign) {
    if (!pod.occupies_node()) pods_.erase(id);
    return;
  }
  const model::Key pool{pod.key.space, pod.pool};
  book(pool).observe(std::move(pod), adopted, now);
  changed_.insert(pool);
}

void Fleet::forget_pod(const model::Key& key, Time now) {
  const auto found = pods_.extract(key.text());
  if (!found) return;
  count_use(found.mapped(), false);
  if (found.mapped().pool.empty()) return;
  const model::Key pool{key.space, found.mapped().pool};
  book(pool).forget(key.name, now);
  changed_.insert(pool);
}

void Fleet::count_use(const Entry& entry, bool present) {
  if (entry.node.empty()) return;
  NodeUse& uses = entry.pool.empty() ? foreign_ : own_;
  model::Resources& use = uses[entry.node];
  use = present ? use + entry.use : use - entry.use;
  if (use.is_zero()) uses.erase(entry.node);
  if (!entry.pool.empty()) return;
  room_changed();
  if (!present || !holds_.has_any(entry.node)) return;
  // It may have taken held room.
  for (const auto& [pool, pool_book] : books_) changed_.insert(pool);
}

void Fleet::move_use(const model::Key& pod, const std::string& node) {
  const auto known = pods_.find(pod.text());
  if (known == pods_.end()) return;
  count_use(known->second, false);
  known->second.node = node;
  count_use(known->second, true);
}

void Fleet::removal_failed(const PodRef& pod, Time now) {
  Book& owner = book({pod.key.space, pod.pool});
  owner.removal_failed(pod, now);
  const auto known = owner.state().pods.find(pod.key.name);
  if (known != owner.state().pods.end() && known->second.pod.occupies_node()) move_use(pod.key, known->second.pod.node);
  may_have_intruders_ = true;
}

Surroundings Fleet::shared_view() const {
  return {.nodes = &nodes_, .foreign_use = &foreign_, .own_use = &own_, .holds = &holds_};
}

/// Where a job's pod is on its way to a node that is too full, the latest placeholders there are in its room.
void Fleet::find_intruders() {
  std::set<std::string_view> awaited;
  std::vector<const Tracked*> placeholders;
  for (const auto& [pool, pool_book] : books_) {
    for (const Tracked* tracked : pool_book.state().active) {
      const bool is_spare = is_placeholder(tracked->pod.role) && tracked->pod.runner.empty();
      if (tracked->hold != 0 && (!is_spare || tracked->inherits)) awaited.insert(tracked->place());
      if (is_spare && tracked->pod.occupies_node() && !tracked->leaving) placeholders.push_back(tracked);
    }
    for (const auto& [runner, vacancy] : pool_book.state().vacancies) {
      for (const Vacancy::Part& part : vacancy.parts) awaited.insert(part.node);
    }
  }
  std::ranges::stable_sort(placeholders, std::greater(), &Tracked::bound_at);
  for (const Tracked* tracked : placeholders) {
    const model::Pod& pod = tracked->pod;
    if (awaited.contains(pod.node) && !holds_.is_intruder(pod.key, pod.node) &&
        shared_view().is_overbooked(pod.node, pod.requests))
      holds_.note_arrival(pod);
  }
}

void Fleet::room_changed() {
  for (const auto& [pool, last] : surveys_) {
    if (last.room_version == room_version_ && is_measured(*last.spec)) changed_.insert(pool);
  }
  ++room_version_;
}

std::optional<Time> Fleet::survey(Book& pool_book, Time now) {
  const Settings& settings = pool_book.state().settings;
  Survey& last = surveys_[pool_book.state().key];
  if (last.spec == settings.spec && last.shape == settings.shape) {
    if (last.room_version == room_version_ || !is_measured(*settings.spec)) return std::nullopt;
    if (now < last.at + survey_spacing) return last.at + survey_spacing;
  }
  last = {settings.spec, settings.shape, room_version_, now};
  const auto shape = settings.shapes.find(settings.shape);
  pool_book.set_sized(shape == settings.shapes.end()
                          ? Ceiling{.slots = settings.spec->max_runners}
                          : size_pool(*settings.spec, shape->second, nodes_, foreign_).ceiling);
  return std::nullopt;
}

void Fleet::observe(model::Node node, Time now) {
  const std::string name = node.name;
  model::Node& known = nodes_[name];
  if (known == node) return;  // most updates are heartbeats
  known = std::move(node);
  node_changed(name, now);
}

void Fleet::forget_node(const std::string& name, Time now) {
  if (nodes_.erase(name) > 0) node_changed(name, now);
}

void Fleet::node_changed(const std::string& name, Time now) {
  room_changed();
  const auto node = nodes_.find(name);
  const bool lost = own_.contains(name) && (node == nodes_.end() || !node->second.ready);
  for (auto& [pool, pool_book] : books_) {
    if (pool_book.node_changed(name, lost, now)) changed_.insert(pool);
  }
}

void Fleet::observe(model::Quota quota) {
  const model::Key key = quota.key;
  quotas_[key] = std::move(quota);
  quota_changed(key.space);
}

void Fleet::forget_quota(const model::Key& key) {
  quotas_.erase(key);
  quota_changed(key.space);
}

void Fleet::quota_changed(const std::string& space) {
  for (const PoolState* state : states_in(space)) changed_.insert(state->key);
}

std::vector<const PoolState*> Fleet::states_in(std::optional<std::string_view> space) const {
  std::vector<const PoolState*> states;
  for (const auto& [pool, pool_book] : books_) {
    if (!space || pool.space == *space) states.push_back(&pool_book.state());
  }
  return states;
}

std::vector<QuotaRoom> Fleet::quotas_of(const std::string& space) const {
  std::vector<QuotaRoom> rooms;
  for (auto entry = quotas_.lower_bound({space, ""}); entry != quotas_.end() && entry->first.space == space; ++entry) {
    rooms.push_back(quota_room(entry->second, states_in(space)));
  }
  return rooms;
}

void Fleet::review_clearing(const PoolState& state, Time now) {
  const auto& hunger = state.memory.hunger;
  const bool due = hunger && state.settings.shapes.contains(state.settings.shape) &&
                   now >= hunger->short_since + state.settings.spec->reserve.reclaim_after;
  const auto found = reviews_.find(state.key);
  if (found == reviews_.end() ? !due : due && now < found->second.at + clearing_review) return;

  const std::optional<Clearing> before = found == reviews_.end() ? std::nullopt : found->second.clearing;
  std::optional<Clearing> after;
  if (due) {
    std::set<std::string> taken;
    for (const Clearing& other : clearings_for(state)) {
      if (other.pool != state.key) taken.insert(other.node);
    }
    after = choose_clearing(state, states_in(std::nullopt), nodes_, foreign_, taken, before ? before->node : "", now);
    reviews_[state.key] = {after, now};
  } else {
    reviews_.erase(found);
  }
  if (after == before) return;
  for (const auto& [pool, other] : books_) changed_.insert(pool);
}

std::vector<Clearing> Fleet::clearings_for(const PoolState& state) const {
  const auto& hunger = state.memory.hunger;
  std::vector<Clearing> clearings;
  for (const auto& [pool, review] : reviews_) {
    if (!review.clearing) continue;
    if (!hunger || pool == state.key ||
        std::tie(review.clearing->waiting_since, pool) < std::tie(hunger->since, state.key)) {
      clearings.push_back(*review.clearing);
    }
  }
  return clearings;
}

Plan Fleet::plan(const model::Key& pool, bool stale, Time now, Time wall_time) {
  Book& pool_book = book(pool);
  const auto expiry = stale ? std::nullopt : pool_book.expire(now);
  const auto next_survey = stale ? std::nullopt : survey(pool_book, now);
  const PoolState& state = pool_book.state();
  review_clearing(state, now);
  if (!stale && std::exchange(may_have_intruders_, false)) find_intruders();
  Surroundings world = shared_view();
  world.quotas = quotas_of(pool.space);
  world.clearings = clearings_for(state);
  world.stale = stale;
  world.wall_time = wall_time;
  world.name_seed = name_seed_ + std::hash<std::string>()(pool.space) * 31 + std::hash<std::string>()(pool.name);
  Plan first;
  if (!state.displaced.empty() && !stale) {
    first = restore(state, world, now);
    record_removals(first);
    pool_book.commit(first, now);
  }
  pool_book.forget_displaced();
  Plan plan = decide(state, world, now);
  for (const auto& due : {expiry, next_survey}) {
    if (due) plan.wake_at = std::min(plan.wake_at.value_or(*due), *due);
  }

  record_removals(plan);
  pool_book.commit(plan, now);
  plan.actions.insert_range(plan.actions.begin(), first.actions);
  if (!state.memory.hunger) review_clearing(state, now);
  for (const auto& [hungry, review] : reviews_) {
    if (!plan.actions.empty() && review.clearing && holds_.expects_placeholder(review.clearing->node))
      changed_.insert(hungry);
  }
  // A vacancy counts against the quota, so its end may let another pool reserve.
  if (!plan.dropped_vacancies.empty() && !world.quotas.empty()) quota_changed(pool.space);
  return plan;
}

void Fleet::record_removals(const Plan& plan) {
  const auto record = [&](const Removal& removal) {
    const model::Key pool{removal.pod.key.space, removal.pod.pool};
    book(pool).mark_leaving(removal.pod.key.name);
    if (removal.why != Why::orphan) move_use(removal.pod.key, "");
    if (removal.why == Why::gave_way) changed_.insert(pool);
  };
  const Overloaded visit{[&](const Launch& launch) { std::ranges::for_each(launch.first_remove, record); },
                         [&](const Steer& steer) { std::ranges::for_each(steer.first_remove, record); },
                         [&](const MakeWay& action) { std::ranges::for_each(action.intruders, record); },
                         [&](const Release& release) { record(release.removal); }, [](const auto&) {}};
  for (const Action& action : plan.actions) std::visit(visit, action);
}

std::set<model::Key> Fleet::take_changed() {
  changed_.merge(holds_.take_unblocked());
  return std::exchange(changed_, {});
}

}  // namespace berth::plan
