// The same tests on SQLite and on a real PostgreSQL server.

#include <csignal>
#include <ranges>

#include <sys/resource.h>
#include <unistd.h>

#include "history/access/desk.hpp"
#include "history/access/ticket.hpp"
#include "net/files.hpp"
#include "tests/history/support.hpp"

namespace berth::history {
namespace {

using std::chrono::days;

/// It listens only on a socket in the test's folder.
class Postgres {
 public:
  explicit Postgres(const Folder* folder) : data_(*folder / "data"), socket_(*folder / "") {
    const auto made = run(
        unprivileged({"initdb", "-D", data_, "-U", "berth", "-A", "trust", "-E", "UTF8", "--no-locale", "--no-sync"}));
    EXPECT_EQ(made.exit_code, 0) << made.text;
    start();
  }
  Postgres(const Postgres&) = delete;
  Postgres& operator=(const Postgres&) = delete;
  ~Postgres() { stop(); }

  void start() {
    const auto started = run(unprivileged({"pg_ctl", "start", "-D", data_, "-l", data_ + "/log", "-t", "200", "-o",
                                           formatted("-c listen_addresses= -c fsync=off -k {}", socket_)}));
    EXPECT_EQ(started.exit_code, 0) << started.text;
  }
  void stop() { run(unprivileged({"pg_ctl", "stop", "-D", data_, "-m", "immediate"})); }
  [[nodiscard]] std::string url() const { return "postgresql://berth:hunter2@/postgres?host=" + socket_; }

 private:
  /// PostgreSQL will not run as root.
  static std::vector<std::string> unprivileged(std::vector<std::string> words) {
    if (::geteuid() == 0) words.insert(words.begin(), {"unshare", "--map-user=65534", "--map-group=65534"});
    return words;
  }

  std::string data_;
  std::string socket_;
};

class Stores : public testing::TestWithParam<std::string_view> {
 public:
  Stores() {
    if (GetParam() == "PostgreSQL") location = server.emplace(&folder).url();
    store.emplace(location, Retention());
  }

  void put(std::vector<Record> records, std::vector<Charge> idle = {}) {
    const auto stored = store->put({"writer", ++sequence, std::move(records), std::move(idle)}, now);
    ASSERT_TRUE(stored) << stored.error();
  }
  std::vector<std::string> jobs(const Query& query) {
    const auto page = store->find(query);
    EXPECT_TRUE(page) << page.error();
    return page.value_or(Page()).records | std::views::transform(&Record::job) | std::ranges::to<std::vector>();
  }
  double used(std::string_view resource, const Query& query = {}) {
    const auto usage = store->usage(query, now);
    EXPECT_TRUE(usage) << usage.error();
    Amounts sum;
    for (const Charge& charge : usage.value_or(Usage()).charges) add(sum, charge.amounts);
    return sum[std::string(resource)];
  }

  Folder folder;
  std::optional<Postgres> server;
  std::string location = folder / "jobs.db";
  std::optional<Store> store;
  std::int64_t sequence = 0;
  Time now = monday + days(10);
};

INSTANTIATE_TEST_SUITE_P(History, Stores, testing::Values("SQLite", "PostgreSQL"),
                         [](const auto& kind) { return std::string(kind.param); });

TEST_P(Stores, AJobIsStoredAndChargedOnceHoweverItsNewsComes) {
  Record whole = finished_job(1);
  whole.pods.at(0).holding.requests.set("nvidia.com/gpu", 1000);
  const Record unnamed{.pool = whole.pool,
                       .runner = whole.runner,
                       .running_at = whole.running_at,
                       .ended_at = whole.ended_at,
                       .pods = whole.pods,
                       .outcome = Outcome::unknown};
  put({{.pool = whole.pool, .job = whole.job, .assigned_at = whole.assigned_at}, unnamed});
  EXPECT_EQ(jobs({}).size(), 2) << "nothing links them yet";
  put({whole}, {{{.pool = whole.pool, .is_idle = true}, monday, {{"cpu", 10}}}});
  --sequence;
  put({whole}, {{{.pool = whole.pool, .is_idle = true}, monday, {{"cpu", 10}}}});
  put({whole, unnamed});

  store.emplace(location, std::nullopt);
  EXPECT_THAT(store->find({}).value().records, ElementsAre(whole));
  EXPECT_NEAR(used("jobs"), 1, 1e-9);
  EXPECT_NEAR(used("cpu"), 12, 1e-9);
  EXPECT_NEAR(used("memory"), 4, 1e-9);
  EXPECT_NEAR(used("nvidia.com/gpu"), 1, 1e-9);
  EXPECT_FALSE(store->put({"reader", 1}, now));
}

TEST_P(Stores, QueriesNarrowAndUsersTextStaysText) {
  Record hostile = finished_job(3, monday + 2h, "other/ci/linux");
  hostile.name = "100%_'); DROP TABLE berth_jobs; -- $1 ünï";
  hostile.repository = "Acme/Site";
  hostile.outcome = Outcome::failed;
  hostile.mishap = {Cause::out_of_memory, "runner", hostile.runner};
  put({finished_job(1),
       finished_job(2, monday + 1h, "lab/web/linux"),
       hostile,
       {.pool = "lab/ci/gpu", .job = "open", .assigned_at = monday - 1h}});
  EXPECT_THAT(jobs({}), ElementsAre("job-3", "job-2", "job-1", "open"));
  EXPECT_THAT(jobs({.cluster = "lab", .pool = "linux"}), ElementsAre("job-2", "job-1"));
  EXPECT_THAT(jobs({.space = "web"}), ElementsAre("job-2"));
  EXPECT_THAT(jobs({.repository = "acme/site"}), ElementsAre("job-3"));
  EXPECT_THAT(jobs({.since = monday + 1h, .until = monday + 2h}), ElementsAre("job-2"));
  EXPECT_THAT(jobs({.run = 1002}), ElementsAre("job-2"));
  EXPECT_THAT(jobs({.runner = "linux-runner-00001"}), ElementsAre("job-1"));
  EXPECT_THAT(jobs({.outcome = "failed"}), ElementsAre("job-3"));
  for (const char* cause : {"OutOfMemory", "any"}) EXPECT_THAT(jobs({.cause = cause}), ElementsAre("job-3")) << cause;
  EXPECT_THAT(jobs({.cause = "NodeLost"}), IsEmpty());
  EXPECT_THAT(jobs({.only_open = true}), ElementsAre("open"));
  for (const char* text : {"%", "_'); drop", "$1 ünï", "aCME/s"})
    EXPECT_THAT(jobs({.text = text}), ElementsAre("job-3")) << text;
  EXPECT_THAT(jobs({.allowed = {{"lab/ci/linux"}}, .run = 1003}), IsEmpty());
  EXPECT_THAT(jobs({.allowed = std::vector<std::string>()}), IsEmpty());
  EXPECT_NEAR(used("jobs", {.allowed = {{"lab/ci/linux", "lab/web/linux"}}}), 2, 1e-9);
  EXPECT_NEAR(used("jobs", {.repository = "ACME/site"}), 1, 1e-9);
}

TEST(SharedStores, AWriterThatFallsSilentInMidBatchDoesNotBlockItsCluster) {
  const Folder folder;
  const Postgres server(&folder);
  Store store(server.url(), Retention());
  const auto silent = open_postgres(server.url()).value();
  silent->run("BEGIN");
  silent->run("SELECT pg_advisory_xact_lock(hashtext('lab'))");
  const auto stored = store.put({"successor", 1, {finished_job(1)}}, monday);
  EXPECT_TRUE(stored) << stored.error();
}

TEST_P(Stores, PagesMissNothingAndUsageAddsUpOverAnyPeriod) {
  std::vector<Record> records;
  records.reserve(144);
  for (int job = 0; job < 144; ++job) records.push_back(finished_job(job, monday + (job / 2 * 1h)));
  put(records);
  std::set<std::string> seen;
  Query query{.limit = 7};
  do {
    const Page page = store->find(query).value();
    for (const Record& record : page.records) EXPECT_TRUE(seen.insert(record.job).second);
    query.cursor = page.cursor;
  } while (!query.cursor.empty());
  EXPECT_EQ(seen.size(), 144);
  for (const auto& [from, to] :
       {std::pair(1, 73), std::pair(5, 9), std::pair(20, 30), std::pair(24, 48), std::pair(23, 71)})
    EXPECT_NEAR(used("jobs", {.since = monday + (from * 1h), .until = monday + (to * 1h)}), 2 * (to - from), 1e-9)
        << from;
}

TEST_P(Stores, ALongPeriodWithGapsCountsEachDayOnce) {
  now = monday + days(40);
  for (const int day : {0, 1, 4, 5, 6, 9, 10, 11, 30, 35}) put({finished_job(day, monday + days(day) + 1h)});
  EXPECT_NEAR(used("jobs", {.since = Time(), .until = now + days(36'500)}), 10, 1e-9);
  EXPECT_NEAR(used("jobs", {.since = monday + days(1), .until = monday + days(11)}), 6, 1e-9);
  EXPECT_EQ(store->usage({}, now).value().charges.size(), 1) << "an account has one line";
}

TEST_P(Stores, RecordsAreBoundedByAgeAndNumberAndUsageOutlastsThem) {
  store.emplace(location, Retention{days(30), 2});
  put({finished_job(1), finished_job(2, monday + days(9)), finished_job(3, monday + days(9) + 1h)});
  now += 1h;
  put({});
  EXPECT_THAT(jobs({}), ElementsAre("job-3", "job-2"));
  now += days(60);
  put({});
  EXPECT_THAT(jobs({}), IsEmpty());
  EXPECT_NEAR(used("jobs", {.since = monday + 5h}), 3, 1e-9) << "that far back, periods are whole days";
  now += Retention::days;
  put({});
  EXPECT_NEAR(used("jobs", {.since = monday}), 0, 1e-9);
}

TEST_P(Stores, ASchemaOfALaterReleaseIsLeftAlone) {
  EXPECT_FALSE(Store(location, std::nullopt).find({})) << "a reader makes no store";
  put({finished_job(1)});
  const auto sql = server ? open_postgres(location) : open_sqlite(location, false);
  sql.value()->run("INSERT INTO berth_schema VALUES (99)");
  EXPECT_THAT(Store(location, Retention()).put({"writer", 9}, now).error_or(""), HasSubstr("schema 99"));
}

TEST_P(Stores, AfterADeadServerOrAFullDiskNothingIsLostOrDoubled) {
  put({finished_job(1)});
  rlimit usual{};
  ::getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit full{.rlim_cur = 1, .rlim_max = usual.rlim_max};
  std::signal(SIGXFSZ, SIG_IGN);
  server ? server->stop() : static_cast<void>(::setrlimit(RLIMIT_FSIZE, &full));
  const Result<> refused = store->put({"writer", sequence + 1, {finished_job(2)}}, now);
  server ? server->start() : static_cast<void>(::setrlimit(RLIMIT_FSIZE, &usual));
  EXPECT_THAT(refused.error_or("hunter2"), Not(HasSubstr("hunter2")));
  put({finished_job(2)});
  EXPECT_NEAR(used("jobs"), 2, 1e-9);
}

TEST(Locations, AMistakeIsNamedAndNoPasswordIsRepeated) {
  for (const char* location :
       {"postgresql://me:hunter2@x@db/jobs", "postgresql://me:hunter2%zz@db/jobs", "postgres:/me:hunter2@db",
        "mysql://me:hunter2@db", "host=db password=hunter2", "postgresql://me:a/hunter2@db/jobs"})
    EXPECT_THAT(check_location(location).error_or("hunter2"), Not(HasSubstr("hunter2"))) << location;
  const Folder folder;
  ASSERT_TRUE(net::write_file(folder / "jobs.csv", std::string(500, 'x')));
  EXPECT_THAT(Store(folder / "jobs.csv", Retention()).find({}).error(), HasSubstr("not a database"));
  EXPECT_EQ(net::read_file(folder / "jobs.csv"), std::string(500, 'x'));
}

TEST(Desks, ATicketOpensOnlyItsPoolAndOnlyForAWhile) {
  LocalArchive archive(std::string{in_memory}, Retention{});
  Desk desk(&archive, [] { return "key"; });
  const Time now = net::wall_time();
  const auto ask = [&](const std::string& verb, JsonObject request, const std::string& ticket) {
    request["tickets"] = JsonArray(1, Json(ticket));
    const auto reply = net::run_until_done(desk.ask(verb, std::move(request)));
    return reply ? std::ssize(JsonView(*reply)["records"].array()) : reply.error().status;
  };
  const JsonObject batch = encode(Batch{"w", 1, {finished_job(1, now), finished_job(2, now, "lab/web/linux")}});
  const std::string own = issue_ticket("key", "lab/ci/linux", now);
  EXPECT_EQ(ask("put", batch, own), 403);
  EXPECT_EQ(ask("put", batch, issue_ticket("key", every_record, now)), 403);
  EXPECT_EQ(ask("put", batch, issue_ticket("key", the_operator, now)), 0);
  EXPECT_EQ(ask("find", {}, issue_ticket("key", every_record, now)), 2);
  EXPECT_EQ(ask("find", encode(Query{.allowed = {{"lab/ci/linux", "lab/web/linux"}}}), own), 1);
  for (const std::string& bad :
       {std::string(), "lab/web/linux" + own.substr(own.find('~')), issue_ticket("other", every_record, now),
        issue_ticket("key", "lab/ci/linux", now - 2h)})
    EXPECT_EQ(ask("find", {}, bad), 403) << bad;
}

}  // namespace
}  // namespace berth::history
