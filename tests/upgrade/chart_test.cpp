// `helm upgrade` from the last release's chart and image, on a real kubelet, while jobs run and wait.
#include "base/version.hpp"
#include "tests/real_node/stage.hpp"
#include "tests/upgrade/release.hpp"

namespace berth::e2e {
namespace {

class ChartUpgrade : public Stage {
 protected:
  /// `packages` is a path up to the version's end.
  static void install(const std::string& packages) {
    must({"helm", "upgrade", "--install", "berth", packages + ".tgz", "--namespace=berth-system", "--create-namespace",
          "--wait"});
  }

  std::int64_t ended() { return figure("jobs.succeeded") + figure("jobs.failed"); }
};

TEST_F(ChartUpgrade, NoJobIsLostOrTakenBack) {
  const std::string before = released("berth-0.1.0");
  const std::string after = formatted("{}/berth-{}", variable("BERTH_DIST"), version());
  for (const std::string& packages : {before, after})
    must({"ctr", "-n", "k8s.io", "images", "import", packages + "-image.tar"});
  install(before);
  must({"kubectl", "create", "namespace", "ci"});
  apply_pool("\n  maxRunners: 4\n  reserve: {image: localhost/pause:1, spare: 2}", "100m");
  ASSERT_FALSE(HasFailure());
  EVENTUALLY(figure("scaleSets.linux.advertised") == 2);
  queue_jobs(1, "until [ -e /tmp/go ]; do sleep 0.2; done");
  EVENTUALLY(figure("jobs.running") == 1 && pods("berth.dev/role=runner", "Running").size() == 1);
  const std::string busy = pods("berth.dev/role=runner").at(0);
  constexpr int short_jobs = 40;
  queue_jobs(short_jobs, "sleep 2");
  EVENTUALLY(ended() >= 3);

  must({"berth", "doctor", "--checks=credentials"});
  const Words old_replicas = pods(std::string(replicas), "", "berth-system");
  install(after);
  EVENTUALLY(std::ranges::none_of(pods(std::string(replicas), "", "berth-system"),
                                  [&](const std::string& pod) { return std::ranges::contains(old_replicas, pod); }));
  EXPECT_GT(figure("jobs.queued"), 0) << "the load ended too soon";

  EVENTUALLY(ended() == short_jobs);
  must({"kubectl", "exec", "-n", "ci", busy, "--", "touch", "/tmp/go"});
  EVENTUALLY(ended() == short_jobs + 1);
  EXPECT_EQ(figure("jobs.failed"), 0);
  EXPECT_EQ(figure("jobs.requeued"), 0);
  EVENTUALLY(pods("berth.dev/role=runner").empty() && figure("scaleSets.linux.advertised") == 2);
  EXPECT_THAT(must({"kubectl", "logs", "-n", "berth-system", "-l", std::string(replicas), "--tail=-1"}),
              testing::Not(HasSubstr("forbidden")));
}

}  // namespace
}  // namespace berth::e2e
