// Runner images that age, and tags that move.
#include "net/loop.hpp"
#include "tests/e2e/arch_world.hpp"

namespace berth::e2e {
namespace {

using testing::StartsWith;

using Versions = World;

TEST_F(Versions, APoolWarnsBeforeGitHubStopsAcceptingItsRunnerUntilItsImageIsUpdated) {
  const std::string last_day = format_time(net::wall_time() + std::chrono::days(20));
  start({"runner-version=2.330.0", "runner-deprecates-at=" + last_day});
  add_node("a", 2);
  apply_pool("linux", 1, "{}");
  apply_pool("other", 1, "{}");
  queue_jobs("linux", 1);
  EVENTUALLY(condition("linux", "RunnerCurrent") ==
             "False RunnerAging: GitHub accepts version 2.330.0 of the runner until " + last_day);
  EVENTUALLY(events().contains("RunnerAging: GitHub accepts version 2.330.0"));
  EXPECT_THAT(condition("linux", "Ready"), StartsWith("True"));
  EXPECT_EQ(condition("other", "RunnerCurrent"), "");
  EXPECT_EQ(metric("berth_runner_version_info", "2.330.0"), 1);
  EXPECT_THAT(run({"berth", "explain", "linux", "--kubeconfig", file("kubeconfig")}).text,
              HasSubstr("Use a newer runner image"));
  control("/jobs/finish");
  expect_all_succeed(1);

  // With no runner left to ask about, a new process has it from the status.
  EXPECT_EQ(stop_berth(SIGTERM), 0);
  start_berth();
  EVENTUALLY(metric("berth_runner_version_expiry_timestamp_seconds") > 0);

  control("/settings", "{runner-version: 2.337.0, runner-deprecates-at: ''}");
  // Of the same size: a larger pod would leave the job to the old template, whose slot is still on offer.
  apply_pool("linux",
             "template: {spec: {containers: [{name: runner, image: '127.0.0.1:1/runner:2', command: [run], "
             "resources: {requests: {cpu: 1}}}]}}");
  EVENTUALLY(condition("linux", "RunnerCurrent").empty());
  queue_jobs("linux", 1);
  EVENTUALLY(condition("linux", "RunnerCurrent") ==
             "True NoEndKnown: GitHub has named no last day for version 2.337.0");
}

class Tags : public Arch {
 protected:
  void start_pools() {
    start_berth({"--insecure-registries=" + split(image("amd"), '/').front(), "--webhook-addr=0", "--containerd-config",
                 file("credentials"), "--registry-cache-ttl=1s", "--cluster-schedulable-archs=amd64,arm64"});
  }

  void apply_follower(std::string_view name, std::string_view policy) {
    apply_pool(name,
               formatted("{{reserve: {{image: '{}'}}, template: {{spec: {{containers: [{{name: runner, image: '{}', "
                         "command: [run], imagePullPolicy: {}}}]}}}}}}",
                         image("both"), image("runner"), policy));
  }

  /// Gives the name that pods should then have.
  std::string move_tag(std::string_view to) {
    must({"crane", "copy", image(to), image("runner")});
    return formatted("{}@{}", image("runner"), trim(run({"crane", "digest", image("runner")}).text));
  }

  bool has_slot_with(std::string_view pool, const std::string& name, std::string_view node) {
    const JsonArray slots = pods(pool, "runner-placeholder");
    return !slots.empty() && std::ranges::all_of(slots, [&](JsonView pod) {
      return pod["spec"]["containers"].find("image", name) && pod["spec"]["nodeName"].view() == node;
    });
  }

  Words runners_images() {
    Words images;
    for (const Json& pod : pods("linux", "runner")) images.push_back(at(pod, "spec.containers.0.image").string());
    return images;
  }
};

TEST_F(Tags, SlotsPullWhatAMovingTagLeadsToBeforeAJobIsTakenAndBusyRunnersStay) {
  const std::string first = move_tag("amd");
  start_pools();
  apply_follower("linux", "Always");
  apply_follower("fixed", "IfNotPresent");
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 1 && has_slot_with("linux", first, "amd"));
  EVENTUALLY(has_slot_with("fixed", image("runner"), "amd"));

  // The new image runs on other nodes than the old.
  const std::string second = move_tag("arm");
  EVENTUALLY(has_slot_with("linux", second, "arm"));
  EVENTUALLY(events().contains("ImageMoved"));
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 2);
  EXPECT_THAT(runners_images(), testing::UnorderedElementsAre(first, second));

  must({"crane", "mutate", image("base"), "--set-platform", "linux/s390x", "-t", image("runner")});
  EVENTUALLY(condition("linux", "ArchitectureKnown").ends_with("the pool stays on its last images"));
  EXPECT_THAT(condition("linux", "Ready"), StartsWith("True"));

  EXPECT_EQ(stop_berth(SIGTERM), 0);
  must({"crane", "delete", image("runner")});
  start_pools();
  queue_jobs("linux", 1);
  EVENTUALLY(figure("jobs.running") == 3);
  EXPECT_THAT(runners_images(), testing::UnorderedElementsAre(first, second, second));
  control("/jobs/finish");
  expect_all_succeed(3);
}

}  // namespace
}  // namespace berth::e2e
