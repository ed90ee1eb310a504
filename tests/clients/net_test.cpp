#include <gmock/gmock.h>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/client.hpp"
#include "net/process.hpp"
#include "net/redact.hpp"
#include "net/retry.hpp"
#include "sandbox/web/keys.hpp"
#include "tests/clients/support.hpp"

namespace berth::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::Not;
using TransportKind = net::TransportError::Kind;

net::Reply fetch(net::Request request, const net::Transport& transport = {}) {
  net::HttpClient client;
  request.transport = std::make_shared<const net::Transport>(transport);
  return net::run_until_done(client.send(std::move(request)));
}

std::optional<TransportKind> transport_failure_of(const net::Reply& answer) {
  return answer ? std::nullopt : std::optional(answer.error().kind);
}

TEST(HttpClient, AsksAboutTheAddressThatANameResolvesToBeforeItConnects) {
  const test::Server server(test::in_order({test::reply(200)}));
  const std::string url = "http://localhost" + server.url().substr(server.url().rfind(':'));
  const auto fetch = [&](bool (*is_forbidden)(std::string_view)) {
    net::HttpClient client;
    return net::run_until_done(client.send({.url = url, .is_forbidden = is_forbidden})).has_value();
  };
  EXPECT_FALSE(fetch([](std::string_view address) { return address == "127.0.0.1" || address == "::1"; }));
  EXPECT_TRUE(server.requests().empty());
  EXPECT_TRUE(fetch([](std::string_view) { return false; }));
}

net::Task<> send_to(net::HttpClient* client, std::string url, std::optional<net::Reply>* answer) {
  *answer = co_await client->send({.url = std::move(url)});
}

TEST(HttpClient, HoldsBackARequestThatWasQueuedBeforeTheFenceClosed) {
  for (const std::size_t earlier_requests : {0U, 1U}) {
    const Server server(in_order({reply(200)}));
    net::HttpClient client;
    bool is_open = true;
    client.fence([&] { return is_open; });
    // It leaves a connection to use again.
    if (earlier_requests > 0) {
      ASSERT_TRUE(net::run_until_done(client.send({.url = server.url()})));
    }

    std::optional<net::Reply> answer;
    net::Scope scope;
    scope.spawn(send_to(&client, server.url(), &answer));
    is_open = false;
    ASSERT_TRUE(eventually([&] { return answer.has_value(); }));
    const net::Reply refusal = answer.value_or(net::Response());
    ASSERT_FALSE(refusal);
    EXPECT_THAT(refusal.error().message, HasSubstr("may no longer send"));
    EXPECT_EQ(server.requests().size(), earlier_requests);
  }
}

TEST(HttpClient, TurnsBrokenRepliesIntoErrors) {
  const struct {
    std::string name;
    RawServer::Bytes bytes;
    TransportKind kind;
  } rows[] = {
      {"nothing", {""}, TransportKind::network},
      {"not HTTP", {"SSH-2.0-OpenSSH\r\n"}, TransportKind::network},
      {"cut short", {"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\nabc"}, TransportKind::network},
      {"bad chunk", {"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\nzz\r\n"}, TransportKind::network},
      {"too large", {"HTTP/1.1 200 OK\r\n\r\n" + std::string(101, 'x')}, TransportKind::too_large},
      {"stalls", {"HTTP/1.1 200 OK\r\ncontent-length: 9\r\n\r\n", false}, TransportKind::timeout},
  };
  for (const auto& row : rows) {
    const RawServer server([&](const std::string&) { return row.bytes; });
    const Duration timeout = row.kind == TransportKind::timeout ? 50ms : 30s;
    EXPECT_EQ(transport_failure_of(fetch({.url = server.url(), .timeout = timeout, .max_body = 100})), row.kind)
        << row.name;
  }
}

TEST(HttpClient, DropsTheHeadersOfAnInterimReply) {
  const RawServer server([](const std::string&) {
    return RawServer::Bytes{"HTTP/1.1 103 Hints\r\nRetry-After: 9\r\n\r\nHTTP/1.1 200 a: b\r\nETag: x\r\n\r\nbody"};
  });
  const net::Response response = fetch({.url = server.url()}).value();
  EXPECT_EQ(response.headers, (net::Headers{{"etag", "x"}}));
  EXPECT_EQ(response.body, "body");
}

TEST(HttpClient, ExpectsNoBodyAfterHead) {
  const Server server(in_order({reply(200, "body")}));
  EXPECT_EQ(fetch({.method = "HEAD", .url = server.url()}).value().headers.at("content-length"), "4");
}

TEST(HttpClient, SendsNothingThatWouldMeanSomethingElse) {
  const Server server(in_order({reply(200)}));
  const net::Request requests[] = {
      {.url = server.url(), .headers = {{"authorization", "secret\r\nx: y"}}},
      {.url = server.url(), .repeated_headers = {{"a\r\nb", "c"}}},
      {.method = "DELETE", .url = server.url() + "/namespaces/ci/pods/.."},
      {.url = "file:///nowhere?secret"},
  };
  for (const net::Request& request : requests) {
    const net::Reply answer = fetch(request);
    ASSERT_EQ(transport_failure_of(answer), TransportKind::invalid) << request.url;
    EXPECT_THAT(answer.error().message, Not(HasSubstr("secret")));
  }
  EXPECT_TRUE(server.requests().empty());
}

TEST(HttpClient, VerifiesCertificates) {
  const auto authority = sandbox::make_authority("right");
  const auto identity = sandbox::make_identity(authority, "server", "test");
  const Server server(in_order({reply(200)}), {.certificate = identity.certificate, .key = identity.key});
  const std::string& ca = authority.certificate;
  const struct {
    std::string name;
    net::Transport transport;
    std::optional<TransportKind> failure;
  } rows[] = {
      {"system roots", {}, TransportKind::certificate},
      {"another authority", {.ca = sandbox::make_authority("wrong").certificate}, TransportKind::certificate},
      {"not PEM", {.ca = "text"}, TransportKind::certificate},
      {"a name it lacks", {.ca = ca, .server_name = "other.localhost"}, TransportKind::certificate},
      {"its authority", {.ca = ca}},
      {"beside system roots", {.ca = ca, .keep_system_roots = true}},
      {"unverified", {.skip_verification = true}},
      {"a name it has", {.ca = ca, .server_name = "localhost"}},
  };
  for (const auto& row : rows)
    EXPECT_EQ(transport_failure_of(fetch({.url = server.url()}, row.transport)), row.failure) << row.name;
  EXPECT_THAT(server.headers("host"), testing::Each(server.url().substr(std::string_view("https://").size())));
}

TEST(HttpClient, UsesAProxyOnlyWhereItApplies) {
  const Server origin(in_order({reply(200, "direct")}));
  const Server proxy(in_order({reply(200, "proxied")}));
  const Variable ambient("http_proxy", proxy.url());
  const Variable exceptions("no_proxy", "example.invalid");
  const std::string with_login = "http://me:p%40ss@" + proxy.url().substr(std::string_view("http://").size());

  EXPECT_EQ(fetch({.url = origin.url()}).value().body, "direct");
  EXPECT_EQ(fetch({.url = origin.url()}, {.proxy = with_login, .no_proxy = "127.0.0.1"}).value().body, "direct");
  EXPECT_EQ(fetch({.url = origin.url()}, {.proxy = with_login}).value().body, "proxied");
  EXPECT_THAT(proxy.headers("proxy-authorization"), ElementsAre("Basic " + to_base64("me:p@ss")));
}

TEST(HttpClient, NeverQuotesAProxysPassword) {
  const Server origin(in_order({reply(200)}));
  for (const char* proxy : {"ftp://me:hunter2@127.0.0.1:0", "http://me:hunter2@127.0.0.1:port", "me:hunter2@["}) {
    const net::Reply answer = fetch({.url = origin.url()}, {.proxy = proxy});
    ASSERT_FALSE(answer) << proxy;
    EXPECT_THAT(answer.error().message, Not(HasSubstr("hunter2")));
  }
}

TEST(RetryAfter, IsBounded) {
  const Time now = parse_time("2026-01-01T00:00:00Z").value();
  const std::pair<std::string, std::optional<Duration>> rows[] = {
      {"7", 7s},    {"-1", 0s}, {"9223372036854775807", 1h}, {"Thu, 01 Jan 2026 00:01:00 GMT", 1min},
      {"soon", {}}, {"", {}}};
  for (const auto& [value, wait] : rows) EXPECT_EQ(net::retry_after({{"retry-after", value}}, now), wait) << value;
}

TEST(RetryAfter, CountsADateFromTheServersOwnClock) {
  const net::Headers headers{{"date", "Sun, 06 Nov 1994 08:49:30 GMT"},
                             {"retry-after", "Sun, 06 Nov 1994 08:49:37 GMT"}};
  EXPECT_EQ(net::retry_after(headers, net::wall_time()), 7s);
}

TEST(Backoff, DoublesUpToItsLimitWithJitter) {
  net::Backoff backoff(1s, 4s);
  for (const Duration most : {1s, 2s, 4s, 4s}) {
    EXPECT_THAT(backoff.next(), testing::AllOf(testing::Ge(most / 2), testing::Le(most)));
  }
  backoff.reset();
  EXPECT_LE(backoff.next(), 1s);
}

TEST(Timer, DoesNotFireEarlyWhenSetForEver) {
  std::vector<std::string> fired;
  net::Timer distant;
  net::Timer near;
  distant.after(std::chrono::years(400), [&] { fired.emplace_back("distant"); });
  near.after(1ms, [&] { fired.emplace_back("near"); });
  ASSERT_TRUE(eventually([&] { return !fired.empty(); }));
  EXPECT_THAT(fired, ElementsAre("near"));
}

TEST(Redaction, MasksSecretsAndKeepsWords) {
  EXPECT_EQ(net::without_secret("bad hid, hid", "hid"), "bad [hidden], [hidden]");
  EXPECT_EQ(net::without_secret("text", ""), "text");
  EXPECT_EQ(net::without_tokens("RunnerScaleSetSessionConflictException for linux-x7k2p: ghs_" + std::string(36, '7')),
            "RunnerScaleSetSessionConflictException for linux-x7k2p: [hidden]");
}

TEST(Command, ReportsEachWayToEnd) {
  const std::pair<net::Command, std::string> rows[] = {
      {{.words = {"sh", "-c", "printf $WORD; exit 3"}, .environment = {{"WORD", "hello"}}}, "3 hello"},
      {{.words = {"sh", "-c", "cat >/dev/stdout; echo b >/dev/stdout"}, .input = "a"}, "0 ab\n"},
      {{.words = {"sleep", "100"}, .timeout = 20ms}, "sleep did not end within 20ms"},
      {{.words = {"yes"}}, "yes printed more than 16777216 bytes"},
      {{.words = {"berth-no-such-program"}}, "berth-no-such-program is not on PATH"},
      {{.words = {"./README.absent"}}, "cannot run ./README.absent: No such file or directory"},
      {{}, "the command is empty"},
  };
  for (const auto& [command, expected] : rows) {
    const auto output = net::run_until_done(net::run_command(command));
    EXPECT_EQ(output ? formatted("{} {}", output->exit_code, output->text) : output.error(), expected);
  }
}

}  // namespace
}  // namespace berth::test
