#include "plan/fleet.hpp"

#include <algorithm>
#include <functional>

namespace berth::plan {

namespace {

Footprint footprint_of_foreign(const model::Pod& pod) {
  if (pod.finished() || pod.gated) return {};
  return {.kind = pod.node.empty() ? Footprint::Kind::rival : Footprint::Kind::foreign,
          .node = pod.node,
          .amount = with_pod_slot(pod.requests),
          .comes_with_node = pod.comes_with_node};
}

void for_each_removal(const Plan& plan, auto visit) {
  const Overloaded in_action{[&](const Swap& swap) { std::ranges::for_each(swap.predecessors, visit); },
                             [&](const MakeWay& action) { std::ranges::for_each(action.predecessors, visit); },
                             [&](const Release& release) { visit(release.removal); }, [](const auto&) {}};
  for (const Action& action : plan.actions) std::visit(in_action, action);
}

bool is_measured(const model::PoolSpec& spec) {
  return spec.sizing && !spec.sizing->uniform;
}

bool has_default_class(const model::PoolSpec& spec) {
  return spec.reserve.priority_class == model::placeholder_class ||
         (spec.has_workflow_pods() && spec.reserve.workflow_priority_class == model::placeholder_class);
}

}  // namespace

Book& Fleet::book(const model::Key& pool) {
  Book*& known = books_by_key_[pool];
  if (known != nullptr) return *known;
  known = &books_.try_emplace(pool, pool, &ledger_).first->second;
  known->set_quotas(ledger_.quotas.kinds_in(pool.space));
  return *known;
}

void Fleet::close_book(const model::Key& pool, Time now) {
  const auto found = books_.find(pool);
  if (found == books_.end()) return;
  allocator_.forget_pool(pool);
  timekeeper_ = nullptr;
  const Book* closed = &found->second;
  surveys_.erase(closed);
  for (auto* list : {&measured_, &of_default_class_, &holding_, &wanting_, &clearing_, &changed_})
    std::erase(*list, closed);
  ledger_.nodes.forget_selectors();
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
    pods_.at(pod.key) = &book(key);
    book(key).observe(pod, true, now);
    note_change(book(key));
  }
}

void Fleet::observe(const model::Pod& pod, bool adopted, Time now) {
  const bool is_foreign = pod.role == model::Role::foreign;
  const Book* known = book_of(pod.key);
  if (known != nullptr ? is_foreign || known->state().key.name != pod.pool : !is_foreign) forget_pod(pod.key, now);
  if (is_foreign) return count_foreign(pod.key, footprint_of_foreign(pod));
  Book*& owner = pods_[pod.key];
  if (owner == nullptr) owner = &book({pod.key.space, pod.pool});
  if (pod.role == model::Role::worker) allocator_.note_new_ground();
  owner->observe(pod, adopted, now);
  note_change(*owner);
}

void Fleet::forget_pod(const model::Key& key, Time now) {
  const auto found = pods_.find(key);
  if (found == pods_.end()) return count_foreign(key, {});
  // A copy, as `key` may lie in the book.
  const auto [gone, owner] = *found;
  pods_.erase(found);
  const Tracked* known = owner->state().pod(gone.name);
  if (known != nullptr && known->pod.role == model::Role::worker) allocator_.note_new_ground();
  owner->forget(gone.name, now);
  note_change(*owner);
}

void Fleet::pods_listed(const Name& space, Time began, Time now) {
  for (auto& [pool, pool_book] : books_) {
    if (!space.empty() && pool.space != space) continue;
    pool_book.forget_unlisted(began, now);
    note_change(pool_book);
  }
}

void Fleet::count_foreign(const model::Key& pod, Footprint footprint) {
  if (footprint.kind == Footprint::Kind::none && !foreign_pods_.contains(pod)) return;
  const auto is_bound = [](const Footprint& it) { return it.kind == Footprint::Kind::foreign; };
  Footprint& entered = foreign_pods_[pod];
  if (footprint != entered && (is_bound(footprint) || is_bound(entered))) room_changed();
  ledger_.replace(entered, std::move(footprint));
  if (entered.kind == Footprint::Kind::none) foreign_pods_.erase(pod);
}

void Fleet::removal_failed(const PodRef& pod, Time now) {
  book({pod.key.space, pod.pool}).removal_failed(pod, now);
}

void Fleet::room_changed() {
  allocator_.note_new_ground();
  for (const Book* pool_book : std::exchange(measured_, {})) note_change(*pool_book);
}

std::optional<Time> Fleet::survey(Book& pool_book, Time now) {
  const Settings& settings = pool_book.state().settings;
  Survey& last = surveys_[&pool_book];
  if (last.spec == settings.spec && last.shape == settings.shape) {
    if (!is_measured(*settings.spec) || std::ranges::contains(measured_, &pool_book)) return std::nullopt;
    if (now < last.at + survey_spacing) return last.at + survey_spacing;
  }
  if (!last.shape.empty() && last.shape != settings.shape) ledger_.nodes.forget_selectors();
  last = {settings.spec, settings.shape, now};
  allocator_.note_new_ground();
  std::erase(measured_, &pool_book);
  if (is_measured(*settings.spec)) measured_.push_back(&pool_book);
  std::erase(of_default_class_, &pool_book);
  if (has_default_class(*settings.spec)) of_default_class_.push_back(&pool_book);
  const auto shape = settings.shapes.find(settings.shape);
  pool_book.set_sized(shape == settings.shapes.end()
                          ? Ceiling{.slots = settings.spec->max_runners}
                          : size_pool(*settings.spec, shape->second, nodes(), ledger_.foreign_use()).ceiling);
  return std::nullopt;
}

void Fleet::observe(model::Node node, Time now) {
  const Name name = node.name;
  if (ledger_.nodes.put(std::move(node))) node_changed(name, now);
}

void Fleet::limit_volumes(const Name& node, std::optional<int> limit, Time now) {
  if (ledger_.nodes.limit_volumes(node, limit)) node_changed(node, now);
}

void Fleet::forget_node(const Name& name, Time now) {
  if (ledger_.nodes.erase(name)) node_changed(name, now);
}

void Fleet::node_changed(const Name& name, Time now) {
  room_changed();
  for (const auto& [owner, tracked] : ledger_.residents(name)) {
    if (owner->node_changed(*tracked, now)) note_change(*owner);
  }
  ledger_.touch(name);
  for (const Book* pool_book : holding_) note_change(*pool_book);
}

void Fleet::observe(model::Quota quota) {
  const model::Key key = quota.key;
  if (ledger_.quotas.put(std::move(quota))) show_quotas(key.space);
  quota_changed(key.space);
  // Somebody else has taken what slots were counting on, which the API server does not know.
  const auto is_overdrawn = [](const QuotaRoom& room) { return room.left.has_debt(); };
  if (std::ranges::any_of(ledger_.quotas.room_in(key.space), is_overdrawn)) show_quotas(key.space);
}

void Fleet::forget_quota(const model::Key& key) {
  ledger_.quotas.erase(key);
  show_quotas(key.space);
}

void Fleet::show_quotas(const Name& space) {
  const std::vector<model::Quota> kinds = ledger_.quotas.kinds_in(space);
  for (auto entry = books_.lower_bound({space, ""}); entry != books_.end() && entry->first.space == space; ++entry) {
    entry->second.set_quotas(kinds);
    note_change(entry->second);
  }
}

void Fleet::quota_changed(const Name& space) {
  for (const Book* pool_book : wanting_) {
    if (pool_book->state().key.space == space) note_change(*pool_book);
  }
}

void Fleet::keep_time_for_allocator(const Book& pool_book, Plan& plan, Time now) {
  const auto due = allocator_.due();
  const bool is_kept =
      timekeeper_ != nullptr && timekeeper_ != &pool_book && now <= timekeeper_due_ && timekeeper_due_ <= due;
  if (!due || is_kept) return;
  timekeeper_ = &pool_book;
  timekeeper_due_ = std::max(*due, now);
  plan.wake_at = std::min(plan.wake_at.value_or(timekeeper_due_), timekeeper_due_);
}

/// A beacon would keep a successor out of its own room, so its pool has to withdraw it meanwhile.
void Fleet::warn_beacons(const Book& pool_book, const Plan& plan) {
  const auto clearings_of = [](const Book* book) {
    const auto& portion = book->state().grant.portion;
    return portion ? std::span(portion->clearings) : std::span<const Clearing>();
  };
  std::erase(clearing_, &pool_book);
  if (!clearings_of(&pool_book).empty()) clearing_.push_back(&pool_book);
  if (std::ranges::none_of(plan.actions, [](const Action& it) { return std::holds_alternative<Swap>(it); })) return;
  const auto has_promises = [&](const Clearing& it) { return it.has_beacon && ledger_.promises_on(it.node) > 0; };
  for (const Book* other : clearing_) {
    if (std::ranges::any_of(clearings_of(other), has_promises)) note_change(*other);
  }
}

void Fleet::note_held(const Book& pool_book) {
  const auto is_held = [](const Tracked& tracked) { return tracked.is_held_back(); };
  std::erase(holding_, &pool_book);
  if (std::ranges::any_of(pods_of(pool_book.state().active), is_held)) holding_.push_back(&pool_book);
}

Plan Fleet::decide_and_commit(Book& pool_book, Surroundings& world, Time now) {
  if (!world.stale) ledger_.judge();
  world.quotas = ledger_.quotas.room_in(pool_book.state().key.space);
  Plan plan = decide(pool_book.state(), world, now);
  pool_book.commit(plan, now);
  for_each_removal(plan, [&](const Removal& removal) {
    Book& owner = book({removal.pod.key.space, removal.pod.pool});
    owner.mark_leaving(removal.pod.key.name, now);
    if (removal.why == Why::gave_way) note_change(owner);
  });
  return plan;
}

Plan Fleet::plan(const model::Key& pool, bool stale, Time now, Time wall_time) {
  Book& pool_book = book(pool);
  const auto expiry = stale ? std::nullopt : pool_book.expire(now);
  const auto next_survey = stale ? std::nullopt : survey(pool_book, now);
  const PoolState& state = pool_book.state();
  allocator_.admit(state);
  for (const Book* granted : stale ? std::vector<const Book*>() : allocator_.run(now)) {
    if (granted != &pool_book) note_change(*granted);
  }
  Surroundings world{.ledger = &ledger_,
                     .registrations = &allocator_.registrations_of(pool),
                     .has_default_class = !of_default_class_.empty(),
                     .stale = stale,
                     .wall_time = wall_time,
                     .name_seed = name_seed_ + std::hash<std::string>()(pool.space) * 31 + hash_value(pool.name)};
  Plan plan = decide_and_commit(pool_book, world, now);
  while (plan.regroups) {
    std::vector<Action> actions = std::move(plan.actions);
    plan = decide_and_commit(pool_book, world, now);
    std::ranges::move(plan.actions, std::back_inserter(actions));
    plan.actions = std::move(actions);
  }
  for (const auto& due : {expiry, next_survey}) {
    if (due) plan.wake_at = std::min(plan.wake_at.value_or(*due), *due);
  }

  note_held(pool_book);
  warn_beacons(pool_book, plan);
  std::erase(wanting_, &pool_book);
  if (plan.room_wait && !world.quotas.empty()) wanting_.push_back(&pool_book);
  if (!stale) {
    allocator_.note_claim(state);
    keep_time_for_allocator(pool_book, plan, now);
  }
  if (plan.dropped_promises.empty()) return plan;
  // A finished runner may have stayed only as the record of a promise.
  note_change(pool_book);
  // A promise counts against the quota, so its end may let another pool reserve.
  if (!world.quotas.empty()) quota_changed(pool.space);
  return plan;
}

void Fleet::note_change(const Book& pool_book) {
  if (!std::ranges::contains(changed_, &pool_book)) changed_.push_back(&pool_book);
}

std::span<const Book* const> Fleet::take_changed() {
  for (const Book* concerned : ledger_.take_concerned()) note_change(*concerned);
  if (allocator_.take_summons()) {
    for (const auto& [pool, pool_book] : books_) note_change(pool_book);
  }
  taken_.swap(changed_);
  changed_.clear();
  return taken_;
}

}  // namespace berth::plan
