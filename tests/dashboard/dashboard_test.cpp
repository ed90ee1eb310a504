#include "base/text.hpp"
#include "dashboard/site.hpp"
#include "tests/dashboard/stage.hpp"

namespace berth::dashboard {
namespace {

using model::Role;
using testing::ElementsAre;
using testing::HasSubstr;

class Board : public testing::Test, protected Stage {
 protected:
  net::Response ask(std::string method, std::string path, net::Headers headers = {{"host", "localhost:8083"}}) {
    return board.answer({.method = std::move(method), .path = std::move(path), .headers = std::move(headers)});
  }
  std::vector<std::string> decisions(StringMap query = {}) {
    const Json whole = state(std::move(query));
    std::vector<std::string> texts;
    for (const JsonView entry : JsonView(whole)["decisions"].array()) texts.push_back(entry["text"].string());
    return texts;
  }
};

TEST(Hosts, OnlyNamesThatNobodyElseCanPointHereAreKnown) {
  for (const char* host : {"localhost", "LocalHost:9000", "127.0.0.1:8083", "[::1]:8083", "[::1]", "berth.example:443"})
    EXPECT_TRUE(is_known_host(host, {"Berth.example"})) << host;
  for (const char* host : {"", ":80", "evil.test", "localhost.evil.test", "127.0.0.1.evil.test:8083", "[evil.test]",
                           "localhost:80@evil.test", "evil.test:localhost", "x.berth.example", "8083", "["})
    EXPECT_FALSE(is_known_host(host, {"Berth.example"})) << host;
}

TEST_F(Board, IsReadOnlyAndConfinesItsPage) {
  EXPECT_EQ(ask("GET", "/", {{"host", "berth.example"}}).status, 200);
  EXPECT_EQ(ask("GET", "/api/state", {{"host", "evil.test"}}).status, 403);
  EXPECT_EQ(ask("GET", "/api/state", {}).status, 403);
  EXPECT_EQ(ask("GET", "/api/state", {{"host", "localhost"}, {"sec-fetch-site", "cross-site"}}).status, 403);
  EXPECT_EQ(ask("POST", "/api/state").status, 405);
  EXPECT_EQ(ask("GET", "/../CMakeLists.txt").status, 404);
  EXPECT_THAT(ask("GET", "/").headers["content-security-policy"], HasSubstr("default-src 'none'"));
  EXPECT_THAT(ask("GET", "/app.js").headers["content-type"], HasSubstr("javascript"));
}

TEST_F(Board, ATakenPortIsFatalOnlyIfSomebodyChoseIt) {
  const std::string taken = formatted("127.0.0.1:{}", board.serve({.address = "127.0.0.1:0"}).value().value());
  EXPECT_EQ(Dashboard().serve({.address = taken}).value(), std::nullopt);
  EXPECT_FALSE(Dashboard().serve({.address = taken, .required = true}));
  EXPECT_EQ(Dashboard().serve({.address = "0", .required = true}).value(), std::nullopt);
}

TEST_F(Board, ForgetsAPoolThatIsGoneAndAllOnStandby) {
  for (const char* name : {"a", "b"}) {
    add_pool(name);
    report(name, "offered: 1");
  }
  board.forgot({"ci", "a"});
  EXPECT_EQ(state().at("pools").as_array().size(), 1);
  board.attach(nullptr);
  report("b", "offered: 2");
  EXPECT_EQ(state().at("active"), false);
  board.attach(&fleet);
  EXPECT_TRUE(state().at("pools").as_array().empty());
}

TEST_F(Board, SplitsEachNodesRoom) {
  add_node({.name = "a", .cordoned = true});
  add_pool("linux");
  add_pool("other");
  report("linux", "{}");
  add_pod("linux", Role::runner, "a", "build");
  add_pod("linux", Role::runner_placeholder, "a");
  add_pod("other", Role::runner, "a");
  add_pod("other", Role::runner, "gone");
  add_foreign_pod("a", "cpu: 2500m");
  EXPECT_EQ(state().at("nodes").at("rows"), yaml("[[a, cordoned, 16, 2, 1, 2.5]]"));
  EXPECT_EQ(state({{"focus", "ci/linux"}}).at("nodes").at("rows"), yaml("[[a, cordoned, 16, 1, 1, 3.5]]"));
  EXPECT_EQ(state({{"resource", "pods"}}).at("nodes").at("rows"), yaml("[[a, cordoned, 110, 2, 1, 1]]"));
  EXPECT_EQ(state({{"resource", "?"}, {"range", "?"}, {"focus", "?"}, {"node", "?"}}), state());
  EXPECT_EQ(state({{"node", "a"}}).at("node").at("pods").at(0), yaml("{name: ci/linux-1, role: runner, job: build}"));
}

TEST_F(Board, GathersLikeDecisionsAndLeavesOutRenewals) {
  add_pool("linux");
  decide("linux", plan::Swap{.predecessors = {{.why = plan::Why::renewed}}, .successors = {{.node = "a"}}});
  for (const char* node : {"a", "b"}) decide("linux", plan::Swap{.successors = {{.role = Role::runner, .node = node}}});
  now += 10s;
  decide("linux", plan::Swap{.successors = {{.role = Role::runner, .node = "c"}}});
  decide("linux", plan::Release{{.why = plan::Why::timeout}});
  report("linux", "offered: 3");
  report("linux", "offered: 3", {"Ready False SecretMissing no Secret"});
  EXPECT_THAT(decisions(), ElementsAre("Not ready: no Secret", "Raised the offer from 0 to 3",
                                       "Released 1 placeholder: Pending for too long", "Started 1 runner on c",
                                       "Started 2 runners"));
}

TEST_F(Board, ABusyPoolKeepsABoundedJournalOfItsOwn) {
  add_pool("busy");
  add_pool("calm");
  decide("calm", plan::Mark{.job = "\"rare (1)\" in a/b (7)"});
  for (int job = 0; job < 1000; ++job) decide("busy", plan::Mark{.job = std::to_string(job) + std::string(5000, 'x')});
  const auto busy = decisions({{"focus", "ci/busy"}});
  EXPECT_EQ(busy.size(), Journal::capacity);
  EXPECT_THAT(busy.front(), HasSubstr("999x"));
  EXPECT_LT(busy.front().size(), 400);
  EXPECT_THAT(decisions({{"focus", "ci/calm"}}), ElementsAre("Running 1 job: \"rare (1)\" in a/b"));
}

TEST(Histories, AStepShowsItsPeakAndTheLineStartsFromWhatCameBefore) {
  const Time start(24h);
  History history;
  history.record({0, 1, 1, 0}, start);
  history.record({9, 1, 1, 0}, start + 10s);
  history.record({0, 2, 1, 1}, start + 11s);
  EXPECT_EQ(Json(history.points(0, start + 20s)), yaml("[[139, 0, 1, 1, 0], [144, 9, 2, 1, 1], [145, 0, 2, 1, 1]]"));
  EXPECT_EQ(Json(history.points(0, start + 30min)), yaml("[[0, 0, 2, 1, 1]]"));
  EXPECT_EQ(Json(history.points(1, start + 30min)), yaml("[[59, 9, 2, 1, 1], [60, 0, 2, 1, 1]]"));
}

TEST_F(Board, TellsWhatHappenedAndNotWhatWasTried) {
  using Kind = plan::Outcome::Kind;
  add_pool("linux");
  const plan::Retire retire{.fate = {plan::Fate::Kind::failed_in_job, "OOMKilled"}};
  for (int attempt = 0; attempt < 7; ++attempt) decide("linux", retire, {Kind::busy});
  decide("linux", retire);
  decide("linux", plan::Reserve(), {Kind::refused, "pods \"linux-slot-abcde\" is forbidden"});
  EXPECT_THAT(decisions(), ElementsAre("Could not create 1 pod: refused", "Retired 1 runner: failed: OOMKilled"));
}

TEST(Histories, OutliveTheProcessWithAGapBetween) {
  const Time start(24h);
  History earlier;
  earlier.record({unknown, 2, 1, 1}, start);
  const Json saved = earlier.save(start + 1min);
  History later;
  later.record({0, 3, 1, 2}, start + 3min);
  later.restore(saved);
  EXPECT_EQ(Json(later.points(1, start + 3min)),
            yaml("[[113, -1, 2, 1, 1], [116, -1, -1, -1, -1], [119, 0, 3, 1, 2]]"));
}

TEST(Histories, StayBoundedOverDays) {
  History idle;
  History busy;
  for (int tick = 0; tick < 100'000; ++tick) {
    idle.record({0, 1, 1, 0}, Time(tick * 2s));
    busy.record({tick, 1, 1, 0}, Time(tick * 2s));
  }
  EXPECT_EQ(idle.size(), ranges.size());
  EXPECT_EQ(busy.size(), 151 + 121 + 145);
}

}  // namespace
}  // namespace berth::dashboard
