#include "net/files.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using Simulate = World;

TEST_F(Simulate, ThePrintedPatchesGiveTheClusterTheChosenSettings) {
  start_sandbox();
  const auto applied = kubectl({"apply", "-f", "examples/simulate/cluster.yaml"});
  ASSERT_EQ(applied.exit_code, 0) << applied.text;
  const auto simulate = [&](std::string_view flags) {
    const auto output = run({"sh", "-c",
                             formatted("berth simulate --kubeconfig {} --generate 100 --days 1 -o json {} 2>{}",
                                       file("kubeconfig"), flags, file("simulate.log"))});
    EXPECT_EQ(output.exit_code, 0) << net::read_file(file("simulate.log")).value();
    return parse_json(output.text).value_or(Json());
  };
  const Json swept =
      simulate("--target-p95 1m --sweep spare=0,6 reserve.max=none burst.maxRunners=200% scaleUpDelay=0s emptyFor=90s");
  ASSERT_GT(at(swept, "queueSeconds.p95").number(), 60);
  ASSERT_EQ(at(swept, "target.patches").array().size(), 3U) << swept;

  for (const JsonView patch : at(swept, "target.patches").array()) {
    const auto patched = run({"sh", "-c",
                              formatted("{} --kubeconfig {} --cache-dir {}", patch["command"].view(),
                                        file("kubeconfig"), file("kubectl-cache"))});
    EXPECT_THAT(patched.text, testing::EndsWith(" patched\n"));
  }
  const Json after = simulate("");
  EXPECT_EQ(after.at("queueSeconds"), swept.at("target").at("queueSeconds"));
  EXPECT_EQ(after.at("cost"), swept.at("target").at("cost"));
}

}  // namespace
}  // namespace berth::e2e
