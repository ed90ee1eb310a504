#include <gmock/gmock.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/crypto.hpp"
#include "sandbox/web/demand.hpp"
#include "sandbox/web/github.hpp"
#include "sandbox/web/keys.hpp"
#include "sandbox/web/proxy.hpp"

namespace berth::sandbox {
namespace {

using net::ServerRequest;
using testing::HasSubstr;

ServerRequest request(std::string method, std::string_view url, const std::string& authorization,
                      std::string body = {}) {
  const net::Url parts = net::parse_url(url).value();
  return {.method = std::move(method),
          .path = parts.path,
          .query = net::parse_query(parts.query),
          .headers = {{"authorization", authorization}, {"content-type", "application/json"}, {"user-agent", "{}"}},
          .body = std::move(body)};
}

/// A client that has signed in, made a scale set and opened a session.
struct Client {
  Client() {
    github.origin = "http://127.0.0.1:1";
    github.broker.configure({.poll_timeout = 0s}, net::now());
    registration = request("POST", github.origin + "/api/v3/orgs/acme/actions/runners/registration-token",
                           "Bearer " + github.credentials.personal_token());
    registration.headers["content-type"] = "application/vnd.github.v3+json";
    sign_in = request("POST", github.origin + "/api/v3/actions/runner-registration",
                      "RemoteAuth " + JsonView(reply(registration))["token"].string(),
                      R"({"url": "http://127.0.0.1:1/acme", "runner_event": "register"})");
    const Json admin = reply(sign_in);
    const auto service = [&](std::string_view path, std::string body) {
      return request("POST",
                     formatted("{}_apis/runtime/{}?api-version=6.0-preview", JsonView(admin)["url"].view(), path),
                     "Bearer " + JsonView(admin)["token"].string(), std::move(body));
    };
    create =
        service("runnerscalesets", R"({"name": "linux", "runnerGroupId": 1, "createdOn": "0001-01-01T00:00:00Z"})");
    jit = service("runnerscalesets/1/generatejitconfig", R"({"name": "a", "workFolder": ""})");
    send(create);
    const Json session = reply(service("runnerscalesets/1/sessions", R"({"ownerName": "test"})"));
    poll = request("GET", JsonView(session)["messageQueueUrl"].view(),
                   "Bearer " + JsonView(session)["messageQueueAccessToken"].string());
    poll.headers["accept"] = "application/json; api-version=6.0-preview";
    poll.headers["x-scalesetmaxcapacity"] = "1";
  }

  net::Response send(const ServerRequest& outgoing) { return net::run_until_done(github.handle(outgoing)); }
  const Json& reply(const ServerRequest& outgoing) { return last = parse_json(send(outgoing).body).value(); }

  GitHub github{""};
  Json last;
  ServerRequest registration;
  ServerRequest sign_in;
  ServerRequest create;
  ServerRequest jit;
  ServerRequest poll;
};

TEST(Endpoints, RefuseAndListMistakes) {
  const struct {
    const char* name;
    ServerRequest Client::* request;
    void (*spoil)(ServerRequest&, Client&);
    int status;
    bool listed = true;
  } cases[] = {
      {"a good poll", &Client::poll, [](auto&, auto&) {}, 202, false},
      {"a good JIT request", &Client::jit, [](auto&, auto&) {}, 200, false},
      {"a duplicate name", &Client::create, [](auto&, auto&) {}, 400, false},
      {"revoked token", &Client::registration, [](auto&, auto& c) { c.github.credentials.rotate_personal_token(); },
       401, false},
      {"expired token", &Client::poll, [](auto&, auto& c) { c.github.credentials.expire(TokenKind::queue); }, 401,
       false},
      {"wrong scheme", &Client::sign_in, [](auto& r, auto& c) { r.headers = c.registration.headers; }, 401},
      {"another scope", &Client::sign_in, [](auto& r, auto&) { r.body.replace(r.body.find("acme"), 4, "other"); }, 400},
      {"wrong content type", &Client::registration, [](auto& r, auto&) { r.headers["content-type"] = "text/plain"; },
       415},
      {"no api-version", &Client::jit, [](auto& r, auto&) { r.query.clear(); }, 400},
      {"queue token for the service", &Client::jit, [](auto& r, auto& c) { r.headers = c.poll.headers; }, 401},
      {"no name", &Client::jit, [](auto& r, auto&) { r.body = "{}"; }, 400},
      {"unknown field", &Client::create, [](auto& r, auto&) { r.body = R"({"nam": "x"})"; }, 400},
      {"no capacity", &Client::poll, [](auto& r, auto&) { r.headers.erase("x-scalesetmaxcapacity"); }, 400},
      {"queue's query dropped", &Client::poll, [](auto& r, auto&) { r.query.clear(); }, 400},
      {"cursor of 0", &Client::poll, [](auto& r, auto&) { r.query["lastMessageId"] = "0"; }, 400},
  };
  for (const auto& each : cases) {
    Client client;
    ServerRequest outgoing = client.*each.request;
    each.spoil(outgoing, client);
    EXPECT_EQ(client.send(outgoing).status, each.status) << each.name;
    EXPECT_EQ(client.github.broker.report().at("violations").as_array().size(), each.listed ? 1U : 0U) << each.name;
  }
}

TEST(Endpoints, SendItemsAsAStringAfterAByteOrderMark) {
  Client client;
  client.github.broker.configure({.key_case = "pascal"}, net::now());
  client.github.broker.queue_jobs({.labels = {"linux"}}, 2, net::now());
  EXPECT_THAT(client.send(client.poll).body, testing::StartsWith("\xEF\xBB\xBF{"));
  const Json items = parse_json(JsonView(client.reply(client.poll))["Body"].view()).value();
  ASSERT_EQ(items.as_array().size(), 1U);
  EXPECT_EQ(items.at(0).at("MessageType"), "JobAssigned");
  EXPECT_EQ(items.at(0).at("RunnerRequestId"), 0);
}

TEST(Endpoints, ApplyAFaultAsOftenAsAsked) {
  Client client;
  client.github.faults.push_back(
      {.path_part = "jit", .times = 1, .response = {{.status = 503}}, .after_handling = true});
  EXPECT_EQ(client.send(client.poll).status, 202);
  EXPECT_EQ(client.send(client.jit).status, 503);
  EXPECT_THAT(client.send(client.jit).body, HasSubstr("AgentExistsException"));
}

TEST(Credentials, CheckAnAppsJwt) {
  const Credentials credentials(make_rsa_key());
  const auto check = [&](const std::string& key, std::string_view claims) {
    const std::string message = to_base64_url(R"({"alg":"RS256"})") + "." + to_base64_url(claims);
    const std::string jwt = message + "." + to_base64_url(net::sign_rs256(key, message).value());
    return credentials.check_app_jwt(jwt, Time(1000s)).error_or("valid");
  };
  const std::pair<const char*, const char*> cases[] = {
      {R"({"iss": "4711", "iat": 940, "exp": 1480})", "valid"},
      {R"({"iss": "Iv1.sandbox", "iat": 940, "exp": 1480})", "valid"},
      {R"({"iss": "1", "iat": 940, "exp": 1480})", "issuer"},
      {R"({"iss": 4711, "iat": 1001, "exp": 1480})", "past"},
      {R"({"iss": 4711, "iat": 940, "exp": 1000})", "future"},
      {R"({"iss": 4711, "iat": 940, "exp": 1601})", "too far"},
  };
  for (const auto& [claims, verdict] : cases) EXPECT_THAT(check(credentials.app_key(), claims), HasSubstr(verdict));
  EXPECT_THAT(check(make_rsa_key(), cases[0].first), HasSubstr("signature"));
}

TEST(Proxy, DemandsCredentialsAndReachesOnlyItsSites) {
  Client client;
  const Settings settings{.proxy_credentials = "user:secret"};
  Proxy proxy{.settings = &settings,
              .sites = {{client.github.origin, std::bind_front(&GitHub::handle, &client.github)}}};
  ServerRequest outgoing = client.jit;
  outgoing.path = client.github.origin + outgoing.path;
  EXPECT_EQ(net::run_until_done(proxy.handle(outgoing)).status, 407);
  outgoing.headers["proxy-authorization"] = "Basic " + to_base64("user:secret");
  EXPECT_EQ(net::run_until_done(proxy.handle(outgoing)).status, 200);
  outgoing.path = "http://example.invalid/";
  EXPECT_EQ(net::run_until_done(proxy.handle(outgoing)).status, 403);
  EXPECT_EQ(proxy.carried, 1);
}

TEST(Feed, FiltersByItsParameters) {
  Broker broker;
  broker.queue_jobs({.labels = {"linux"}}, 2, Time(0min));
  broker.queue_jobs({.labels = {"linux"}}, 3, Time(19min));
  const std::pair<const char*, std::int64_t> cases[] = {
      {R"({"orgs": ["acme"], "repo": "", "runnerLabels": ["linux"]})", 5},
      {R"({"queuedThresholdMinutes": 15})", 2},
      {R"({"orgs": ["pytorch"]})", 0},
      {R"({"runnerLabels": ["windows"]})", 0},
  };
  for (const auto& [text, expected] : cases) {
    const Json parameters = parse_json(text).value();
    std::int64_t queued = 0;
    for (const JsonView row : feed_rows(broker, parameters, Time(20min))) queued += row["num_queued_jobs"].integer();
    EXPECT_EQ(queued, expected) << text;
  }
}

net::Task<net::Response> record_action(std::vector<std::string>* actions, ServerRequest delivery) {
  EXPECT_EQ(delivery.headers["x-hub-signature-256"], "sha256=" + to_hex(net::hmac_sha256("secret", delivery.body)));
  actions->emplace_back(parse_json(delivery.body)->at("action").as_string());
  co_return net::Response{};
}

net::Task<> until_delivered(const Webhooks* webhooks) {
  while (webhooks->report().at("pending") != 0) co_await net::sleep(1ms);
}

TEST(Webhooks, AreSignedAndDisturbedAsAsked) {
  const std::pair<Settings, const char*> cases[] = {
      {{}, "queued in_progress completed"},
      {{.webhook_duplicate_every = 2}, "queued in_progress in_progress completed"},
      {{.webhook_reorder_every = 1}, "in_progress queued completed"},
      {{.webhook_lose_every = 3}, "queued in_progress"},
  };
  for (auto [settings, expected] : cases) {
    std::vector<std::string> actions;
    const auto server = net::HttpServer::listen({}, std::bind_front(record_action, &actions)).value();
    settings.webhook_url = formatted("http://127.0.0.1:{}/", server->port());
    settings.webhook_secret = "secret";
    net::HttpClient client;
    Webhooks webhooks(&settings, &client);
    webhooks.announce({.id = 1});
    webhooks.announce({.id = 1, .state = JobState::running});
    webhooks.announce({.id = 1, .state = JobState::succeeded, .finished_at = Time()});
    net::run_until_done(until_delivered(&webhooks));
    EXPECT_EQ(join(actions, " "), expected);
  }
}

}  // namespace
}  // namespace berth::sandbox
