// `berth status`, `berth explain` and the dashboard, on a real scheduler.
#include <csignal>

#include "net/files.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

using testing::ContainsRegex;
using testing::Not;

class Insight : public World {
 protected:
  net::CommandOutput berth(Words words, std::string_view kubeconfig = "kubeconfig") {
    words.insert(words.begin(), "berth");
    words.insert(words.end(), {"--kubeconfig", file(kubeconfig)});
    return run(std::move(words));
  }
  std::string summary(const std::string& pool) {
    const Json answer = parse_json(berth({"explain", pool, "-o", "json"}).text).value_or(Json());
    return at(answer, "pools.0.summary").string();
  }
  Json dashboard() { return parse_json(request("dashboard", {.url = "/api/state"}).body).value_or(Json()); }
};

TEST_F(Insight, TheCommandAndTheDashboardSayWhatLimitsAPoolAndTheRemedyLiftsIt) {
  start_sandbox();
  start_berth();
  for (const char* node : {"a", "b", "c"}) add_node(node, 4);
  ASSERT_EQ(kubectl({"cordon", "c"}).exit_code, 0);
  apply_pool("linux", 4,
             "{reserve: {spare: 3}, sizing: {measured: {}}, "
             "placement: {burst: {nodeLabelKey: burst, maxRunners: 9}, scaleUpDelay: 1h}}");
  const std::string expected =
      "offering 2 of 3 wanted: 1 runner placeholder is Pending; 2 nodes lack cpu, 1 is cordoned; burst starts in 59m";
  EVENTUALLY(summary("linux").starts_with(expected));
  EVENTUALLY(to_text(dashboard()).contains(expected));
  EXPECT_THAT(berth({"explain", "default/linux"}).text, HasSubstr("kubectl uncordon c"));
  EXPECT_THAT(berth({"status"}).text, ContainsRegex("default +linux +waiting +[?] +0 +2 +2/3 "));
  const Json listed = yaml(berth({"status", "-o", "yaml"}).text);
  EXPECT_EQ(at(listed, "pools.0.offered").integer(), 2);
  EXPECT_EQ(listed.at_pointer("/pools/0/queued"), Json()) << "GitHub hides it";

  ASSERT_EQ(kubectl({"uncordon", "c"}).exit_code, 0);
  EVENTUALLY(summary("linux") == "offering 3 of 3 wanted: nothing is held back");
  queue_jobs("linux", 1);
  EVENTUALLY(to_text(dashboard()).contains("Started 1 runner on "));
  EXPECT_THAT(to_text(dashboard()), Not(HasSubstr(setting("githubToken"))));
  EXPECT_EQ(request("dashboard", {.url = "/api/state", .headers = {{"host", "evil.test"}}}).status, 403);

  apply(R"({apiVersion: berth.dev/v1alpha1, kind: WorkerPool, metadata: {name: work},
    spec: {replicas: 2, image: localhost/worker:1, template: {resources: {requests: {cpu: 5}}}}})");
  EVENTUALLY(summary("work") ==
             "0 of 2 workers ready: 2 workers are Pending; 3 nodes have too little cpu even when empty");
  EVENTUALLY(to_text(dashboard()).contains(summary("work")));
  EXPECT_THAT(berth({"status", "-n", "default"}).text, ContainsRegex("default +work +waiting +0/2 "));
}

TEST_F(Insight, MistakesAndMissingRightsAreNamed) {
  start_sandbox();
  EXPECT_EQ(berth({"status"}).text, "There are no pools.\n");
  apply_pool("linux");
  EXPECT_EQ(summary("linux"), "no status: no operator has reported on this pool");
  const auto typo = berth({"explain", "linus"});
  EXPECT_EQ(typo.exit_code, 2);
  EXPECT_THAT(typo.text, HasSubstr("did you mean linux?"));
  EXPECT_EQ(berth({"explain"}).exit_code, 2);
  EXPECT_EQ(berth({"explain", "other/linux"}).exit_code, 2);
  EXPECT_EQ(berth({"status", "-n", "../x"}).exit_code, 2);

  start_berth({"--dashboard-addr=0"});
  ASSERT_EQ(kubectl({"create", "role", "pools", "--verb=list", "--resource=runnerpools,workerpools"}).exit_code, 0);
  ASSERT_EQ(kubectl({"create", "rolebinding", "pools", "--role=pools", "--user=tenant"}).exit_code, 0);
  use_kubeconfig("{client-certificate: client.crt, client-key: client.key, as: tenant}");
  const auto everywhere = berth({"status", "--watch"}, "berth.kubeconfig");
  EXPECT_EQ(everywhere.exit_code, 1);
  EXPECT_THAT(everywhere.text, HasSubstr("try one namespace"));
  EVENTUALLY(berth({"explain", "default/linux"}, "berth.kubeconfig").text.contains("1 runner placeholder Pending"));
  EXPECT_THAT(berth({"explain", "default/linux"}, "berth.kubeconfig").text, HasSubstr("nodes are not counted"));
}

TEST_F(Insight, WithoutAnElectionAStatusLastsAsLongAsItsOperator) {
  start_sandbox();
  add_node("a", 4);
  apply_pool("linux");
  apply(R"({apiVersion: berth.dev/v1alpha1, kind: WorkerPool, metadata: {name: work},
    spec: {replicas: 1, image: localhost/worker:1, template: {resources: {requests: {cpu: 1}}}}})");
  const auto are_both = [&](std::string_view state) {
    const Json listed = parse_json(berth({"status", "-o", "json"}).text).value_or(Json());
    return at(listed, "pools.0.state").view() == state && at(listed, "pools.1.state").view() == state;
  };
  const auto valid_until = [&] {
    const Json pool = get(kube::worker_pools, "work");
    return parse_time(at(pool, "status.validUntil").view()).value_or(Time());
  };
  start_berth();
  EVENTUALLY(are_both("ok"));
  EXPECT_EQ(stop_berth(SIGTERM), 0);
  EXPECT_TRUE(are_both("unknown"));

  start_berth({"--stale-after=3s"});
  EVENTUALLY(are_both("ok"));
  const Time first = valid_until();
  EVENTUALLY(valid_until() >= first + 5s && are_both("ok"));
  stop_berth(SIGKILL);
  EVENTUALLY(are_both("unknown"));
  EXPECT_EQ(summary("work"), "no current status: its operator has stopped, so the last status is old");

  start_berth({"--leader-elect"});
  EVENTUALLY(are_both("ok") && valid_until() == Time());
}

TEST_F(Insight, AStandbysDashboardFillsInWhenItTakesOver) {
  start_sandbox();
  add_node("a", 4);
  apply_pool("linux");

  apply(R"({apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: berth, namespace: berth-system},
    spec: {holderIdentity: another, leaseDurationSeconds: 3600}})");
  start_berth({"--leader-elect"});
  EXPECT_EQ(dashboard().at("active"), false);
  ASSERT_EQ(kubectl({"patch", "lease", "berth", "-n", "berth-system", "--type=merge", "-p",
                     R"({"spec":{"holderIdentity":null}})"})
                .exit_code,
            0);
  EVENTUALLY(to_text(dashboard()).contains("offering 1 of 1 wanted"));
}

net::Task<> keep_output(net::Command command, std::optional<Result<net::CommandOutput>>* output) {
  *output = co_await net::run_command(std::move(command));
}

TEST_F(Insight, WatchPrintsEachChangeUntilItIsStopped) {
  start();
  add_node("a", 4);
  std::optional<Result<net::CommandOutput>> ended;
  net::Scope scope;
  scope.spawn(
      keep_output({.words = {"sh", "-c", R"(echo $$ >"$1"; exec berth status -w -o json --kubeconfig "$0" >"$2")",
                             file("kubeconfig"), file("watch.pid"), file("watch.out")},
                   .timeout = patience * 3},
                  &ended));
  const auto last_line = [&] { return split(trim(net::read_file(file("watch.out")).value_or("")), '\n').back(); };
  EVENTUALLY(last_line() == R"({"pools":[]})");
  apply_pool("linux", "reserve: {spare: 2}");
  EVENTUALLY(last_line().contains("offering 2 of 2 wanted"));
  remove(kube::runner_pools, "linux");
  EVENTUALLY(last_line() == R"({"pools":[]})");
  ::kill(std::stoi(net::read_file(file("watch.pid")).value()), SIGTERM);
  EVENTUALLY(ended.has_value());
  EXPECT_EQ(ended->value().exit_code, 0);
}

}  // namespace
}  // namespace berth::e2e
