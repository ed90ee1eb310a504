// A provider and a scheduler in miniature, with writes that fail half-way.

#include <random>

#include "base/text.hpp"
#include "tests/node_groups/cluster.hpp"

namespace berth::plan {
namespace {

using Named = model::Machine::Named;

class Trial {
 public:
  explicit Trial(unsigned seed) : random_(seed) {
    group_ =
        &cluster_.add_group("g", "{maxSize: 6, scaleDown: {emptyFor: 5s}, provisioning: {timeout: 20s, backoff: 5s}}");
  }

  /// One second. With `faults`, jobs come, writes fail, and a pod may land on a node that has just been cordoned.
  void step(bool faults) {
    faults_ = faults;
    cluster_.after(1s);
    for (const GroupAction& action : cluster_.last.actions) {
      if (!fails()) std::visit([this](const auto& one) { apply(one); }, action.step);
    }
    if (chance(40)) provide();
    if (faults && chance(20)) {
      const std::string name = formatted("job-{}", ++serial_);
      jobs_[name];
      put_job(name, "");
    }
    run_jobs();
  }

  void expect_nothing_left() const {
    EXPECT_TRUE(jobs_.empty());
    EXPECT_EQ(group_->replicas, 0);
    EXPECT_TRUE(group_->machines.empty());
    EXPECT_TRUE(cluster_.census.sites().empty());
  }
  [[nodiscard]] int removed() const { return removed_; }

 private:
  bool chance(unsigned percent) { return random_() % 100 < percent; }
  bool fails() { return faults_ && chance(25); }
  [[nodiscard]] bool is_busy(const std::string& node) const {
    return std::ranges::any_of(jobs_, [&](const auto& job) { return job.second == node; });
  }

  void put_node(const std::string& name, bool cordoned) {
    const model::Resources room{{"cpu", 4000}, {"memory", 1000}, {"pods", 110'000}};
    cluster_.census.observe(
        {.node = {.name = name, .allocatable = room, .cordoned = cordoned}, .removing_for = cordoned ? "g" : ""},
        cluster_.now);
  }

  /// It takes a whole node.
  void put_job(const std::string& name, const std::string& node) {
    model::Tenant job{.key = {"ci", name}, .node = node, .requests = {{"cpu", 4000}}};
    if (node.empty()) job.need = {{.requests = job.requests}, {.created = cluster_.now}};
    cluster_.census.observe(std::move(job), cluster_.now);
  }

  void apply(const GrowGroup& grow) {
    EXPECT_LE(grow.to, group_->spec.max_size);
    group_->replicas = grow.to;
  }
  void apply(const CordonNode& cordon) { put_node(cordon.node.name, true); }
  void apply(const ReleaseNode& release) { put_node(release.node.name, false); }
  void apply(const SpareMachine& spare) { group_->machines.at(spare.machine.name).named = Named::no; }
  void apply(const ShrinkGroup& shrink) {
    for (const ObjectRef& machine : shrink.machines) {
      group_->machines.at(machine.name).named = Named::by_berth;
      if (fails()) return;
    }
    EXPECT_FALSE(hazard_of(shrink, group_->machines));
    group_->replicas = shrink.to;
  }

  void provide() {
    model::Machines& machines = group_->machines;
    while (std::ssize(machines) > group_->replicas) {
      const auto victim =
          std::ranges::min_element(machines, {}, [](const auto& entry) { return entry.second.named == Named::no; });
      EXPECT_FALSE(is_busy(victim->first)) << victim->first;
      cluster_.census.forget_node(victim->first);
      machines.erase(victim);
      ++removed_;
    }
    for (auto& [name, machine] : machines) {
      if (!machine.node.empty() || name.ends_with("stuck") || !chance(50)) continue;
      machine.node = name;
      put_node(name, false);
    }
    while (std::ssize(machines) < group_->replicas) {
      const std::string name = formatted("m{}{}", ++serial_, fails() ? "-stuck" : "");
      machines[name] = {.name = name, .created = cluster_.now};
    }
  }

  void run_jobs() {
    std::erase_if(jobs_, [&](const auto& job) {
      const bool ends = !job.second.empty() && chance(10);
      if (ends) cluster_.census.forget_pod({"ci", job.first}, cluster_.now);
      return ends;
    });
    for (auto& [job, node] : jobs_) {
      for (const auto& [name, site] : cluster_.census.sites()) {
        const bool open = !site.node().cordoned || (faults_ && cluster_.now - site.marked_at < cordon_settle_time);
        if (node.empty() && open && !is_busy(name)) node = name;
      }
      if (!node.empty()) put_job(job, node);
    }
  }

  std::mt19937 random_;
  Cluster cluster_;
  Cluster::Group* group_;
  /// Each job's node.
  StringMap jobs_;
  bool faults_ = false;
  int serial_ = 0;
  int removed_ = 0;
};

TEST(Faults, NoBusyNodeIsRemovedAndInTheEndNothingIsLeft) {
  int removed = 0;
  for (unsigned seed = 0; seed < 100 && !HasFailure(); ++seed) {
    SCOPED_TRACE(formatted("seed {}", seed));
    Trial trial(seed);
    for (int second = 0; second < 900; ++second) trial.step(second < 600);
    trial.expect_nothing_left();
    removed += trial.removed();
  }
  EXPECT_GT(removed, 1000);
}

}  // namespace
}  // namespace berth::plan
