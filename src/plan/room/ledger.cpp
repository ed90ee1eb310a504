#include "plan/room/ledger.hpp"

#include <algorithm>

namespace berth::plan {

using Kind = Footprint::Kind;

namespace {

bool is_for_job(const Part& part) {
  return part.heir() != nullptr && part.heir()->has_job_priority();
}

/// As the scheduler would choose. It knows nothing of room that only a runner's record vouches for. One that is lost
/// does not get the room of a like one's swap.
std::tuple<bool, bool, bool, bool, Time> precedence_of(const Ledger::Promised& promised) {
  const Tracked* heir = promised.part->heir();
  const bool is_on_its_way = heir != nullptr && (heir->is_successor() || !heir->pod.nominated_to.empty());
  const Promise& promise = *promised.part->promise;
  return {!is_for_job(*promised.part), heir == nullptr, promise.is_lost, promise.is_recovered && !is_on_its_way,
          promise.since};
}

}  // namespace

void Ledger::replace(Footprint& entered, Footprint current, const model::PodShape* shape) {
  if (entered == current) return;
  // In this order a node is not overdrawn in between.
  count(entered, false, nullptr);
  count(current, true, shape);
  entered = std::move(current);
}

void Ledger::count(const Footprint& footprint, bool is_present, const model::PodShape* shape) {
  const auto change = [&](model::Resources& sum) { is_present ? sum += footprint.amount : sum -= footprint.amount; };
  const auto change_on_node = [&](NodeUse& use) {
    model::Resources& sum = use[footprint.node];
    change(sum);
    if (sum.is_zero()) use.erase(footprint.node);
  };
  const auto count_on_node = [&](boost::unordered_flat_map<Name, int>& pods) {
    int& count = pods[footprint.node];
    count += is_present ? 1 : -1;
    if (count == 0) pods.erase(footprint.node);
  };
  if (footprint.kind == Kind::none) return;
  if (footprint.kind == Kind::preemptor) {
    count_on_node(preemptors_);
  } else if (footprint.kind == Kind::rival) {
    const auto [rivals, is_first] = rivals_.try_emplace(footprint);
    if (is_first && shape != nullptr) rivals->second.shape = *shape;
    rivals->second.count += is_present ? 1 : -1;
    if (rivals->second.count == 0) rivals_.erase(rivals);
    if (!footprint.node.empty()) change_on_node(sought_);
  } else if (footprint.kind == Kind::foreign) {
    change_on_node(foreign_);
    if (!footprint.comes_with_node) count_on_node(lodgers_);
    touch(footprint.node);
  } else {
    Account& account = accounts_[footprint.node];
    change(footprint.kind == Kind::taken ? account.taken : account.leaving);
    account.unseen_pods += is_present ? footprint.unseen_pods : -footprint.unseen_pods;
    touch(footprint.node, account);
  }
}

void Ledger::admit(Resident resident) {
  accounts_[resident.tracked->pod.node].residents.push_back(resident);
}

void Ledger::evict(const Tracked& tracked) {
  Account& account = accounts_.at(tracked.pod.node);
  const auto is_it = [&](const Resident& resident) { return resident.tracked == &tracked; };
  std::erase_if(account.residents, is_it);
  std::erase_if(account.newcomers, is_it);
  close_if_empty(tracked.pod.node);
}

void Ledger::note_newcomer(Resident resident) {
  // A claim is as safe as its runner, even in room that was promised to another.
  if (resident.tracked->has_job_priority()) return;
  Account& account = accounts_.at(resident.tracked->pod.node);
  if (std::ranges::contains(account.newcomers, resident.tracked, &Resident::tracked)) return;
  const auto bound_at = [](const Resident& each) { return each.tracked->at.bound; };
  account.newcomers.insert(std::ranges::upper_bound(account.newcomers, bound_at(resident), {}, bound_at), resident);
  resident.tracked->tenure = Tenure::doubtful;
  touch(resident.tracked->pod.node, account);
}

void Ledger::enter_promise(Book* book, Part* part) {
  Account& account = accounts_[part->promise->room.node];
  account.promises.push_back({book, part});
  touch(part->promise->room.node, account);
}

void Ledger::withdraw_promise(const Name& node, const Part* part) {
  Account& account = accounts_.at(node);
  std::erase_if(account.promises, [&](const Promised& each) { return each.part == part; });
  touch(node, account);
  close_if_empty(node);
}

void Ledger::close_if_empty(const Name& node) {
  const auto found = accounts_.find(node);
  if (found->second.residents.empty() && found->second.promises.empty()) accounts_.erase(found);
}

void Ledger::touch(const Name& node) {
  if (const auto found = accounts_.find(node); found != accounts_.end()) touch(node, found->second);
}

bool Ledger::is_overdrawn(const Name& node, const Account& account) const {
  const model::Node* known = nodes.find(node);
  return known != nullptr && untaken(*known, account).has_debt();
}

/// Where every pod is bound and settled, and all fit, there is nothing to judge and nobody waits.
void Ledger::touch(const Name& node, Account& account) {
  const bool is_short = is_overdrawn(node, account);
  if (account.promises.empty() && account.newcomers.empty() && !is_short) return;
  if (!std::exchange(account.is_outdated, true)) outdated_.push_back(node);
  concern(account);
  for (const Resident& each : is_short ? std::span(account.residents) : std::span<Resident>()) {
    if (each.tracked->is_placeholder() && !std::ranges::contains(concerned_, each.book))
      concerned_.push_back(each.book);
  }
}

void Ledger::reopen(const model::Node& node, Account& account) const {
  model::Resources room = untaken(node, account);
  for (const Resident& each : account.newcomers) {
    if (each.tracked->footprint.kind == Kind::taken) room += each.tracked->footprint.amount;
  }
  for (const Resident& each : account.residents) {
    const Tracked& pod = *each.tracked;
    const bool is_idle = pod.is_placeholder() && pod.pod.runner.empty() && pod.footprint.kind == Kind::taken;
    if (is_idle && pod.tenure == Tenure::settled && pod.footprint.amount.meets_debt_in(room))
      account.newcomers.push_back(each);
  }
  // Those that may be on offer come first.
  std::ranges::stable_sort(account.newcomers, {}, [](const Resident& each) {
    return std::pair(each.tracked->tenure != Tenure::settled, each.tracked->at.bound);
  });
}

void Ledger::concern(const Account& account) {
  const auto note = [&](const Book* book) {
    if (!std::ranges::contains(concerned_, book)) concerned_.push_back(book);
  };
  for (const Promised& each : account.promises) note(each.book);
  for (const Resident& each : account.newcomers) note(each.book);
}

void Ledger::judge() {
  for (const Name& node : std::exchange(outdated_, {})) {
    const auto found = accounts_.find(node);
    if (found == accounts_.end()) continue;
    Account& account = found->second;
    account.is_outdated = false;
    if (is_overdrawn(node, account)) reopen(*nodes.find(node), account);
    if (judge(nodes.find(node), account)) concern(account);
    std::erase_if(account.newcomers, [](const Resident& each) {
      return each.tracked->tenure == Tenure::settled || each.tracked->footprint.kind != Kind::taken;
    });
  }
}

/// Settled pods come first, then promises, then newcomers. Whoever no longer fits has no right to room.
bool Ledger::judge(const model::Node* node, Account& account) const {
  model::Resources free = node != nullptr ? untaken(*node, account) : model::Resources();
  const auto is_there = [](const Resident& each) { return each.tracked->footprint.kind == Kind::taken; };
  for (const Resident& each : account.newcomers | std::views::filter(is_there)) free += each.tracked->footprint.amount;

  std::ranges::stable_sort(account.promises, {}, precedence_of);
  model::Resources leaving_and_coming = account.leaving;
  for (const Promised& each : account.promises) {
    if (each.part->heir() != nullptr && !is_for_job(*each.part))
      leaving_and_coming += with_pod_slot(each.part->promise->room.requests);
  }
  bool has_changed = false;
  bool has_promise = false;
  Time oldest = Time::max();
  for (const Promised& each : account.promises) {
    Promise& promise = *each.part->promise;
    const model::Resources amount = with_pod_slot(promise.room.requests);
    const bool fits = amount.fits_in(free);
    // A pod that the scheduler has set aside may come later than the successors of the placeholders that kept it out.
    const model::Resources& in_its_way = is_for_job(*each.part) ? leaving_and_coming : account.leaving;
    const bool is_lost = !fits || (promise.is_lost && !(amount + in_its_way).fits_in(free));
    has_changed |= std::exchange(promise.is_lost, is_lost) != is_lost;
    if (!fits) continue;
    free -= amount;
    has_promise = true;
    // A volume can take minutes, for which the node must not be closed to every pool.
    const bool awaits_volume = each.part->heir() != nullptr && !each.part->heir()->is_placeholder() &&
                               promise.room.requests[model::attached_volumes] > 0;
    if (!awaits_volume) oldest = std::min(oldest, promise.since);
  }
  for (const Resident& each : account.newcomers | std::views::filter(is_there)) {
    Tracked& newcomer = *each.tracked;
    // A successor was sent to room of its own, as a new process may find in mid-swap.
    const bool is_doubted =
        newcomer.tenure != Tenure::settled && oldest <= newcomer.at.bound && !newcomer.is_successor();
    Tenure tenure = is_doubted ? Tenure::doubtful : Tenure::settled;
    const bool fits = node == nullptr ? !has_promise : newcomer.footprint.amount.fits_in(free);
    if (!fits) tenure = has_promise ? Tenure::squatting : Tenure::crowded_out;
    if (fits) free -= newcomer.footprint.amount;
    has_changed |= std::exchange(newcomer.tenure, tenure) != tenure;
  }
  return has_changed;
}

}  // namespace berth::plan
