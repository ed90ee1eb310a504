// GitHub refuses, fails, garbles and forgets.
#include "net/files.hpp"
#include "tests/faults/storm.hpp"

namespace berth::e2e {
namespace {

/// Each call that a pool makes while it runs jobs, signs in and opens a session.
constexpr std::array calls{"{method: GET, path: /messages}",
                           "{method: DELETE, path: /messages}",
                           "{method: POST, path: /generatejitconfig}",
                           "{method: DELETE, path: /agents}",
                           "{method: POST, path: /registration-token}",
                           "{method: POST, path: /runner-registration}",
                           "{method: GET, path: /runnerscalesets/}",
                           "{method: PATCH, path: /sessions}",
                           "{method: POST, path: /sessions}"};

class GitHubFaults : public Storm {
 protected:
  /// Ends when each kind of call has had this reply once, and jobs run again.
  void answer_each_call_with(std::string_view reply) {
    if (HasFatalFailure()) return;
    SCOPED_TRACE(reply);
    const std::int64_t expected = figure("github.faultsInjected") + std::ssize(calls);
    for (const char* call : calls)
      control("/faults", to_text(merged(merged(yaml(call), yaml("times: 1")), yaml(reply))));
    control("/tokens/expire", "kind: admin");
    control("/scale-sets/drop-session", "name: linux");
    UNDER_LOAD(figure("github.faultsInjected") == expected);
    UNDER_LOAD(has_session("linux") && has_session("hooks"));
    expect_progress();
  }

  bool has_session(std::string_view pool) {
    const Json counts = report();
    return at(counts, "scaleSets")[pool]["sessionOpen"].boolean();
  }
};

TEST_F(GitHubFaults, EveryCallIsRefused) {
  start_storm({});
  for (const char* reply : {"{status: 401}", "{status: 403, body: {message: Resource not accessible by integration}}",
                            "{status: 403, headers: {retry-after: '1'}, body: {message: secondary rate limit}}",
                            "{status: 409, body: {message: Conflict}}", "{status: 429, headers: {retry-after: '2'}}"})
    answer_each_call_with(reply);
}

TEST_F(GitHubFaults, EveryCallFailsOrComesBackBroken) {
  // A session whose reply is lost locks its own pool out until it lapses.
  start_storm({.switches = {"session-lapse=8s"}});
  for (const char* reply : {"{status: 500}", "{status: 502, body: '<html>Bad Gateway</html>', afterHandling: true}",
                            "{status: 503, headers: {retry-after: '1'}}",
                            "{status: 200, body: '', afterHandling: true}", "{truncate: true}"})
    answer_each_call_with(reply);
}

TEST_F(GitHubFaults, AnOutageLastsWhileJobsAreAcquired) {
  start_storm({.switches = {"job-flow=acquire"}});
  for (const char* fault : {"{path: /acquirejobs, status: 500, times: 3}",
                            "{path: /acquirejobs, status: 502, afterHandling: true, times: 3}",
                            "{path: /acquirejobs, truncate: true, times: 3}", "{path: /, status: 503, times: 25}",
                            "{path: /, status: 429, headers: {retry-after: '1'}, times: 15}"}) {
    SCOPED_TRACE(fault);
    const Json rule = yaml(fault);
    const std::int64_t expected = figure("github.faultsInjected") + JsonView(rule)["times"].integer();
    control("/faults", fault);
    UNDER_LOAD(figure("github.faultsInjected") == expected);
    expect_progress();
  }
}

TEST_F(GitHubFaults, StatisticsContradictTheMessages) {
  start_storm({});
  control("/settings", "{zero-statistics-every: 3, inflated-statistics-every: 4, stale-statistics-every: 2}");
  UNDER_LOAD(figure("falseStatistics") >= 50);
  expect_progress();

  // In a quiet queue no later message puts them right.
  drain();
  for (const char* lie : {"{zero-statistics-every: 1}", "{zero-statistics-every: 0, inflated-statistics-every: 1}"}) {
    control("/settings", lie);
    const std::int64_t told = figure("falseStatistics");
    // One more than the idle runner takes by itself.
    queue("linux", 2, "100ms");
    queue("hooks", 1, "100ms");
    drain();
    EXPECT_GT(figure("falseStatistics"), told);
    EVENTUALLY(pods("hooks", "runner").size() == 2 && status("hooks", "jobs.assigned") == 2);
  }
}

TEST_F(GitHubFaults, TheScaleSetIsDeletedAndCredentialsAreRotated) {
  start_storm({});
  for (const char* pool : {"linux", "hooks", "linux"}) {
    const std::string id = formatted("scaleSets.{}.id", pool);
    const std::int64_t deleted = figure(id);
    control("/scale-sets/delete", formatted("name: {}", pool));
    UNDER_LOAD(figure(id) > deleted);
    expect_progress();
  }

  // First the token is revoked before its successor is in place, then an App takes over in good order.
  const Json rotated = control("/tokens/rotate");
  for (const char* kind : {"registration", "admin", "queue"}) control("/tokens/expire", formatted("kind: {}", kind));
  UNDER_LOAD(condition("linux", "Connected").starts_with("False CredentialsRejected"));
  put_credentials({{"github_token", at(rotated, "token").string()}});
  expect_progress();
  use_app();
  control("/tokens/expire", "kind: all");
  expect_progress();

  const std::string old_token = net::read_file(file("token")).value();
  issue_cluster_token("second");
  ASSERT_EQ(kubectl({"delete", "secret", "first", "--namespace=berth-system"}).exit_code, 0);
  UNDER_LOAD(api_status("/api", old_token) == 401);
  expect_progress();
  EXPECT_EQ(leases_lost(), 0);
}

}  // namespace
}  // namespace berth::e2e
