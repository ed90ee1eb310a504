// What the manual tells a newcomer to run.
#include "net/files.hpp"
#include "net/loop.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

std::string commands_in(std::string_view page) {
  std::string script;
  bool is_command = false;
  for (const std::string& line : split(page, '\n')) {
    if (is_command && !line.starts_with("```")) script += line + "\n";
    if (line.starts_with("```")) is_command = line == "```sh";
  }
  return script;
}

TEST(Tutorial, ItsCommandsRunTwoJobsAndExplainTheOneThatWaited) {
  // Whatever the script leaves running ends with it.
  const std::string script =
      "trap 'jobs -p | xargs -r kill; rm -rf \"$box\"' EXIT; export KUBECACHEDIR=$PWD/build/kubectl-cache\n" +
      commands_in(net::read_file("docs/tutorial.md").value());
  const auto output = net::run_until_done(
      net::run_command({.words = {"bash", "-euc", script}, .timeout = 5min, .errors = net::Errors::captured}));
  ASSERT_TRUE(output) << output.error();
  EXPECT_EQ(output->exit_code, 0) << output->text;
  for (const char* seen : {"small-slot-", "too little cpu", "on node-2", "Unschedulable"})
    EXPECT_THAT(output->text, HasSubstr(seen));
}

using Examples = World;

TEST_F(Examples, AToolCacheAMirrorAndRootlessBuildsRunJobsInRoomForAllTheirContainers) {
  start();
  keep_secrets_apart();
  add_node("a", 10);
  const std::map<std::string, std::int64_t> cpus{{"tool-cache", 2}, {"registry-mirror", 4}, {"rootless", 4}};
  for (const auto& [name, cpu] : cpus) {
    Json spec = yaml(net::read_file(formatted("examples/{}.yaml", name)).value()).at("spec");
    spec.as_object().erase("github");
    apply_pool(name, to_text(spec));
    EVENTUALLY(offer(name) == 1);
    EXPECT_EQ(decoded(name, "runner-placeholder").at(0).requests["cpu"], cpu * 1000);
    const std::string held = to_text(pods(name, "runner-placeholder").at(0).at("spec"));
    for (const std::string& image : at(spec, "reserve.prepull").strings()) EXPECT_THAT(held, HasSubstr(image));
  }
  for (const auto& [name, cpu] : cpus) queue_jobs(name, 1);
  EVENTUALLY(figure("jobs.running") == 3);
  EXPECT_THAT(to_text(pods("rootless", "runner").at(0).at("spec")), testing::Not(HasSubstr("privileged")));
  const Json mirrored = pods("registry-mirror", "runner").at(0);
  for (const char* list : {"spec.initContainers", "spec.containers"}) {
    for (const JsonView container : at(mirrored, list).array())
      EXPECT_THAT(container["image"].string(), testing::StartsWith("mirror.example/"));
  }
  control("/jobs/finish");
  expect_all_succeed(3);
}

}  // namespace
}  // namespace berth::e2e
