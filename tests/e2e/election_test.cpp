// Several replicas.
#include <csignal>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "net/files.hpp"
#include "tests/e2e/world.hpp"

namespace berth::e2e {
namespace {

class Election : public World {
 protected:
  void TearDown() override {
    for (std::size_t replica = 0; replica < pids_.size(); ++replica) {
      if (pids_[replica] != 0) {
        EXPECT_EQ(stop(replica, SIGTERM), 0);
      }
    }
    World::TearDown();
  }

  /// Replicas are numbered from 0, in the order of their starts.
  void start_replica(const std::string& lease_duration = "60s") {
    const std::size_t replica = pids_.size();
    const std::string script = formatted(
        "exec berth run --kubeconfig \"$0\" --components=pools --log-format=json --metrics-addr=0 --dashboard-addr=0 "
        "--history-addr=0 "
        "--health-probe-addr=127.0.0.1:0 --job-webhook-addr=127.0.0.1:0 --leader-elect --leader-elect-namespace={} "
        "--leader-elect-lease-duration={} 2>\"$1\"",
        lease_space, lease_duration);
    const std::string kubeconfig = file("berth.kubeconfig");
    const std::string log = file(formatted("replica-{}.log", replica));
    pids_.push_back(::fork());
    if (pids_.back() == 0) {
      ::prctl(PR_SET_PDEATHSIG, SIGKILL);
      ::execlp("sh", "sh", "-c", script.c_str(), kubeconfig.c_str(), log.c_str(), nullptr);
      ::_exit(127);
    }
    EVENTUALLY(log_of(replica).contains(R"("msg":"starting")"));
  }

  void send(std::size_t replica, int signal) { ::kill(pids_.at(replica), signal); }

  int stop(std::size_t replica, int signal) {
    int status = 0;
    send(replica, signal);
    ::waitpid(std::exchange(pids_.at(replica), 0), &status, 0);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
  }

  std::string log_of(std::size_t replica) {
    return net::read_file(file(formatted("replica-{}.log", replica))).value_or("");
  }
  bool leads(std::size_t replica) { return log_of(replica).contains(R"("msg":"leading")"); }

  std::string webhook_of(std::size_t replica) {
    for (const std::string& line : split(log_of(replica), '\n')) {
      const Json entry = parse_json(line).value_or(Json());
      if (at(entry, "purpose").view() == "job-webhook")
        return formatted("http://127.0.0.1:{}/webhooks/github", at(entry, "port").integer());
    }
    return {};
  }

  static constexpr std::string_view lease_space = "berth-system";

 private:
  std::vector<pid_t> pids_;
};

TEST_F(Election, ARollingUpgradeUnderLoadFailsNoJobAndWaitsForNoLease) {
  start_sandbox({"session-lapse=10m"});
  add_node("a", 8);
  // Were a Lease or a session left to lapse, the test would time out.
  start_replica("10m");
  EVENTUALLY(leads(0));
  apply_pool("linux", "reserve: {spare: 8}");
  queue_jobs("linux", 48, "700ms");
  for (std::size_t old = 0; old < 3; ++old) {
    start_replica("10m");
    EVENTUALLY(figure("jobs.succeeded") >= static_cast<int>(old) * 12 + 4);
    EXPECT_FALSE(leads(old + 1));
    const std::int64_t sessions = figure("scaleSets.linux.sessionsCreated");
    const Time stopped = net::now();
    EXPECT_EQ(stop(old, SIGTERM), 0);
    EVENTUALLY(figure("scaleSets.linux.sessionsCreated") > sessions);
    std::cout << "from SIGTERM to the next session: " << format_duration(net::now() - stopped) << "\n";
  }
  expect_all_succeed(48);
  expect_nothing_left("linux");

  const Words doctor{"berth", "doctor", "--kubeconfig", file("kubeconfig"), "--checks=leader"};
  const Words status{"berth", "status", "--kubeconfig", file("kubeconfig")};
  EXPECT_EQ(run(doctor).exit_code, 0);
  EXPECT_THAT(run(status).text, testing::Not(HasSubstr("unknown")));
  EXPECT_EQ(stop(3, SIGTERM), 0);
  EXPECT_THAT(run(status).text, testing::ContainsRegex("linux +unknown( +[?]){6} +its operator has stopped"));
  EXPECT_THAT(run(doctor).text, HasSubstr("nothing runs the pools"));
}

TEST_F(Election, APausedLeaderIsReplacedAndWritesNothingWhenItWakes) {
  start_sandbox();
  add_node("a", 8);
  start_replica("6s");
  apply_pool("linux", "reserve: {spare: 2, maxProbe: 0}");
  EVENTUALLY(offer("linux") == 2);
  start_replica();

  // Between two polls, or the stand-in would rightly complain of two at once.
  control("/faults", "{method: GET, path: /messages, status: 503}");
  EVENTUALLY(condition("linux", "Connected").starts_with("False"));
  send(0, SIGSTOP);
  control("/faults/clear");
  EVENTUALLY(leads(1));
  queue_jobs("linux", 3, "100ms");
  expect_all_succeed(3);
  expect_nothing_left("linux");
  // The old leader will wake to events that call for placeholders.
  patch(kube::runner_pools, "linux", "spec: {paused: true}");
  EVENTUALLY(list(kube::pods).empty());

  const std::size_t audited = net::read_file(file("audit.log")).value().size();
  EXPECT_EQ(stop(0, SIGCONT), 1);
  EXPECT_THAT(log_of(0), HasSubstr("lost the Lease"));
  EXPECT_THAT(list(kube::pods), testing::IsEmpty());
  EXPECT_THAT(net::read_file(file("audit.log")).value().substr(audited), testing::Not(HasSubstr(R"("verb":"create")")));
}

TEST_F(Election, ADeliveryToAStandbyIsNotLostWithOrWithoutALeader) {
  start_sandbox();
  put_secret("hook", {{"secret", "shared-with-github"}});
  apply_pool("linux", "{reserve: {spare: 0}, demand: {webhook: {secretName: hook}}}");
  start_replica("10m");
  EVENTUALLY(offer("linux") == 1);
  start_replica("10m");
  control("/settings", formatted("{{webhook-url: '{}', webhook-secret: shared-with-github}}", webhook_of(1)));
  queue_jobs("linux", 3);
  EVENTUALLY(status("linux", "wanted") == 3 && status("linux", "jobs.queued") == 2);

  stop(0, SIGKILL);
  queue_jobs("linux", 4);
  EVENTUALLY(figure("webhooks.accepted") == 7);
  EXPECT_FALSE(leads(1));
  const auto freed = kubectl({"patch", "lease", "berth", "-n", std::string(lease_space), "--type=merge", "-p",
                              R"({"spec": {"holderIdentity": null}})"});
  ASSERT_EQ(freed.exit_code, 0) << freed.text;
  EVENTUALLY(status("linux", "wanted") == 7);
  EXPECT_EQ(figure("webhooks.refused"), 0);
}

}  // namespace
}  // namespace berth::e2e
