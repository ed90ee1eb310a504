// Removing nodes. How far a removal has come is read from the cluster each time: the node's mark, the Machine's
// annotation, and whether there are more members than replicas.

#include <algorithm>

#include "plan/node_groups/steps.hpp"

namespace berth::plan::groups {
namespace {

using State = Member::State;
using Named = model::Machine::Named;

/// Of one group. It bounds how long one plan's writes keep the next plan waiting.
constexpr int max_removals_at_once = 20;

ObjectRef ref_of(const Site& site) {
  return {site.node().name, site.host->uid};
}

ObjectRef ref_of(const model::Machine& machine) {
  return {machine.name, machine.uid};
}

/// Unschedulable pods for which no empty node has been kept yet.
class Takers {
 public:
  explicit Takers(const Census* census) : census_(census) {}

  bool want(const Site& site) {
    if (!site.node().ready) return false;
    const model::Resources room = site.room();
    for (const auto& [shape, waiters] : census_->queues()) {
      if (!suits(site.node(), shape)) continue;
      const auto modelled =
          std::ranges::count_if(waiters, [](const auto& waiter) { return waiter.second.unmodelled.empty(); });
      int& served = served_[&shape];
      const int taken = with_pod_slot(shape.requests).copies_in(room, static_cast<int>(modelled) - served);
      served += taken;
      if (taken > 0) return true;
    }
    return false;
  }

 private:
  const Census* census_;
  std::map<const model::PodShape*, int> served_;
};

class Remover {
 public:
  Remover(Round* round, Survey* survey, Takers* takers)
      : round_(round),
        survey_(survey),
        spec_(survey->spec),
        takers_(takers),
        shrink_{.from = survey->group->replicas, .to = survey->group->replicas},
        spare_(std::max(survey->group->replicas - spec_->min_size, 0)) {}

  void plan() {
    survey_->report.cannot_shrink = misdirection();
    if (!spec_->scale_down) survey_->report.cannot_shrink = {Because::shrinking_disabled};
    if (survey_->surplus > 0) {
      await_provider();
    } else if (survey_->group->machines != nullptr) {
      remove_by_name();
    } else {
      remove_together();
    }
  }

 private:
  /// Why lower replicas might remove another machine than the one that Berth names.
  [[nodiscard]] std::optional<GroupReason> misdirection() const {
    const std::string* set = nullptr;
    bool has_several_sets = false;
    for (const Member& member : survey_->members) {
      if (member.machine == nullptr || member.state == State::deleting) continue;
      has_several_sets |= set != nullptr && *set != member.machine->set;
      set = &member.machine->set;
      if (member.machine->named == Named::by_other) return GroupReason{Because::machine_named, member.machine->name};
    }
    if (has_several_sets) return GroupReason{Because::rolling_out};
    return std::nullopt;
  }

  void act(decltype(GroupAction::step) step, GroupReason why) {
    round_->plan.actions.push_back({survey_->group->name, std::move(step), std::move(why)});
  }

  void cordon(const Member& member) {
    round_->cordoned.insert(member.site);
    const Because kind = member.state == State::overdue ? Because::never_usable : Because::stayed_empty;
    act(CordonNode{ref_of(*member.site)}, {.kind = kind, .limit = spec_->empty_for});
  }

  void release(const Member& member, GroupReason why) {
    // The name goes first, and the cordon in a later plan, so that no pod lands on a machine that is next to go.
    if (member.machine != nullptr && member.machine->named == Named::by_berth) {
      act(SpareMachine{ref_of(*member.machine)}, std::move(why));
    } else {
      act(ReleaseNode{ref_of(*member.site)}, std::move(why));
    }
    round_->released.insert(member.site);
  }

  void shrink() {
    survey_->shrinking = true;
    act(shrink_, {});
  }

  /// Why a marked node must stay after all.
  std::optional<GroupReason> reprieve(const Site& site) {
    if (site.holders > 0) return GroupReason{Because::pod_came};
    if (!site.node().cordoned) return GroupReason{Because::uncordoned};
    if (site.host->kept || !spec_->scale_down) return GroupReason{Because::kept};
    if (spare_ <= 0) return GroupReason{Because::at_min_size};
    if (takers_->want(site)) return GroupReason{Because::wanted_by_pod};
    if (round_->reached(site.marked_at + removal_patience))
      return GroupReason{.kind = Because::removal_timed_out, .limit = removal_patience};
    return std::nullopt;
  }

  /// A node that somebody else has cordoned or is draining is theirs.
  bool is_due(const Member& member) {
    const Site& site = *member.site;
    if (!spec_->scale_down || site.holders > 0 || site.host->kept || is_draining(site.node())) return false;
    if (member.state == State::coming) return false;
    if (member.state != State::overdue && !round_->reached(site.empty_since + spec_->empty_for)) return false;
    // An offer can stand on room that a job has left.
    if ((*round_->is_promised)(site.node().name)) return round_->reached(round_->now + promise_review);
    // The scheduler can take many seconds to try a pod again.
    return !takers_->want(site);
  }

  /// Replicas have been lowered, so a named node must stay closed until it is gone.
  void await_provider() {
    for (const Member& member : survey_->members) {
      if (member.machine == nullptr || member.site == nullptr || member.state == State::deleting) continue;
      if (member.site->marked() && member.machine->named == Named::no &&
          round_->reached(member.site->marked_at + removal_patience))
        release(member, {Because::resized_by_other});
    }
  }

  void take(const Member& member) {
    --shrink_.to;
    shrink_.machines.push_back(ref_of(*member.machine));
    if (member.site != nullptr) shrink_.nodes.push_back(ref_of(*member.site));
  }

  /// Carries on with what is under way, and gives up on what never came. Returns how many nodes are cordoned.
  int follow_up() {
    int under_way = 0;
    for (const Member& member : survey_->members) {
      if (member.state == State::deleting) continue;
      if (member.site != nullptr && member.site->marked()) {
        if (auto why = reprieve(*member.site)) {
          release(member, std::move(*why));
          continue;
        }
        --spare_;
        ++under_way;
        if (round_->reached(member.site->marked_at + cordon_settle_time)) take(member);
      } else if (member.site == nullptr && member.state == State::overdue && spare_ > 0) {
        --spare_;
        take(member);
      } else if (member.machine->named == Named::by_berth) {
        act(SpareMachine{ref_of(*member.machine)}, {Because::removal_cut_short});
      }
    }
    return under_way;
  }

  void remove_by_name() {
    // Lower replicas cancel machines that do not exist yet before they remove any that does.
    const int cancelled = survey_->missing_overdue ? std::min(survey_->missing, spare_) : 0;
    shrink_.to -= cancelled;
    spare_ -= cancelled;
    int under_way = follow_up();
    if (survey_->missing > cancelled || misdirection()) return;

    for (const Member& member : survey_->members) {
      if (spare_ <= 0 || under_way >= max_removals_at_once) break;
      if (member.site == nullptr || member.state == State::deleting || member.site->marked() || !is_due(member))
        continue;
      cordon(member);
      --spare_;
      ++under_way;
    }
    const bool only_these_named = std::ranges::all_of(survey_->members, [&](const Member& member) {
      return member.state == State::deleting || member.machine->named == Named::no ||
             std::ranges::contains(shrink_.machines, ref_of(*member.machine));
    });
    if (shrink_.to < shrink_.from && only_these_named) shrink();
  }

  /// The provider picks what goes, so the group shrinks only when it does not matter which.
  void remove_together() {
    std::optional<GroupReason> why_not;
    // A replica with no known node may be a busy node that lacks one of the group's labels.
    if (survey_->missing_overdue && spec_->scale_down)
      survey_->report.cannot_shrink = {.kind = Because::replicas_unaccounted, .count = survey_->missing};
    bool due = spare_ > 0 && spec_->scale_down && survey_->report.coming == 0 && survey_->missing == 0;
    bool settled = true;
    for (const Member& member : survey_->members) {
      const Site& site = *member.site;
      if (site.marked() && !why_not) why_not = reprieve(site);
      due &= site.marked() || is_due(member);
      settled &= site.marked() && round_->reached(site.marked_at + cordon_settle_time);
      shrink_.nodes.push_back(ref_of(site));
    }
    if (!why_not && !due) why_not = {Because::only_together};
    for (const Member& member : survey_->members) {
      if (why_not && member.site->marked()) release(member, *why_not);
      if (!why_not && !member.site->marked()) cordon(member);
    }
    shrink_.to = spec_->min_size;
    if (!why_not && settled) shrink();
  }

  Round* round_;
  Survey* survey_;
  const model::NodeGroupSpec* spec_;
  Takers* takers_;
  ShrinkGroup shrink_;
  /// Replicas above minSize that are not spoken for.
  int spare_;
};

bool has_group(const Round& round, const Site& site) {
  return std::ranges::any_of(
      round.surveys, [&](const Survey& survey) { return std::ranges::contains(survey.members, &site, &Member::site); });
}

}  // namespace

void plan_removals(Round& round) {
  Takers takers(round.census);
  for (Survey& survey : round.surveys) Remover(&round, &survey, &takers).plan();

  for (const std::string& name : round.census->marked()) {
    const Site& site = round.census->sites().at(name);
    if (has_group(round, site) || !round.reached(site.marked_at + orphan_patience)) continue;
    round.plan.actions.push_back({site.host->removing_for, ReleaseNode{ref_of(site)}, {Because::unclaimed}});
  }
}

}  // namespace berth::plan::groups
