// Quotas that others overdraw, and that come back late.
#include "base/text.hpp"
#include "explain/words.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

void set_quota(Scene& scene, int hard, int used) {
  scene.fleet->observe(model::Quota{
      .key = {"ci", "q"}, .hard = {{"pods", hard * model::one_unit}}, .used = {{"pods", used * model::one_unit}}});
}

TEST(AnOverdrawnQuota, IsTheReasonWhyAPoolWantsNoSlot) {
  Scene scene;
  set_quota(scene, 2, 5);
  scene.settle();
  EXPECT_THAT(scene.after(1min), IsEmpty());
  EXPECT_EQ(scene.last.counts.wanted, 0);
  EXPECT_THAT(explain::in_words(scene.last.room_wait.value_or(plan::RoomWait())).message,
              HasSubstr("ResourceQuota q has 0 of pods left"));
}

TEST(AnOverdrawnQuota, EndsAnIdleRunnerOnlyIfItsHookWouldBeRefused) {
  for (const bool has_hooks : {true, false}) {
    Scene scene(formatted("{{containerMode: {}, minRunners: 1, reserve: {{spare: 0}}}}",
                          has_hooks ? "kubernetes-novolume" : "none"));
    scene.add({.name = "r1", .role = Role::runner});
    if (has_hooks) scene.add({.name = "w1", .role = Role::workflow_placeholder, .serves = "r1"});
    scene.hear(0, 0);
    scene.after(1min);
    set_quota(scene, 4, 5);
    scene.settle();
    for (const Duration delay : {plan::overdraft_patience, plan::turn_review}) scene.after(delay);
    EXPECT_THAT(scene.after(1min), Contains(StartsWith("retire r1")).Times(has_hooks ? 1 : 0));
  }
}

TEST(AnOverdrawnQuota, EndsNoMoreIdleRunnersThanItMustAndSaysWhy) {
  Scene scene("{containerMode: kubernetes-novolume, minRunners: 2, reserve: {spare: 0}}");
  for (const std::string runner : {"r1", "r2"}) {
    scene.add({.name = runner, .role = Role::runner});
    scene.add({.name = "w-" + runner, .role = Role::workflow_placeholder, .serves = runner});
  }
  scene.hear(0, 0);
  scene.after(1min);
  scene.book().polls().open({.total = 2, .backed = 2}, scene.now);
  set_quota(scene, 5, 0);
  Words done;
  for (int second = 0; second < 30; ++second) done.append_range(scene.after(1s));
  EXPECT_THAT(done, Contains(StartsWith("retire")).Times(1));
  EXPECT_THAT(done, Not(Contains(HasSubstr("runner on a"))));
  EXPECT_THAT(explain::in_words(scene.last.room_wait.value_or(plan::RoomWait())).message, HasSubstr("ResourceQuota q"));
}

TEST(AnOverdrawnQuota, KeepsTheWorkersThatANewProcessFindsAndNoneThatTheCacheShowsLate) {
  for (const bool is_found : {true, false}) {
    Scene scene("reserve: {spare: 0}");
    plan::Settings settings = scene.book().state().settings;
    model::PoolSpec spec = *settings.spec;
    spec.workers = model::WorkerSpec{.replicas = 2};
    settings.spec = std::make_shared<const model::PoolSpec>(std::move(spec));
    scene.book().configure(std::move(settings));
    set_quota(scene, 2, 5);
    if (!is_found) scene.settle();
    for (const char* worker : {"w1", "w2"}) scene.add({.name = worker, .role = Role::worker});
    EXPECT_EQ(scene.decide().memory.replicas, is_found ? 2 : 0);
  }
}

TEST(RoomWhoseSuccessorsAreRefused, IsNeitherOfferedNorReservedForLong) {
  Scene scene("{maxRunners: 1, reserve: {spare: 1}}");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.book().polls().open({.total = 1, .backed = 1}, scene.now);
  scene.finish("r1");
  const plan::Outcome refusal{plan::Outcome::Kind::over_quota, "exceeded quota"};
  const auto refuse_pod = [&](const auto& action, const plan::NewPod& pod) {
    scene.book().created(pod, {}, refusal, scene.now);
    scene.book().finished(action, refusal, scene.now);
  };
  const Overloaded refuse{[&](const plan::Swap& it) { refuse_pod(it, it.successors.at(0)); },
                          [&](const plan::Reserve& it) { refuse_pod(it, it.pod); }, [](const auto&) {}};
  for (const Time end = scene.now + 20s; scene.now < end; scene.now += 100ms) {
    scene.last = scene.decide();
    for (const plan::Action& action : scene.last.actions) {
      std::visit(refuse, action);
    }
  }
  ASSERT_EQ(scene.promises(), 1);
  const plan::Plan retry = scene.fleet->plan({"ci", "linux"}, false, scene.now + 15s, scene.now);
  ASSERT_TRUE(std::holds_alternative<plan::Swap>(retry.actions.at(0)));
  EXPECT_EQ(retry.offer.total, 0);
  EXPECT_EQ(retry.counts.reserved, 0);
}

TEST(WorkersReplacements, AreSetAsideOnlyOfWhatHooksNeedAndBeforeTheirPoolIsKnown) {
  Scene scene("{containerMode: kubernetes-novolume, reserve: {spare: 0}}");
  const model::Resources hard{{"pods", 20 * model::one_unit}, {"requests.nvidia.com/gpu", 4 * model::one_unit}};
  const model::Quota quota{.key = {"ci", "q"}, .hard = hard};
  scene.fleet->observe(quota);
  model::Pod worker{.key = {"ci", "w1"}, .uid = "w1", .role = Role::worker, .pool = "workers", .node = "a"};
  worker.requests = {{"nvidia.com/gpu", model::one_unit}};
  scene.put(worker);
  const plan::QuotaRoom room = plan::quota_room(quota, scene.fleet->quota_use_in("ci"));
  EXPECT_EQ(room.left["pods"], 18 * model::one_unit);
  EXPECT_EQ(room.left["requests.nvidia.com/gpu"], 3 * model::one_unit);
}

TEST(APodThatHasJustGone, LeavesAHookItsHeadroomUntilItsQuotaIsBack) {
  Scene scene("{containerMode: kubernetes-novolume, reserve: {spare: 0}}");
  scene.add({.name = "r1", .role = Role::runner, .serves = "job"});
  scene.add({.name = "w1", .role = Role::workflow_placeholder, .serves = "r1"});
  scene.change("w1", [](model::Pod& pod) { pod.purpose = model::Purpose::claim; });
  scene.hear(1, 1);
  set_quota(scene, 6, 0);
  scene.settle();
  scene.add({.name = "gone"});
  scene.remove("gone");
  scene.configure("{containerMode: kubernetes-novolume, reserve: {spare: 1}}");
  EXPECT_THAT(scene.settle(), Not(Contains("create runner-placeholder")));
  EXPECT_THAT(scene.after(plan::quota_lag), Contains("create runner-placeholder"));
}

}  // namespace
}  // namespace berth::decisions
