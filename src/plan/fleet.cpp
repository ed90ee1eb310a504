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
  Book*& known = books_by_key_[pool];
  if (known == nullptr) known = &books_.try_emplace(pool, pool, &nodes_, &occupancy_, &holds_, &ledger_).first->second;
  return *known;
}

void Fleet::close_book(const model::Key& pool, Time now) {
  const auto found = books_.find(pool);
  if (found == books_.end()) return;
  if (reviews_.erase(pool) > 0) {
    for (const auto& [key, other] : books_) note_change(other);
  }
  const Book* closed = &found->second;
  surveys_.erase(closed);
  for (auto* list : {&measured_, &holding_, &wanting_, &changed_}) std::erase(*list, closed);
  nodes_.forget_selectors();
  // A pool of the same name may come later: it inherits the pods, and nothing else.
  std::vector<model::Pod> pods;
  for (const Tracked* tracked : closed->state().pods_by_name()) {
    if (tracked->seen) pods.push_back(tracked->pod);
  }
  // A copy, as `pool` may lie in the book.
  const model::Key key{pool.space, pool.name};
  books_by_key_.erase(key);
  books_.erase(found);
  for (const model::Pod& pod : pods) {
    pods_.at(pod.key).book = &book(key);
    book(key).observe(pod, true, now);
    note_change(key);
  }
}

void Fleet::observe(const model::Pod& pod, bool adopted, Time now) {
  may_have_intruders_ |= adopted;
  const bool is_foreign = pod.role == model::Role::foreign;
  auto [known, is_new] = pods_.try_emplace(pod.key);
  Book* owner = known->second.book;
  if (owner != nullptr ? is_foreign || owner->state().key.name != pod.pool : !is_foreign) {
    if (!is_new) {
      forget_pod(pod.key, now);
      known = pods_.try_emplace(pod.key).first;
    }
    owner = is_foreign ? nullptr : &book({pod.key.space, pod.pool});
  }
  const bool takes_room = pod.occupies_node() && (is_foreign || !owner->has_given_up_room(pod));
  Entry entry{.book = owner, .node = takes_room ? pod.node : Name(), .use = with_pod_slot(pod.requests)};
  if (known->second != entry) {
    count_use(known->second, false);
    known->second = std::move(entry);
    count_use(known->second, true);
  }
  if (is_foreign) {
    if (!takes_room) pods_.erase(known);
    return;
  }
  owner->observe(pod, adopted, now);
  note_change(*owner);
}

void Fleet::forget_pod(const model::Key& key, Time now) {
  const auto found = pods_.extract(key);
  if (!found) return;
  const Entry& entry = found.mapped();
  count_use(entry, false);
  if (entry.book == nullptr) return;
  entry.book->forget(found.key().name, now);
  note_change(*entry.book);
}

void Fleet::pods_listed(const Name& space, Time began, Time now) {
  for (auto& [pool, pool_book] : books_) {
    if (!space.empty() && pool.space != space) continue;
    pool_book.forget_unlisted(began, now);
    note_change(pool_book);
  }
}

void Fleet::count_use(const Entry& entry, bool present) {
  if (entry.node.empty()) return;
  if (entry.book != nullptr) {
    occupancy_.count(entry.node, entry.use, present);
    return;
  }
  model::Resources& use = foreign_[entry.node];
  present ? use += entry.use : use -= entry.use;
  if (use.is_zero()) foreign_.erase(entry.node);
  room_changed();
  if (present) note_change_of_held_room(entry.node);
}

void Fleet::move_use(const model::Key& pod, const Name& node) {
  const auto known = pods_.find(pod);
  if (known == pods_.end()) return;
  count_use(known->second, false);
  known->second.node = node;
  count_use(known->second, true);
}

void Fleet::removal_failed(const PodRef& pod, Time now) {
  Book& owner = book({pod.key.space, pod.pool});
  owner.removal_failed(pod, now);
  const Tracked* known = owner.state().pod(pod.key.name);
  if (known != nullptr && known->pod.occupies_node()) move_use(pod.key, known->pod.node);
  may_have_intruders_ = true;
}

Surroundings Fleet::shared_view() const {
  return {.nodes = &nodes_, .foreign_use = &foreign_, .occupancy = &occupancy_, .holds = &holds_};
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
  for (const Book* pool_book : std::exchange(measured_, {})) note_change(*pool_book);
}

std::optional<Time> Fleet::survey(Book& pool_book, Time now) {
  const Settings& settings = pool_book.state().settings;
  Survey& last = surveys_[&pool_book];
  if (last.spec == settings.spec && last.shape == settings.shape) {
    if (!is_measured(*settings.spec) || std::ranges::contains(measured_, &pool_book)) return std::nullopt;
    if (now < last.at + survey_spacing) return last.at + survey_spacing;
  }
  last = {settings.spec, settings.shape, now};
  std::erase(measured_, &pool_book);
  if (is_measured(*settings.spec)) measured_.push_back(&pool_book);
  const auto shape = settings.shapes.find(settings.shape);
  pool_book.set_sized(shape == settings.shapes.end()
                          ? Ceiling{.slots = settings.spec->max_runners}
                          : size_pool(*settings.spec, shape->second, nodes_.all(), foreign_).ceiling);
  return std::nullopt;
}

void Fleet::observe(model::Node node, Time now) {
  const Name name = node.name;
  if (nodes_.put(std::move(node))) node_changed(name, now);
}

void Fleet::forget_node(const Name& name, Time now) {
  if (nodes_.erase(name)) node_changed(name, now);
}

void Fleet::node_changed(const Name& name, Time now) {
  room_changed();
  for (const auto& [owner, tracked] : occupancy_.residents(name)) {
    if (owner->node_changed(*tracked, now)) note_change(*owner);
  }
  note_change_of_held_room(name);
  for (const Book* pool_book : holding_) note_change(*pool_book);
}

void Fleet::observe(model::Quota quota) {
  const model::Key key = quota.key;
  if (quotas_.insert_or_assign(key, std::move(quota)).second) {
    for (const auto& [pool, pool_book] : books_) {
      if (pool.space == key.space) note_change(pool_book);
    }
  }
  quota_changed(key.space);
}

void Fleet::forget_quota(const model::Key& key) {
  quotas_.erase(key);
  quota_changed(key.space);
}

void Fleet::quota_changed(const Name& space) {
  for (const Book* pool_book : wanting_) {
    if (pool_book->state().key.space == space) note_change(*pool_book);
  }
}

std::vector<const PoolState*> Fleet::states() const {
  std::vector<const PoolState*> states;
  states.reserve(books_.size());
  for (const auto& [pool, pool_book] : books_) states.push_back(&pool_book.state());
  return states;
}

std::vector<QuotaRoom> Fleet::quotas_of(const Name& space) {
  std::vector<QuotaRoom> rooms;
  if (quotas_.empty()) return rooms;
  for (auto entry = quotas_.lower_bound({space, ""}); entry != quotas_.end() && entry->first.space == space; ++entry) {
    rooms.push_back(quota_room(entry->second, quota_use_in(space)));
  }
  return rooms;
}

void Fleet::review_clearing(const PoolState& state, Time now) {
  const auto& hunger = state.memory.hunger;
  const bool due = hunger && now >= hunger->short_since + state.settings.spec->reserve.reclaim_after &&
                   state.settings.shapes.contains(state.settings.shape);
  const auto found = reviews_.find(state.key);
  if (found == reviews_.end() ? !due : due && now < found->second.at + clearing_review) return;

  const std::optional<Clearing> before = found == reviews_.end() ? std::nullopt : found->second.clearing;
  std::optional<Clearing> after;
  if (due) {
    std::set<Name> taken;
    for (const Clearing& other : clearings_for(state)) {
      if (other.pool != state.key) taken.insert(other.node);
    }
    after = choose_clearing(state, states(), shared_view(), taken, before ? before->node : Name(), now);
    reviews_[state.key] = {after, now};
  } else {
    reviews_.erase(found);
  }
  if (after == before) return;
  if (before) note_change_on(before->node);
  if (after) note_change_on(after->node);
  for (const auto& [pool, other] : books_) {
    if (pool == state.key || other.state().memory.yielded_to == state.key) note_change(other);
  }
}

void Fleet::attend_to_drained(Book& pool_book, const std::vector<Clearing>& clearings) {
  for (const Clearing& clearing : clearings) {
    if (!clearing.drain || clearing.pool == pool_book.state().key) continue;
    for (const auto& [owner, tracked] : occupancy_.residents(clearing.node)) {
      if (owner == &pool_book) pool_book.attend_to(*tracked);
    }
  }
}

void Fleet::note_held(const Book& pool_book) {
  const auto is_held = [](const Tracked* tracked) { return tracked->pod.held && tracked->seeks_room(); };
  std::erase(holding_, &pool_book);
  if (std::ranges::any_of(pool_book.state().active, is_held)) holding_.push_back(&pool_book);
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
  attend_to_drained(pool_book, world.clearings);
  world.stale = stale;
  world.wall_time = wall_time;
  world.name_seed = name_seed_ + std::hash<std::string>()(pool.space) * 31 + hash_value(pool.name);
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
  note_held(pool_book);
  std::erase(wanting_, &pool_book);
  if (plan.room_wait && !world.quotas.empty()) wanting_.push_back(&pool_book);
  if (!state.memory.hunger) review_clearing(state, now);
  for (const auto& [hungry, review] : reviews_) {
    if (!plan.actions.empty() && review.clearing && holds_.expects_placeholder(review.clearing->node))
      note_change(hungry);
  }
  // A vacancy counts against the quota, so its end may let another pool reserve.
  if (!plan.dropped_vacancies.empty() && !world.quotas.empty()) quota_changed(pool.space);
  return plan;
}

void Fleet::record_removals(const Plan& plan) {
  const auto record = [&](const Removal& removal) {
    const model::Key pool{removal.pod.key.space, removal.pod.pool};
    book(pool).mark_leaving(removal.pod.key.name);
    if (removal.why != Why::orphan) move_use(removal.pod.key, {});
    if (removal.why == Why::gave_way) note_change(pool);
  };
  const Overloaded visit{[&](const Launch& launch) { std::ranges::for_each(launch.first_remove, record); },
                         [&](const Steer& steer) { std::ranges::for_each(steer.first_remove, record); },
                         [&](const MakeWay& action) { std::ranges::for_each(action.intruders, record); },
                         [&](const Release& release) { record(release.removal); }, [](const auto&) {}};
  for (const Action& action : plan.actions) std::visit(visit, action);
}

void Fleet::note_change(const Book& pool_book) {
  if (!std::ranges::contains(changed_, &pool_book)) changed_.push_back(&pool_book);
}

void Fleet::note_change(const model::Key& pool) {
  if (const auto found = books_by_key_.find(pool); found != books_by_key_.end()) note_change(*found->second);
}

void Fleet::note_change_on(const Name& node) {
  for (const auto& [owner, tracked] : occupancy_.residents(node)) note_change(*owner);
  note_change_of_held_room(node);
}

void Fleet::note_change_of_held_room(const Name& node) {
  if (!holds_.has_any(node)) return;
  for (const auto& [pool, pool_book] : books_) {
    if (pool_book.awaits_room_on(node)) note_change(pool_book);
  }
}

std::span<const Book* const> Fleet::take_changed() {
  for (const model::Key& pool : holds_.take_unblocked()) note_change(pool);
  taken_.swap(changed_);
  changed_.clear();
  return taken_;
}

}  // namespace berth::plan
