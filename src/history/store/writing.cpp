#include <algorithm>
#include <array>
#include <set>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "history/store/statements.hpp"

namespace berth::history {
namespace {

constexpr std::int64_t most_pruned = 5000;
constexpr std::array<std::string_view, 4> own_columns{job_count, node_hours, "cpu", "memory"};

/// The changes to berth_usage that a batch makes.
class Postings {
 public:
  void add(const Charge& charge, double sign) {
    for (const auto& [resource, amount] : charge.amounts) {
      const auto column = static_cast<std::size_t>(std::ranges::find(own_columns, resource) - own_columns.begin());
      auto& hours = accounts_[{charge.account, column == own_columns.size() ? resource : ""}];
      hours[{1, std::chrono::floor<std::chrono::hours>(charge.at)}].at(column) += sign * amount;
      hours[{24, std::chrono::floor<std::chrono::days>(charge.at)}].at(column) += sign * amount;
    }
  }

  void write(Sql& sql) const {
    for (const auto& [key, periods] : accounts_) {
      if (std::ranges::all_of(periods, [](const auto& entry) { return entry.second == Sums(); })) continue;
      const std::int64_t id = open_account(sql, key.first, key.second);
      for (const auto& [period, sums] : periods) {
        sql.run(
            "INSERT INTO berth_usage AS u VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT (hours, at, account) "
            "DO UPDATE SET jobs = u.jobs + excluded.jobs, node = u.node + excluded.node, cpu = u.cpu + excluded.cpu, "
            "memory = u.memory + excluded.memory, other = u.other + excluded.other",
            {period.first, ticks(period.second), id, sums[0], sums[1], sums[2], sums[3], sums[4]});
      }
    }
  }

 private:
  using Sums = std::array<double, own_columns.size() + 1>;

  /// Its ID follows from its names, so no writer has to look it up.
  static std::int64_t open_account(Sql& sql, const Account& account, const std::string& resource) {
    const std::string digest = sha256(join({account.pool, account.budget, account.repository, account.workflow,
                                            account.node_labels, account.is_idle ? "idle" : "", resource},
                                           "\n"));
    const auto id = static_cast<std::int64_t>(std::stoull(to_hex(digest).substr(0, 15), nullptr, 16));
    sql.run("INSERT INTO berth_accounts VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING",
            {id, account.pool, account.budget, account.repository, account.workflow, account.node_labels,
             account.is_idle ? 1 : 0, resource});
    return id;
  }

  std::map<std::pair<Account, std::string>, std::map<std::pair<std::int64_t, Time>, Sums>> accounts_;
};

/// The stored accounts of the same job: under its ID, or under its runner alone.
std::map<std::int64_t, Record> find_same(Sql& sql, const Record& news) {
  std::map<std::int64_t, Record> same;
  const auto consider = [&](Sql::Row row) {
    const Json body = parse_json(row[1]).value_or(Json());
    Record known = decode_record(body);
    const bool is_other_job = !known.job.empty() && !news.job.empty() && known.job != news.job;
    // A runner outlives a job that GitHub takes back before it starts.
    const auto never_ran = [](const Record& it) { return it.outcome == Outcome::canceled && !it.started_at; };
    if (known.pool == news.pool && !is_other_job && (known.job == news.job || !(never_ran(known) || never_ran(news))))
      same.emplace(parse_integer(row[0]).value_or(0), std::move(known));
  };
  if (!news.job.empty()) sql.run("SELECT id, body FROM berth_jobs WHERE job = $1", {news.job}, consider);
  if (!news.runner.empty()) sql.run("SELECT id, body FROM berth_jobs WHERE runner = $1", {news.runner}, consider);
  return same;
}

void write_record(Sql& sql, const Record& news, Postings& postings) {
  const std::map<std::int64_t, Record> same = find_same(sql, news);
  Record whole;
  for (const auto& [id, known] : same) {
    whole = merge(std::move(whole), known);
    for (const Charge& charge : charges_of(known)) postings.add(charge, -1);
    if (id != same.begin()->first) sql.run("DELETE FROM berth_jobs WHERE id = $1", {id});
  }
  whole = merge(std::move(whole), news);
  for (const Charge& charge : charges_of(whole)) postings.add(charge, 1);

  Sql::Values values{ticks(whole.first_seen()),
                     whole.pool,
                     whole.job,
                     whole.runner,
                     whole.run,
                     lowercase(whole.repository),
                     std::string(to_text(whole.outcome)),
                     lowercase(join({whole.repository, whole.workflow(), whole.name}, " ")),
                     berth::to_text(encode(whole))};
  constexpr std::string_view columns = "(at, pool, job, runner, run, repository, outcome, title, body)";
  constexpr std::string_view places = "($1, $2, $3, $4, $5, $6, $7, $8, $9)";
  if (same.empty()) return sql.run(formatted("INSERT INTO berth_jobs {} VALUES {}", columns, places), values);
  values.emplace_back(same.begin()->first);
  sql.run(formatted("UPDATE berth_jobs SET {} = {} WHERE id = $10", columns, places), values);
}

bool is_new(Sql& sql, const Batch& batch, Time now) {
  bool is_taken = false;
  sql.run(
      "INSERT INTO berth_writers AS w VALUES ($1, $2, $3) ON CONFLICT (writer) DO UPDATE "
      "SET sequence = excluded.sequence, seen = excluded.seen WHERE w.sequence < excluded.sequence RETURNING 1",
      {batch.writer, batch.sequence, ticks(now)}, [&](Sql::Row) { is_taken = true; });
  return is_taken;
}

void write_contents(Sql& sql, const Batch& batch, Time now) {
  Postings postings;
  std::set<std::string> pools;
  for (const Record& record : batch.records) {
    write_record(sql, record, postings);
    pools.insert(record.pool);
  }
  for (const Charge& charge : batch.idle) {
    postings.add(charge, 1);
    pools.insert(charge.account.pool);
  }
  postings.write(sql);
  for (const std::string& pool : pools)
    sql.run("INSERT INTO berth_pools VALUES ($1, $2, '') ON CONFLICT (pool) DO UPDATE SET seen = $2",
            {pool, ticks(now)});
  for (const auto& [pool, chart] : batch.charts) {
    sql.run("INSERT INTO berth_pools VALUES ($1, $2, $3) ON CONFLICT (pool) DO UPDATE SET seen = $2, chart = $3",
            {std::string(pool), ticks(now), berth::to_text(chart)});
  }
}

}  // namespace

void write_batch(Sql& sql, const Batch& batch, Time now) {
  sql.run(sql.dialect() == Sql::Dialect::sqlite ? "BEGIN IMMEDIATE" : "BEGIN");
  // A cluster's last leader may still be writing.
  if (sql.dialect() == Sql::Dialect::postgres && !batch.records.empty())
    sql.run("SELECT pg_advisory_xact_lock(hashtext($1))", {PoolName(batch.records.front().pool).cluster});
  if (is_new(sql, batch, now)) write_contents(sql, batch, now);
  sql.run("COMMIT");
}

bool prune(Sql& sql, const Retention& retention, Time now) {
  std::int64_t removed = 0;
  const auto count = [&](Sql::Row) { ++removed; };
  sql.run(
      "DELETE FROM berth_jobs WHERE id IN (SELECT id FROM berth_jobs WHERE at < $1 ORDER BY at LIMIT $2) RETURNING 1",
      {ticks(now - retention.age), most_pruned}, count);
  sql.run(
      "DELETE FROM berth_jobs WHERE id IN (SELECT id FROM berth_jobs WHERE id <= (SELECT MAX(id) FROM berth_jobs) - $1 "
      "ORDER BY id LIMIT $2) RETURNING 1",
      {retention.records, most_pruned}, count);
  const bool is_done = removed < most_pruned;

  const Time today = std::chrono::floor<std::chrono::days>(now);
  sql.run("DELETE FROM berth_usage WHERE hours = 1 AND at < $1", {ticks(today - Retention::hours)});
  removed = 0;
  sql.run("DELETE FROM berth_usage WHERE hours = 24 AND at < $1 RETURNING 1", {ticks(today - Retention::days)}, count);
  if (removed > 0)
    sql.run(
        "DELETE FROM berth_accounts WHERE id IN (SELECT id FROM berth_accounts EXCEPT SELECT account FROM "
        "berth_usage)");
  sql.run("DELETE FROM berth_writers WHERE seen < $1", {ticks(today - Retention::hours)});
  sql.run("DELETE FROM berth_pools WHERE seen < $1",
          {ticks(today - std::max<Duration>(Retention::days, retention.age))});
  return is_done;
}

}  // namespace berth::history
