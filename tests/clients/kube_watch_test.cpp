#include <gmock/gmock.h>

#include "base/text.hpp"
#include "kube/lines.hpp"
#include "kube/watch.hpp"
#include "tests/clients/support.hpp"

namespace berth::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

std::string object(std::string_view name, int version, std::string_view spec = "{}") {
  return formatted(R"({{"metadata":{{"name":"{}","resourceVersion":"{}"}},"spec":{}}})", name, version, spec);
}

net::Response page(int version, const std::vector<std::string>& objects, std::string_view next = "") {
  return reply(200, formatted(R"({{"metadata":{{"resourceVersion":"{}","continue":"{}"}},"items":[{}]}})", version,
                              next, join(objects, ",")));
}

std::string event(std::string_view type, std::string_view content) {
  return formatted("{{\"type\":\"{}\",\"object\":{}}}\n", type, content);
}

/// A watch that writes down what it is told.
struct Observer {
  explicit Observer(const std::string& url, Duration stale_after = 30s)
      : client({.server = url}),
        watch(&client, {.resource = kube::nodes,
                        .label_selector = "a in (b)",
                        .stale_after = stale_after,
                        .page_size = 2,
                        .on_object =
                            [this](JsonView seen, bool listed) {
                              const auto& storage = seen.json().storage();
                              EXPECT_TRUE(storage.is_shared() || storage.get() == Json().storage().get())
                                  << "a copy would outlive its storage";
                              note(listed ? "listed" : "changed", kube::key_of(seen));
                            },
                        .on_removal = [this](const model::Key& key) { note("removed", key); },
                        .on_list = [this](Time began) { lists.push_back(began); },
                        .on_health = [this] { said_fresh = watch.fresh(); }}) {}

  void note(std::string_view what, const model::Key& key) { news.push_back(formatted("{} {}", what, key.text())); }

  std::vector<std::string> news;
  std::vector<Time> lists;
  bool said_fresh = false;
  kube::Client client;
  kube::Watch watch;
};

/// Waits for that many requests, and tells where each started from.
std::vector<std::string> first_requests(const Server& server, std::size_t count) {
  EXPECT_TRUE(eventually([&] { return server.requests().size() >= count; }));
  std::vector<std::string> steps;
  for (const net::ServerRequest& request : server.requests()) {
    const bool watching = request.query.contains("watch");
    const std::string_view from = net::value_of(request.query, watching ? "resourceVersion" : "continue");
    steps.emplace_back(trim(formatted("{} {}", watching ? "watch" : "list", from)));
  }
  steps.resize(count);
  return steps;
}

TEST(Watch, ListsInPagesThenResumesFromEventsAndBookmarks) {
  const Server server(in_order({
      page(5, {object("a", 1), object("b", 2)}, "x+/="),
      page(5, {object("c", 3)}),
      reply(200, event("ADDED", object("d", 6)) + "\n" + event("DELETED", object("a", 7)) + R"({"type":"ADD)"),
      reply(200, event("BOOKMARK", R"({"metadata":{"resourceVersion":"9"}})")),
      silence(),
  }));
  const Observer observer(server.url());
  EXPECT_THAT(first_requests(server, 5), ElementsAre("list", "list x+/=", "watch 5", "watch 7", "watch 9"));
  EXPECT_THAT(observer.news, ElementsAre("listed a", "listed b", "listed c", "changed d", "changed a", "removed a"));
  EXPECT_TRUE(observer.watch.consistent() && observer.said_fresh);
  EXPECT_EQ(server.requests()[0].query.at("limit"), "2");
  EXPECT_EQ(server.requests()[2].query.at("allowWatchBookmarks"), "true");
  for (const auto& request : server.requests()) EXPECT_EQ(request.query.at("labelSelector"), "a in (b)");
}

TEST(Watch, KeepsUpWithAServerThatEndsEachStreamAfterOneEvent) {
  int version = 5;
  const Server server([&](const net::ServerRequest& request) {
    return request.query.contains("watch") ? reply(200, event("MODIFIED", object("a", ++version))) : page(5, {});
  });
  const Observer observer(server.url());
  // With a back-off, these would take several minutes.
  EXPECT_EQ(first_requests(server, 41).back(), "watch 44");
}

TEST(Watch, ListsAgainWhenItCannotResume) {
  const std::pair<std::string, net::Response> rows[] = {
      {"gone", reply(410)},
      {"gone in the stream", reply(200, event("ERROR", R"({"code":410})"))},
      {"ahead of the server", reply(504, R"({"message":"Timeout: Too large resource version: 5"})")},
      {"not JSON", reply(200, "<html>\n")},
      {"unknown type", reply(200, event("RENAMED", object("x", 6)))},
      {"nameless", reply(200, event("ADDED", object("", 6)))},
      {"versionless", reply(200, event("ADDED", R"({"metadata":{"name":"x"}})"))},
      {"endless line", reply(200, std::string(kube::LineBuffer::max_line_bytes + 1, 'x'))},
  };
  for (const auto& [name, trouble] : rows) {
    SCOPED_TRACE(name);
    const Server server(in_order({page(5, {object("a", 1)}), trouble, page(8, {object("b", 8)}), silence()}));
    const Observer observer(server.url());
    EXPECT_THAT(first_requests(server, 4), ElementsAre("list", "watch 5", "list", "watch 8"));
    EXPECT_THAT(observer.news, ElementsAre("listed a", "listed b", "removed a"));
    EXPECT_EQ(observer.watch.problem(), "");
  }
}

TEST(Watch, ResumesWithoutAListAfterAnOutage) {
  const Server server(in_order({page(5, {}), reply(0), reply(503), reply(503), silence()}));
  const Observer observer(server.url());
  EXPECT_THAT(first_requests(server, 5), ElementsAre("list", "watch 5", "watch 5", "watch 5", "watch 5"));
  EXPECT_EQ(observer.watch.problem(), "HTTP 503");
}

TEST(Watch, ListsAgainWhenAcceptedStreamsBringNothing) {
  for (const std::string& body : {std::string(), event("ERROR", R"({"code":500})")}) {
    const Server server(in_order({page(5, {}), reply(200, body), reply(200, body), page(8, {}), silence()}));
    const Observer observer(server.url());
    EXPECT_THAT(first_requests(server, 5), ElementsAre("list", "watch 5", "watch 5", "list", "watch 8")) << body;
  }
}

TEST(Watch, ListsAgainWhenAProxyPassesOnlyHeaders) {
  int lists = 0;
  const RawServer server([&](const std::string& request) {
    if (request.contains("watch=true")) return RawServer::Bytes{"HTTP/1.1 200 OK\r\n\r\n", false};
    return RawServer::Bytes{"HTTP/1.1 200 OK\r\n\r\n" + page(++lists, {}).body};
  });
  const Observer observer(server.url(), 3s);
  EXPECT_TRUE(eventually([&] { return lists == 2; }));
}

TEST(Watch, TurnsStaleOnASilentConnectionAndTrustsNoBacklog) {
  const Server server(in_order(
      {page(5, {}), silence(), reply(200, event("ADDED", object("a", 6))), page(9, {object("b", 9)}), silence()}));
  const Observer observer(server.url(), 1s);
  ASSERT_TRUE(eventually([&] { return observer.said_fresh; }));
  ASSERT_TRUE(eventually([&] { return !observer.said_fresh; }));
  EXPECT_TRUE(observer.news.empty());
  const Time stale_at = net::now();
  ASSERT_TRUE(eventually([&] { return observer.said_fresh; }));
  EXPECT_THAT(observer.news, ElementsAre("listed b"));
  EXPECT_THAT(observer.lists, ElementsAre(testing::Lt(stale_at), testing::Ge(stale_at)));
}

TEST(Watch, RemovesNothingOnABrokenList) {
  const struct {
    std::vector<net::Response> pages;
    std::string problem;
  } rows[] = {
      {{reply(200, object("not-a-list", 6))}, "malformed list"},
      {{reply(200, R"({"metadata":{"resourceVersion":"6"},"items":"none"})")}, "malformed list"},
      {{page(6, {"7"})}, "malformed list"},
      {{page(6, {}, "again"), page(6, {}, "again")}, "does not end"},
      {{page(6, {}, "next"), reply(410, "the token has expired")}, "the token has expired"},
  };
  for (const auto& row : rows) {
    std::vector replies{page(5, {object("a", 1)}), reply(410)};
    replies.append_range(row.pages);
    replies.push_back(silence());
    const Server server(in_order(replies));
    const Observer observer(server.url());
    EXPECT_EQ(first_requests(server, replies.size()).back(), "list");
    EXPECT_THAT(observer.watch.problem(), HasSubstr(row.problem));
    EXPECT_THAT(observer.news, ElementsAre("listed a"));
    EXPECT_EQ(observer.lists.size(), 1U);
    EXPECT_EQ(observer.watch.consistent(), row.pages.size() == 1);
  }
}

TEST(Watch, IsNotStoppedByOneDeeplyNestedObject) {
  const std::string deep = std::string(5000, '[') + R"("]\"\\", {"[": 1})" + std::string(5000, ']');
  const Server server(in_order(
      {page(5, {object("a", 1, deep), object("b", 2)}), reply(200, event("ADDED", object("c", 6, deep))), silence()}));
  const Observer observer(server.url());
  EXPECT_THAT(first_requests(server, 3), ElementsAre("list", "watch 5", "watch 6"));
  EXPECT_THAT(observer.news, ElementsAre("listed a", "listed b", "changed c"));
}

TEST(LineBuffer, FindsTheSameLinesInPiecesOfAnySize) {
  constexpr std::string_view stream = "one\n\nthree\nopen";
  for (std::size_t size = 1; size <= stream.size(); ++size) {
    kube::LineBuffer buffer;
    std::vector<std::string> lines;
    for (std::size_t at = 0; at < stream.size(); at += size) {
      ASSERT_TRUE(buffer.append(stream.substr(at, size)));
      while (const auto line = buffer.next()) lines.emplace_back(*line);
    }
    EXPECT_THAT(lines, ElementsAre("one", "", "three")) << size;
  }
}

}  // namespace
}  // namespace berth::test
