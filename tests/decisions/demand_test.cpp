// Probing, feeds, shards, webhooks and schedules.
#include "base/encoding.hpp"
#include "base/text.hpp"
#include "control/demand/feed.hpp"
#include "control/demand/webhook.hpp"
#include "net/crypto.hpp"
#include "plan/ceiling/limits.hpp"
#include "tests/decisions/scene.hpp"

namespace berth::decisions {
namespace {

TEST(Probe, DoublesEachRoundUpToItsCapAndHalvesWhileUnused) {
  Time now = Time(1h);
  plan::Probe probe;
  std::vector<int> windows;
  for (int round = 0; round < 8; ++round, now += 1min) {
    probe = probe.after({std::max(probe.window, 1), true, now}, 0, 64, now);
    windows.push_back(probe.window);
  }
  EXPECT_THAT(windows, ElementsAre(1, 2, 4, 8, 16, 32, 64, 64));
  windows.clear();
  for (; probe.window > 0; now += plan::Probe::half_life)
    windows.push_back((probe = probe.decayed(true, 4, now)).window);
  EXPECT_THAT(windows, ElementsAre(64, 32, 16, 8, 0)) << "the time before a slot was unused does not count";
}

TEST(Probe, ALoneJobOnALongStandingOfferIsNoQueue) {
  EXPECT_EQ(plan::Probe().after({.jobs = 1, .filled_offer = true}, 1, 64, Time(1h)).window, 0);
}

TEST(Feed, AnOutageIsNotReadAsNoDemand) {
  struct Case {
    plan::FeedState state;
    model::FeedSpec feed;
    int spare = 0;
    plan::Demand demand;
  };
  const Time now = Time(1h);
  const std::vector<Case> cases{{{.queued = 20, .started_since = 3}, {}, 5, {17, 0}},
                                {{.failing = true}, {}, 10, {0, 30}},
                                {{.failing = true}, {.failure_multiplier = 0.2}, 10, {0, 10}},
                                {{.failing = true}, {.failure_base = 90}, 0, {0, 90}},
                                {{.queued = 40, .read_at = now - 9min, .failing = true}, {}, 0, {40, 0}},
                                {{.queued = 40, .read_at = now - 10min, .failing = true}, {}, 0, {0, 0}}};
  for (const Case& row : cases) EXPECT_EQ(plan::feed_demand(row.state, row.feed, row.spare, now), row.demand);
}

TEST(Feed, ShardsSplitFreshJobsAndAllClaimAgedOnes) {
  const auto shares = [](plan::FeedReading reading, double fresh, std::uint64_t rotation) {
    std::vector<int> all;
    all.reserve(3);
    for (const int index : {0, 1, 2})
      all.push_back(plan::shard_of(reading, {.index = index, .count = 3, .fresh_multiplier = fresh}, rotation));
    return all;
  };
  EXPECT_THAT(shares({14, 4}, 0.8, 0), ElementsAre(7, 7, 6));
  EXPECT_THAT(shares({9, 0}, 1, 0), ElementsAre(3, 3, 3));
  EXPECT_THAT(shares({1, 0}, 0.3, 0), ElementsAre(1, 0, 0)) << "a lone job is not rounded away";
  EXPECT_THAT(shares({1, 0}, 0.3, 1), ElementsAre(0, 0, 1)) << "nor always the first cluster's";
}

TEST(Feed, OneQueryServesAllPoolsAndKeepsTheUrlsOwnParameters) {
  const model::PoolSpec first = spec_of("github: {labels: [gpu]}");
  const model::PoolSpec second = spec_of("github: {scaleSetName: arm}");
  const std::vector<plan::Candidate> pools{{{"ci", "a"}, &first}, {{"ci", "b"}, &second}};
  const auto url =
      control::feed_query("https://hud.test/q?x=1&parameters=" + percent_encode(R"({"maxAgeDays": 3})"), pools, 15min);
  const StringMap query = net::parse_query(net::parse_url(url.value()).value().query);
  EXPECT_EQ(query.at("x"), "1");
  EXPECT_EQ(
      parse_json(query.at("parameters")).value(),
      yaml("{maxAgeDays: 3, queuedThresholdMinutes: 15, orgs: [acme], repo: '', runnerLabels: [arm, gpu, linux]}"));

  const auto rows = control::parse_feed(R"([{"runner_label": "gpu", "num_queued_jobs": 2},
    {"runner_label": "linux", "num_queued_jobs": "3"}, {"runner_label": "mac", "num_queued_jobs": 9}])");
  EXPECT_THAT(control::share_out(rows.value(), pools), ElementsAre(std::pair(model::Key{"ci", "a"}, 5)));
  for (const char* reply : {"", "{}", "[1]", R"([{"runner_label": "a", "num_queued_jobs": -1}])"})
    EXPECT_FALSE(control::parse_feed(reply)) << reply;
}

class Webhook : public testing::Test {
 protected:
  void join(const std::string& pool, std::string_view spec, const std::string& secret = "key") {
    webhook.join({"ci", pool}, {std::make_shared<const model::PoolSpec>(spec_of(spec)), secret, [] {}});
  }

  int deliver(std::string_view action, int id, std::string_view labels = R"("linux")", std::string_view key = "key",
              std::string_view owner = "acme", std::string_view host = "github.test") {
    const std::string body = formatted(
        R"({{"action": "{0}", "workflow_job": {{"id": {1}, "labels": [{2}]}},
             "repository": {{"owner": {{"login": "{3}"}}, "html_url": "https://{4}/{3}/widgets"}}}})",
        action, id, labels, owner, host);
    const net::Headers headers{{"x-github-event", "workflow_job"},
                               {"x-hub-signature-256", "sha256=" + to_hex(net::hmac_sha256(key, body))}};
    return webhook.receive({.method = "POST", .headers = headers, .body = body}, Time(1h)).status;
  }

  int queued(const std::string& pool) { return webhook.ledger().queued({"ci", pool}); }

  control::JobWebhook webhook;
};

TEST_F(Webhook, IsRightUnderDuplicateReorderedAndLostDeliveries) {
  join("linux", "{}");
  deliver("queued", 1);
  deliver("queued", 1);
  deliver("in_progress", 2);
  deliver("queued", 2);
  deliver("waiting", 3);
  deliver("queued", 4);
  deliver("completed", 4);
  EXPECT_EQ(queued("linux"), 1);
  webhook.ledger().expire({"ci", "linux"}, Time(1h + 1ms));
  EXPECT_EQ(queued("linux"), 0);
}

TEST_F(Webhook, AJobCountsOnceForTheClosestActivePoolThatCanRunIt) {
  join("paused", "{paused: true, github: {scaleSetName: p, labels: [any]}}");
  join("wide", "github: {scaleSetName: w, labels: [any, gpu]}");
  join("narrow", "github: {scaleSetName: nn, labels: [any]}");
  EXPECT_EQ(deliver("queued", 1, R"("ANY")"), 202);
  EXPECT_EQ(deliver("queued", 2, R"("any", "gpu")"), 202);
  EXPECT_EQ(deliver("queued", 3, R"("any", "mac")"), 200);
  EXPECT_EQ(deliver("queued", 4, R"("any")", "key", "others"), 200);
  EXPECT_THAT((std::vector{queued("paused"), queued("wide"), queued("narrow")}), ElementsAre(0, 1, 1));
}

TEST_F(Webhook, ADeliveryCountsOnlyForPoolsWhoseSecretSignedIt) {
  join("linux", "{}");
  join("theirs", "github: {scaleSetName: theirs}", "other");
  EXPECT_EQ(deliver("queued", 1, R"("linux")", "wrong"), 401);
  EXPECT_EQ(deliver("queued", 1, R"("linux")", "other"), 200);
  EXPECT_EQ(deliver("queued", 1, "oops"), 400);
  EXPECT_EQ(queued("linux"), 0);
}

TEST_F(Webhook, TwoGitHubsThatShareASecretKeepTheirJobsApart) {
  join("cloud", "github: {labels: [any]}");
  join("server", "github: {url: 'https://git.corp.test/acme', labels: [any]}");
  deliver("queued", 1, R"("any")", "key", "acme", "git.corp.test");
  deliver("queued", 2, R"("any")", "key", "acme", "git.corp.test");
  deliver("queued", 1, R"("any")");
  EXPECT_THAT((std::vector{queued("cloud"), queued("server")}), ElementsAre(1, 2));
  EXPECT_EQ(deliver("queued", 3, R"("any")", "key", "acme", "alias.test"), 202) << "a pool may use another name";
  join("inside", "github: {url: 'https://git.internal.test/acme', labels: [own]}");
  deliver("queued", 4, R"("own")", "key", "acme", "git.corp.test");
  EXPECT_EQ(queued("inside"), 1) << "even beside one that uses the job's";
  join("hosted", "github: {url: 'https://github.com/acme', labels: [gpu]}");
  deliver("queued", 5, R"("gpu")", "key", "acme", "git.corp.test");
  EXPECT_EQ(queued("hosted"), 0) << "github.com has no other name";
}

TEST(Schedules, FollowTheLocalClockAcrossMidnightAndDaylightSaving) {
  plan::PoolState state;
  state.settings = {.spec = std::make_shared<const model::PoolSpec>(spec_of(R"(reserve: {schedules: [
      {days: [Sat], start: "22:00", end: "06:00", timeZone: Europe/Berlin, spare: 7},
      {days: [Mon, Fri], start: "09:00", end: "17:00", timeZone: America/New_York, spare: 20}]})"))};
  const std::vector<std::pair<std::string_view, int>> cases{
      {"2026-01-05T13:59:00Z", 1},
      {"2026-01-05T14:00:00Z", 20},
      {"2026-01-05T22:00:00Z", 1},
      {"2026-01-06T15:00:00Z", 1},
      {"2026-07-06T13:00:00Z", 20},
      {"2026-07-06T21:00:00Z", 1},
      // The night on which the clocks go forward is an hour shorter, and the one on which they go back an hour longer.
      {"2026-03-28T20:59:00Z", 1},
      {"2026-03-28T21:00:00Z", 7},
      {"2026-03-29T03:59:00Z", 7},
      {"2026-03-29T04:00:00Z", 1},
      {"2026-10-24T20:00:00Z", 7},
      {"2026-10-25T04:59:00Z", 7},
      {"2026-10-25T05:00:00Z", 1},
      {"2026-10-25T22:00:00Z", 1}};
  for (const auto& [time, spare] : cases)
    EXPECT_EQ(plan::limits_at(state, parse_time(time).value()).spare, spare) << time;
}

}  // namespace
}  // namespace berth::decisions
