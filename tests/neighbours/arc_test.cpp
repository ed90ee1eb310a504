// docs/migration.md, there and back, under a steady stream of jobs. Helm installs ARC's own chart.
#include <algorithm>

#include "net/files.hpp"
#include "net/process.hpp"
#include "tests/neighbours/beside.hpp"

namespace berth::neighbours {
namespace {

class BesideArc : public Beside {
 public:
  /// Runs a line of the manual while jobs go on coming.
  void follow(const std::string& line) {
    std::optional<net::CommandOutput> output;
    net::Scope scope;
    scope.spawn(run_line(line, &output));
    feed_until("a command to end", [&] { return output.has_value(); });
    EXPECT_EQ(output->exit_code, 0) << line << ": " << output->text;
  }

  /// Queues a job every second, and notes the longest time in which none has started.
  void feed_until(std::string_view what, const std::function<bool()>& condition) {
    await(what, [&] {
      if (is_feeding && seconds() >= next_job) {
        // Some outlast the switch by more than a poll.
        box->queue_jobs("linux", 1, ++queued % 10 == 0 ? 80s : 4s);
        next_job = seconds() + 1;
      }
      const Json report = box->control("/report");
      const std::int64_t now_started =
          JsonView(report)["jobs"]["running"].integer() + JsonView(report)["jobs"]["succeeded"].integer();
      if (std::exchange(started, now_started) != now_started || !is_feeding) started_at = seconds();
      longest_pause = std::max(longest_pause, seconds() - started_at);
      return condition();
    });
  }

  void expect_pick_up_by(std::string_view selector, std::string_view direction) {
    feed_until("its runners", [&] { return !box->list(kube::pods, selector).empty(); });
    const std::int64_t before = started;
    feed_until("more jobs", [&] { return started >= before + 20; });
    say(formatted("the longest pause in pick-up, {}: {:.1f} s", direction, longest_pause));
    EXPECT_LT(std::exchange(longest_pause, 0), 50);
  }

  bool is_feeding = false;
  int queued = 0;
  double next_job = 0;
  std::int64_t started = 0;
  double started_at = 0;
  double longest_pause = 0;

 private:
  net::Task<> run_line(std::string line, std::optional<net::CommandOutput>* output) {
    const Words words{
        "env", "KUBECONFIG=" + box->file("kubeconfig"), "bash", "-o", "pipefail", "-c", formatted("({}) 2>&1", line)};
    *output = must(co_await net::run_command({.words = words, .timeout = 4min}));
  }
};

TEST_F(BesideArc, ASetMovesToBerthAndBackWithoutALostJob) {
  start({"ARC_CONTROLLER", "ARC_LISTENER", "ARC_CRDS", "ARC_CHART"});
  if (!box) return;
  add_node("a", 64);
  const auto arc = start_arc(*box, false);
  must(net::write_file(box->file("values.yaml"), formatted(R"(
githubConfigUrl: {}
githubConfigSecret: github
controllerServiceAccount: {{namespace: arc-systems, name: arc}}
template: {{spec: {{containers: [{{name: runner, image: 127.0.0.1/runner:1, resources: {{requests: {{cpu: 1}}}}}}]}}}})",
                                                           box->setting("githubUrl"))));
  const std::string install = formatted("helm -n default install linux '{}' -f {} --take-ownership",
                                        variable("ARC_CHART"), box->file("values.yaml"));
  follow(install);
  feed_until("ARC to poll", [&] { return figure("/scaleSets/linux/polls") > 0; });
  const std::int64_t id = figure("/scaleSets/linux/id");
  is_feeding = true;
  expect_pick_up_by("actions-ephemeral-runner", "under ARC");

  follow("berth import -n default linux | kubectl apply -f -");
  follow("berth take-over -n default linux");
  follow("helm -n default uninstall linux");
  expect_pick_up_by("berth.dev/role=runner", "to Berth");
  feed_until("ARC's last runner",
             [&] { return box->list(kube::pods, "actions-ephemeral-runner,!berth.dev/pool").empty(); });
  feed_until("its set to go",
             [&] { return box->list({"/apis/actions.github.com/v1alpha1", "autoscalingrunnersets"}).empty(); });

  EXPECT_THAT(to_text(box->list(kube::pods, "berth.dev/role=runner")),
              HasSubstr(R"("serviceAccountName":"linux-gha-rs-no-permission")"));

  follow(install);
  follow("kubectl -n default delete runnerpool linux");
  expect_pick_up_by("actions-ephemeral-runner,!berth.dev/pool", "back to ARC");
  is_feeding = false;
  feed_until("the last job", [&] { return box->jobs("succeeded") + box->jobs("failed") == queued; });
  expect_all_succeed(queued);
  EXPECT_EQ(figure("/scaleSets/linux/id"), id);
  EXPECT_THAT(box->list(kube::pods, "berth.dev/pool=linux"), testing::IsEmpty());
}

}  // namespace
}  // namespace berth::neighbours
