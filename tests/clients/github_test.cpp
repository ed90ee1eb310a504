#include <gmock/gmock.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "github/service.hpp"
#include "sandbox/web/keys.hpp"
#include "tests/clients/support.hpp"

namespace berth::test {
namespace {

using github::Answer;
using net::run_until_done;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using Kind = github::Error::Kind;

net::Response exception(int status, std::string_view name) {
  return reply(status, formatted(R"({{"typeName": "GitHub.Actions.{}, WebApi", "message": "no"}})", name));
}

net::Response list(std::string_view items) {
  return reply(200, formatted(R"({{"count": {}, "value": [{}]}})", items.empty() ? 0 : 1, items));
}

template <class T>
std::optional<Kind> failure_of(const Answer<T>& answer) {
  return answer ? std::nullopt : std::optional(answer.error().kind);
}

/// A REST server that signs anybody in, and an Actions service that follows a script.
struct GitHub {
  explicit GitHub(Script script, github::Credentials credentials = {.token = "personal"})
      : actions(std::move(script)),
        rest([this](const net::ServerRequest& request) { return rest_script(request); }),
        account(std::make_shared<github::Account>(
            &http, github::Access{model::parse_github_scope(rest.url() + "/acme").value(), std::move(credentials)})),
        service(account) {}

  net::Response sign_in(const net::ServerRequest& request) {
    if (request.path.ends_with("/access_tokens")) return reply(201, R"({"token": "installation"})");
    if (request.path.ends_with("/registration-token")) return reply(201, R"({"token": "registration"})");
    const auto expiry = std::chrono::floor<std::chrono::seconds>(net::wall_time() + token_life).time_since_epoch();
    return reply(200, formatted("\xEF\xBB\xBF{{\"URL\": \"{}/tenant/\", \"Token\": \"admin{}.{}.x\"}}", actions.url(),
                                ++sign_ins, to_base64_url(formatted(R"({{"exp": {}}})", expiry.count()))));
  }

  [[nodiscard]] github::Session session() const {
    return {.id = "s", .queue_url = actions.url() + "/queue?session=s", .queue_token = "queue"};
  }

  /// What the service was asked, as "METHOD last-segment".
  [[nodiscard]] std::vector<std::string> calls() const {
    std::vector<std::string> lines;
    for (const auto& request : actions.requests())
      lines.push_back(request.method + " " + split(request.path, '/').back());
    return lines;
  }

  int sign_ins = 0;
  Duration token_life = 1h;
  Script rest_script = [this](const net::ServerRequest& request) { return sign_in(request); };
  Server actions;
  Server rest;
  net::HttpClient http;
  std::shared_ptr<github::Account> account;
  github::Service service;
};

net::Task<> discard(net::Task<Answer<>> task) {
  std::ignore = co_await task;
}

TEST(GitHubScopes, LeadToTheirOwnEndpoints) {
  const std::pair<std::string, std::string> rows[] = {
      {"https://github.com/acme", "https://api.github.com/orgs/acme"},
      {"https://WWW.github.com/acme/app/", "https://api.github.com/repos/acme/app"},
      {"https://acme.ghe.com/Enterprises/big", "https://api.acme.ghe.com/enterprises/big"},
      {"http://github.localhost/acme", "http://api.github.localhost/orgs/acme"},
      {"https://git.example:8443/acme", "https://git.example:8443/api/v3/orgs/acme"},
  };
  for (const auto& [url, base] : rows) {
    const auto scope = model::parse_github_scope(url).value();
    EXPECT_EQ(github::rest_base(scope, false) + github::scope_path(scope) + "/actions/runners/registration-token",
              base + "/actions/runners/registration-token");
  }
  EXPECT_EQ(github::rest_base(model::parse_github_scope("https://a.ghe.com/b").value(), true),
            "https://a.ghe.com/api/v3");
}

TEST(GitHubCredentials, NameTheKeyAtFaultButNoValue) {
  const std::pair<StringMap, std::string> rows[] = {
      {{{"github_token", "secret\n"}}, "accepted"},
      {{}, "it needs github_token"},
      {{{"github_token", "Bearer secret"}}, "github_token holds a space"},
      {{{"github_token", "secret"}, {"github_app_id", "1"}}, "keep one kind"},
      {{{"github_app_id", "1"}, {"github_app_installation_id", "secret"}}, "must be a number"},
      {{{"github_app_id", "1"}, {"github_app_installation_id", "2"}, {"github_app_private_key", "secret"}}, "RSA"},
  };
  for (const auto& [data, expected] : rows) {
    EXPECT_THAT(github::read_credentials(data).error_or("accepted"),
                AllOf(HasSubstr(expected), Not(HasSubstr("secret"))));
  }
}

TEST(GitHubSignIn, ChainsAnAppsTokensOnceForABurst) {
  const std::string key = sandbox::make_rsa_key();
  GitHub hub(in_order({reply(204)}), {.app_id = "Iv1.a", .installation_id = "7", .private_key = key});
  net::Scope burst;
  for (int set = 1; set <= 5; ++set) burst.spawn(discard(hub.service.delete_scale_set(set)));
  ASSERT_TRUE(eventually([&] { return burst.empty(); }));

  const auto tokens = hub.rest.headers("authorization");
  ASSERT_THAT(tokens, ElementsAre(testing::StartsWith("Bearer "), "Bearer installation", "RemoteAuth registration"));
  const auto jwt = split(split(tokens[0], ' ')[1], '.');
  EXPECT_TRUE(sandbox::verify_rs256(key, jwt[0] + "." + jwt[1], from_base64(jwt[2]).value()));
  const Json claims = parse_json(from_base64(jwt[1]).value()).value();
  EXPECT_EQ(JsonView(claims)["iss"].view(), "Iv1.a");
  EXPECT_EQ(JsonView(claims)["exp"].integer() - JsonView(claims)["iat"].integer(), 540);
  EXPECT_EQ(hub.rest.requests()[0].path, "/api/v3/app/installations/7/access_tokens");
  ASSERT_EQ(hub.actions.requests().size(), 5);
  EXPECT_THAT(hub.actions.requests()[0].path, testing::StartsWith("/tenant/_apis/runtime/runnerscalesets/"));
  EXPECT_EQ(hub.actions.requests()[0].query, (StringMap{{"api-version", "6.0-preview"}}));
}

TEST(GitHubSignIn, RenewsARefusedTokenButNotOverAndOver) {
  GitHub hub(in_order({reply(401), reply(204), reply(401)}));
  EXPECT_TRUE(run_until_done(hub.service.delete_scale_set(1)));
  EXPECT_THAT(hub.actions.headers("authorization"), ElementsAre(HasSubstr("admin1."), HasSubstr("admin2.")));
  for (int call = 0; call < 5; ++call) {
    EXPECT_EQ(failure_of(run_until_done(hub.service.delete_scale_set(1))), Kind::unauthorized);
  }
  EXPECT_EQ(hub.sign_ins, 3);
}

TEST(GitHubSignIn, RenewsBeforeExpiryAndKeepsTheOldTokenIfThatFails) {
  GitHub hub(in_order({reply(204)}));
  hub.token_life = 60s;
  ASSERT_TRUE(run_until_done(hub.service.delete_scale_set(1)));
  hub.rest_script = in_order({reply(422)});
  EXPECT_TRUE(eventually([&] {
    EXPECT_TRUE(run_until_done(hub.service.delete_scale_set(1)));
    return hub.rest.requests().size() == 3;
  }));
}

TEST(GitHubSignIn, NeverPassesForNewsOfTheCallersObject) {
  const net::Response token = reply(201, R"({"token": "t"})");
  const std::pair<std::vector<net::Response>, Kind> rows[] = {
      {{reply(404)}, Kind::unauthorized},
      {{exception(404, "AgentNotFoundException")}, Kind::other},
      {{token, reply(404)}, Kind::other},
      {{reply(201, "[]")}, Kind::unavailable},
      {{token, reply(200, R"({"url": "file:///x", "token": "t"})")}, Kind::unavailable},
  };
  for (const auto& [replies, kind] : rows) {
    GitHub hub(in_order({reply(204)}));
    hub.rest_script = in_order(replies);
    EXPECT_EQ(failure_of(run_until_done(hub.service.remove_runner(1, "r", 2))), kind);
    EXPECT_EQ(failure_of(run_until_done(hub.service.delete_scale_set(1))), kind);
    EXPECT_EQ(hub.rest.requests().size(), replies.size());
  }
}

TEST(GitHubTokens, FollowRedirectsOnlyWithinTheirOrigin) {
  GitHub hub(in_order({reply(204)}));
  hub.rest_script = [&](const net::ServerRequest& request) {
    if (!request.path.contains("/acme/")) return hub.sign_in(request);
    return reply(307, "", {{"location", hub.rest.url() + "/renamed/registration-token"}});
  };
  EXPECT_TRUE(run_until_done(hub.service.delete_scale_set(1)));

  for (const std::string& origin : {hub.actions.url(), hub.rest.url()}) {
    hub.rest_script = in_order({reply(307, "", {{"location", origin}})});
    EXPECT_EQ(failure_of(run_until_done(hub.account->send({.target = hub.rest.url(), .token = "t"}))), Kind::other);
  }
  EXPECT_EQ(hub.actions.requests().size(), 1);
}

TEST(GitHubTokens, NeverLeaveTls) {
  GitHub hub(in_order({reply(202)}));
  github::Service secure(std::make_shared<github::Account>(
      &hub.http, github::Access{model::parse_github_scope("https://127.0.0.1:1/acme").value()}));
  EXPECT_EQ(failure_of(run_until_done(secure.poll(1, hub.session(), 0, 1, 2min))), Kind::other);
  EXPECT_TRUE(hub.actions.requests().empty());
}

TEST(GitHubErrors, AreSortedByNameThenStatus) {
  const Time now = Time(1000s);
  const struct {
    net::Response response;
    Kind kind;
    Duration wait{};
  } rows[] = {
      {exception(400, "JobStillRunningException"), Kind::job_still_running},
      {exception(409, "JobStillRunningException"), Kind::job_still_running},
      {exception(409, "RunnerScaleSetSessionConflictException"), Kind::session_conflict},
      {exception(404, "RunnerAdminException"), Kind::session_lost},
      {reply(404, "AgentNotFoundException"), Kind::not_found},
      {reply(403), Kind::unauthorized},
      {reply(501), Kind::other},
      {reply(503, "", {{"retry-after", "5"}}), Kind::unavailable, 5s},
      {reply(429), Kind::rate_limited, 1min},
      {reply(403, "", {{"retry-after", "7"}}), Kind::rate_limited, 7s},
      {reply(403, R"({"message": "secondary Rate Limit"})"), Kind::rate_limited, 1min},
      {reply(403, "", {{"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", "1090"}}), Kind::rate_limited, 90s},
      {reply(403, "", {{"x-ratelimit-remaining", "0"}, {"x-ratelimit-reset", "9000000000000000000"}}),
       Kind::rate_limited, 1h},
  };
  for (const auto& row : rows) {
    const github::Error error = github::decode_error("testing", row.response, "", now);
    EXPECT_EQ(error.kind, row.kind) << error.message;
    EXPECT_EQ(error.retry_after, row.wait) << error.message;
  }
}

TEST(GitHubErrors, HoldNoSecret) {
  const std::string config = to_base64(R"({".credentials": "the runner's private key"})");
  const std::pair<std::string, std::string> rows[] = {
      {"\xEF\xBB\xBF{\"Message\": \"bad secre\\u0074\"}", ": bad [hidden]"},
      {std::string(297, ' ') + "Bearer secret\nis unknown", ": Bearer [hidden] is unknown"},
      {"cannot store " + config, ": cannot store [hidden]="},
      {R"({"token": "another)", ""},
  };
  for (const auto& [body, words] : rows) {
    EXPECT_EQ(github::decode_error("testing", reply(500, body, {{"activityid", "a1"}}), "secret", {}).message,
              formatted("testing: HTTP 500{} (activityid a1)", words));
  }
}

TEST(GitHubRetries, CoverPassingFailuresButNeverAPoll) {
  for (const net::Response& trouble : {reply(502), reply(200, "<html>"), reply(429, "", {{"retry-after", "1"}})}) {
    GitHub hub(in_order({trouble, reply(204), trouble}));
    EXPECT_TRUE(run_until_done(hub.service.delete_scale_set(1))) << trouble.status;
    EXPECT_FALSE(run_until_done(hub.service.poll(1, hub.session(), 0, 1, 2min)));
    EXPECT_THAT(hub.calls(), ElementsAre("DELETE 1", "DELETE 1", "GET queue"));
  }
}

TEST(GitHubRateLimits, HoldBackOnlyTheCallsThatTheyConcern) {
  GitHub hub(in_order({reply(429, "", {{"retry-after", "300"}}), reply(429, "", {{"retry-after", "20"}}), reply(202)}));
  for (const int set : {1, 2}) {
    const auto config = run_until_done(hub.service.register_runner(set, "r", ""));
    ASSERT_EQ(failure_of(config), Kind::rate_limited);
    EXPECT_GT(config.error().retry_after, 4min);
  }
  // A poll that waited would send a capacity that is out of date.
  EXPECT_EQ(failure_of(run_until_done(hub.service.poll(1, hub.session(), 0, 1, 2min))), Kind::rate_limited);
  EXPECT_EQ(failure_of(run_until_done(hub.service.poll(1, hub.session(), 0, 1, 2min))), Kind::rate_limited);
  EXPECT_TRUE(run_until_done(hub.service.poll(2, hub.session(), 0, 1, 2min)));
  EXPECT_THAT(hub.calls(), ElementsAre("POST generatejitconfig", "GET queue", "GET queue"));
}

TEST(GitHubAccount, ServesOtherScaleSetsWhileOneHangs) {
  GitHub hub([](const net::ServerRequest& request) { return request.path.ends_with("/1") ? silence() : reply(204); });
  net::Scope stuck;
  for (int call = 0; call < 100; ++call) stuck.spawn(discard(hub.service.delete_scale_set(1)));
  constexpr std::size_t share = github::Account::max_concurrent_calls_per_set;
  ASSERT_TRUE(eventually([&] { return hub.actions.requests().size() >= share; }));
  EXPECT_TRUE(run_until_done(hub.service.delete_scale_set(2)));
  EXPECT_EQ(hub.actions.requests().size(), share + 1);
}

TEST(ScaleSets, AreFoundOnlyByAWholeReplyWithTheirName) {
  const std::pair<net::Response, std::string> rows[] = {
      {list(R"({"id": 3, "name": "other"}, {"ID": 4, "Name": "Linux"})"), "4"},
      {list(R"({"id": 3, "name": "other"})"), "none"},
      {reply(200, R"({"count": 0, "value": null})"), "none"},
      {list(R"({"id": 3, "name": "linux"}, {"id": 4, "name": "linux"})"), "more than one"},
      {list(R"({"name": "linux"})"), "malformed"},
      {reply(200, R"({"count": 1})"), "malformed"},
      {reply(200, R"({"value": "x"})"), "malformed"},
      {reply(200), "malformed"},
  };
  for (const auto& [response, expected] : rows) {
    GitHub hub(in_order({response}));
    const auto set = run_until_done(hub.service.find_scale_set(1, "linux"));
    const auto group = run_until_done(hub.service.find_group("linux"));
    const std::string found = set && *set ? std::to_string((*set)->id) : "none";
    EXPECT_THAT(set ? found : set.error().message, HasSubstr(expected)) << response.body;
    EXPECT_EQ(group.value_or(0), expected == "4" ? 4 : 0) << response.body;
  }
}

TEST(Runners, CountAsGoneOnlyOnGitHubsWord) {
  const net::Response ours =
      list(R"({"id": 8, "name": "r", "runnerScaleSetId": 2}, {"id": 9, "name": "r", "runnerScaleSetId": 1})");
  const struct {
    std::vector<net::Response> replies;
    std::expected<bool, Kind> outcome;
  } rows[] = {
      {{ours, reply(204)}, true},
      {{ours, exception(404, "AgentNotFoundException")}, false},
      {{ours, reply(404)}, std::unexpected(Kind::not_found)},
      {{ours, exception(400, "JobStillRunningException")}, std::unexpected(Kind::job_still_running)},
      {{list(R"({"id": 8, "name": "r", "runnerScaleSetId": 2})")}, false},
      {{list(R"({"id": 8, "name": "other", "runnerScaleSetId": 1})")}, false},
      {{reply(200, R"({"count": 1})")}, std::unexpected(Kind::unavailable)},
  };
  for (const auto& row : rows) {
    GitHub hub(in_order(row.replies));
    const auto removed = run_until_done(hub.service.remove_runner(1, "r", 0));
    EXPECT_EQ(removed.transform_error([](const github::Error& error) { return error.kind; }), row.outcome);
    EXPECT_EQ(hub.calls().back(), row.replies.size() == 2 ? "DELETE 9" : "GET agents");
  }
}

TEST(Runners, ReplaceTheirOwnEarlierRegistration) {
  GitHub hub(in_order({exception(409, "AgentExistsException"), list(R"({"id": 9, "name": "r", "runnerScaleSetId": 1})"),
                       reply(204), reply(200, R"({"runner": {"id": 10}, "encodedJITConfig": "jit"})")}));
  const github::JitConfig config = run_until_done(hub.service.register_runner(1, "r", "")).value();
  EXPECT_EQ(config.runner_id, 10);
  EXPECT_EQ(config.encoded, "jit");
  EXPECT_THAT(hub.calls(), ElementsAre("POST generatejitconfig", "GET agents", "DELETE 9", "POST generatejitconfig"));
}

TEST(Messages, ArePolledAcknowledgedAndAcquiredWithTheQueueToken) {
  const std::string items = to_text(JsonArray{
      JsonObject{{"messageType", "JobPaused"}}, 7,
      JsonObject{{"MessageType", "JobAssigned"}, {"jobId", "j"}, {"jobDisplayName", "a\n" + std::string(9000, 'b')}}});
  const Json envelope{{"messageId", 6},
                      {"messageType", "RunnerScaleSetJobMessages"},
                      {"statistics", JsonObject{{"totalAssignedJobs", INT64_MAX}, {"totalBusyRunners", -1}}},
                      {"body", items}};
  GitHub hub(in_order({reply(200, to_text(envelope)), reply(204), list("11"), reply(404)}));

  const github::Message message = run_until_done(hub.service.poll(1, hub.session(), 5, 3, 2min)).value().value();
  EXPECT_EQ(message.news.statistics.value().assigned_jobs, 1'000'000);
  EXPECT_EQ(message.news.statistics.value().busy_runners, 0);
  ASSERT_EQ(message.news.events.size(), 1);
  EXPECT_EQ(message.news.events[0].job_id, "j");
  EXPECT_EQ(message.news.events[0].display_name, "a " + std::string(254, 'b') + "…");
  EXPECT_TRUE(run_until_done(hub.service.acknowledge(1, hub.session(), message.id)));
  EXPECT_EQ(run_until_done(hub.service.acquire(1, hub.session(), {11, 12})).value(), 1);
  EXPECT_EQ(run_until_done(hub.service.acquire(1, hub.session(), {13})).value(), 0);

  EXPECT_THAT(hub.calls(), ElementsAre("GET queue", "DELETE 6", "POST acquirejobs", "POST acquirejobs"));
  EXPECT_THAT(hub.actions.headers("authorization"), testing::Each("Bearer queue"));
  EXPECT_EQ(hub.actions.headers("x-scalesetmaxcapacity")[0], "3");
  EXPECT_EQ(hub.actions.requests()[0].query, (StringMap{{"session", "s"}, {"lastMessageId", "5"}}));
  EXPECT_EQ(hub.actions.requests()[2].body, "[11,12]");
}

TEST(GitHubReplies, OfTheWrongShapeAreErrors) {
  for (const char* body :
       {"", "null", "[]", "1e999", R"({"id": "1", "messageId": 1.5, "encodedJITConfig": {}})",
        R"({"sessionId": "s", "messageQueueUrl": "q", "messageQueueAccessToken": "t", "statistics": {}})"}) {
    SCOPED_TRACE(body);
    GitHub hub(in_order({reply(200, body)}));
    EXPECT_EQ(failure_of(run_until_done(hub.service.get_scale_set(1))), Kind::unavailable);
    EXPECT_EQ(failure_of(run_until_done(hub.service.save_scale_set({.name = "linux"}))), Kind::unavailable);
    EXPECT_EQ(failure_of(run_until_done(hub.service.open_session(1, "me"))), Kind::unavailable);
    const bool says_nothing = std::string_view(body).empty() || std::string_view(body) == "null";
    const auto polled = run_until_done(hub.service.poll(1, hub.session(), 0, 1, 2min));
    EXPECT_TRUE(says_nothing ? polled && !*polled : failure_of(polled) == Kind::unavailable)
        << "only a poll may end with nothing";
    EXPECT_EQ(failure_of(run_until_done(hub.service.acquire(1, hub.session(), {1}))), Kind::unavailable);
    EXPECT_EQ(failure_of(run_until_done(hub.service.register_runner(1, "r", ""))), Kind::unavailable);
  }
}

TEST(Sessions, WithABadAddressOrIdReachNothing) {
  GitHub hub(in_order({reply(204)}));
  EXPECT_FALSE(run_until_done(hub.service.poll(1, {}, 0, 1, 2min)));
  EXPECT_FALSE(run_until_done(hub.service.acknowledge(1, {}, 1)));
  EXPECT_FALSE(run_until_done(hub.service.close_session(1, "..")));
  EXPECT_TRUE(hub.actions.requests().empty());
}

}  // namespace
}  // namespace berth::test
