#pragma once

#include <string>
#include <vector>

#include <gmock/gmock.h>

#include "manifest/blueprint.hpp"
#include "plan/fleet.hpp"

namespace berth::decisions {

using Words = std::vector<std::string>;
using model::Phase;
using model::Role;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using testing::StartsWith;
using testing::UnorderedElementsAre;

Json yaml(std::string_view text);
/// A valid pool named linux, with this laid over its spec.
model::PoolSpec spec_of(std::string_view spec);
manifest::Blueprint blueprint_of(std::string_view spec);

struct PodSketch {
  std::string name;
  Role role = Role::runner_placeholder;
  /// Without one it is unschedulable.
  std::string node = "a";
  Phase phase = Phase::running;
  /// For a runner its job, and for any other pod its runner.
  std::string serves;
  std::string pool = "linux";
  /// Without one it is as an earlier release made it.
  std::string slot;
};

/// A fleet in virtual time, with node a and pool linux. Every write succeeds, pinned pods start once they are ungated,
/// and others stay Pending. What was done comes back as words: "delete s1 (claimed)", "create runner on a", "retire r1
/// (Surplus)".
class Scene {
 public:
  explicit Scene(std::string_view spec = "{}");

  void configure(std::string_view spec, const std::string& pool = "linux");
  void add_node(model::Node node, std::string_view allocatable = "{cpu: 8, memory: 64Gi, pods: 110}");
  void add(const PodSketch& sketch);
  void put(const model::Pod& pod, bool adopted = false);
  /// Secured runner placeholders s1, s2 and so on.
  void add_slots(int count);
  void change(const std::string& name, const std::function<void(model::Pod&)>& edit);
  /// The cache shows a pod that a plan has made, and that the scheduler has not got to.
  void show(const std::string& name);
  /// The runner exits cleanly.
  void finish(const std::string& runner);
  void remove(const std::string& name);
  void hear(int assigned, int running, const std::string& pool = "linux");
  /// Another pod takes this many of node a's 8 CPUs.
  void crowd(int cpus);
  /// The promises on node a.
  [[nodiscard]] int promises() const { return fleet->ledger().promises_on("a"); }
  /// A new process takes over.
  void restart();
  plan::Book& book(const std::string& pool = "linux") { return fleet->book({"ci", pool}); }

  /// One decision, none of which is carried out.
  plan::Plan decide(const std::string& pool = "linux") const { return fleet->plan({"ci", pool}, stale, now, now); }
  /// Decides until there is nothing left to do at this moment.
  Words settle(const std::string& pool = "linux");
  Words after(Duration delay, const std::string& pool = "linux");

  std::unique_ptr<plan::Fleet> fleet = std::make_unique<plan::Fleet>(1);
  plan::Plan last;
  std::vector<plan::NewPod> made;
  Time now = Time(std::chrono::sys_days(std::chrono::year(2026) / 1 / 5));
  bool stale = false;
  bool runners_are_busy = false;
  plan::Outcome next_registration;

 private:
  void create(const plan::NewPod& fresh, const std::string& pool, Words& done);
  void schedule(const std::string& name);
  void carry_out(const plan::Action& action, const std::string& pool, Words& done);
  void carry_out(const std::vector<plan::Removal>& removals, Words& done);

  std::map<std::string, model::Pod> pods_;
};

}  // namespace berth::decisions
