// What keeps one bad task, caller or input from harming the rest.
#include <gmock/gmock.h>
#include <netinet/in.h>
#include <unistd.h>

#include "base/text.hpp"
#include "net/client.hpp"
#include "net/hosts.hpp"
#include "tests/clients/support.hpp"

namespace berth::test {
namespace {

net::Task<> trip(int* trips, int times) {
  co_await net::sleep(0s);
  if (++*trips <= times) throw std::runtime_error("tripped");
}

net::Task<> pause(Duration delay) {
  co_await net::sleep(delay);
}

TEST(Exceptions, EndOnlyTheirOwnTaskAndAreToldToItsScope) {
  std::string told;
  int trips = 0;
  net::Scope scope([&](const std::string& what) { told = what; });
  scope.spawn(pause(1h));
  scope.spawn(trip(&trips, 1));
  net::Timer timer;
  timer.after(0s, [] { throw std::runtime_error("in a timer"); });
  while (told.empty()) net::run_until_done(pause(1ms));
  EXPECT_EQ(told, "tripped");
  EXPECT_EQ(scope.size(), 1U);
}

TEST(Exceptions, ReachWhoeverWaitsAndASharedLoopStartsAgain) {
  int trips = 0;
  EXPECT_THROW(net::run_until_done(net::within(1h, trip(&trips, 1))), std::runtime_error);
  std::vector<net::Task<>> tasks;
  tasks.push_back(pause(1h));
  tasks.push_back(trip(&trips, 2));
  EXPECT_THROW(net::run_until_done(net::all(std::move(tasks))), std::runtime_error);
  net::run_until_done(net::keep_running([&] { return trip(&trips, 4); }));
  EXPECT_EQ(trips, 5);
}

TEST(Exceptions, InAHandlerGive500) {
  const Server server([](const net::ServerRequest&) -> net::Response { throw std::runtime_error("tripped"); });
  net::HttpClient http;
  EXPECT_EQ(net::run_until_done(http.send({.url = server.url()})).value().status, 500);
}

TEST(Strangers, AreTurnedAwayBeforeTheirBodyIsRead) {
  const Server server(in_order({reply(200)}),
                      {.max_body = 10, .admits = [](std::string_view path) { return path == "/key"; }});
  net::HttpClient http;
  const auto status_of = [&](const std::string& path, std::size_t bytes) {
    return net::run_until_done(
               http.send({.method = "POST", .url = server.url() + path, .body = std::string(bytes, 'x')}))
        .value()
        .status;
  };
  EXPECT_EQ(status_of("/key?timeout=1s", 1), 200);
  EXPECT_EQ(status_of("/", 1), 404);
  EXPECT_EQ(status_of("/key", 11), 413);
  EXPECT_EQ(server.requests().size(), 1U);
}

TEST(Strangers, CannotKeepTheServerFull) {
  const Server server(in_order({reply(200)}), {.max_connections = 2, .admits = [](std::string_view) { return true; }});
  const sockaddr_in address{.sin_family = AF_INET,
                            .sin_port = htons(static_cast<std::uint16_t>(std::stoi(split(server.url(), ':').back()))),
                            .sin_addr = {htonl(INADDR_LOOPBACK)}};
  const std::array silent{::socket(AF_INET, SOCK_STREAM, 0), ::socket(AF_INET, SOCK_STREAM, 0)};
  for (const int socket : silent)
    ASSERT_EQ(::connect(socket, reinterpret_cast<const sockaddr*>(&address), sizeof address), 0);
  net::HttpClient http;
  EXPECT_TRUE(net::run_until_done(http.send({.url = server.url()})));
  for (const int socket : silent) ::close(socket);
}

TEST(NoProxy, FollowsGosRules) {
  const std::vector<std::tuple<std::string_view, std::string_view, bool>> cases{
      {"*.example.test", "https://git.example.test", true},
      {"*.example.test", "https://example.test", false},
      {".example.test", "https://example.test", false},
      {"example.test", "https://example.test", true},
      {"Example.test", "https://a.b.EXAMPLE.test", true},
      {"example.test", "https://notexample.test", false},
      {"git.test:8443", "https://git.test:8443", true},
      {"git.test:8443", "https://git.test", false},
      {"git.test:443", "https://git.test", true},
      {"a.test, * ,b.test", "http://10.1.2.3", true},
      {"10.0.0.0/8", "http://10.1.2.3:80", true},
      {"10.0.0.0/8", "http://11.1.2.3", false},
      {"10.1.2.3:81", "http://10.1.2.3", false},
      {"2.3", "http://10.1.2.3", false},
      {"fd00::/8", "http://[fd00::1]", true},
      {"[fd00::1]:80", "http://[fd00:0::1]", true},
      {"fd00::1", "http://[fd00::1]:81", true},
      {",:80,", "http://git.test", false}};
  for (const auto& [list, url, bypasses] : cases)
    EXPECT_EQ(net::bypasses_proxy(list, net::parse_url(url).value()), bypasses) << list << " for " << url;
}

TEST(NoProxy, DecidesWhereARequestGoes) {
  const Server proxy(in_order({reply(200, "proxy")}));
  const Server site(in_order({reply(200, "site")}));
  net::HttpClient http;
  const auto answerer = [&](std::string list) {
    const auto transport =
        std::make_shared<net::Transport>(net::Transport{.proxy = proxy.url(), .no_proxy = std::move(list)});
    return net::run_until_done(http.send({.url = site.url(), .transport = transport})).value().body;
  };
  EXPECT_EQ(answerer(net::parse_url(site.url()).value().authority), "site");
  EXPECT_EQ(answerer("a.test,*"), "site");
  EXPECT_EQ(answerer("127.0.0.1:1"), "proxy");
}

TEST(Names, ALookUpThatIsGivenUpHarmsNothing) {
  net::Scope scope;
  scope.spawn([]() -> net::Task<> { co_await net::addresses_of("localhost", 1h); }());
  scope.cancel();
  EXPECT_THAT(net::run_until_done(net::addresses_of("localhost", 1min)), testing::Contains("127.0.0.1"));
}

TEST(JsonMemory, ATextOfTinyValuesIsRefusedAndAnOrdinaryOneIsRead) {
  const auto list_of = [](std::string_view item) {
    std::string text = "[";
    while (text.size() < (std::size_t{8} << 20U)) text.append(item) += ',';
    return text + "0]";
  };
  EXPECT_THAT(parse_json(list_of("0")).error_or(""), testing::HasSubstr("too many values"));
  auto read = parse_json(list_of(R"({"name":"node-1","labels":{"kubernetes.io/os":"linux"}})"));
  ASSERT_TRUE(read);
  // What was read is no longer limited.
  read->as_array().reserve(5'000'000);
}

TEST(NoProxy, TheRunnerGetsDomainsInTheFormThatItKnows) {
  EXPECT_EQ(net::without_wildcards("*.corp.test, host:8443,*"), ".corp.test,host:8443,*");
}

}  // namespace
}  // namespace berth::test
