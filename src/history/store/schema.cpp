// The tables. A release never edits a step that has shipped: it adds one.

#include "base/text.hpp"
#include "history/store/sql.hpp"

namespace berth::history {
namespace {

using Step = std::vector<std::string>;

std::vector<Step> steps_for(Sql::Dialect dialect) {
  const bool is_sqlite = dialect == Sql::Dialect::sqlite;
  const std::string_view serial = is_sqlite ? "INTEGER" : "BIGINT GENERATED ALWAYS AS IDENTITY";
  return {{
      "CREATE TABLE berth_pools (pool TEXT PRIMARY KEY, seen BIGINT NOT NULL, chart TEXT NOT NULL)",
      "CREATE TABLE berth_writers (writer TEXT PRIMARY KEY, sequence BIGINT NOT NULL, seen BIGINT NOT NULL)",
      // `body` is the record. The other columns only find it.
      formatted("CREATE TABLE berth_jobs (id {} PRIMARY KEY, at BIGINT NOT NULL, pool TEXT NOT NULL, "
                "job TEXT NOT NULL, runner TEXT NOT NULL, run BIGINT NOT NULL, repository TEXT NOT NULL, "
                "outcome TEXT NOT NULL, title TEXT NOT NULL, body TEXT NOT NULL)",
                serial),
      // With the title, a search by text reads no record that does not match.
      "CREATE INDEX berth_jobs_at ON berth_jobs (at, id, title)",
      "CREATE INDEX berth_jobs_pool ON berth_jobs (pool, at)",
      "CREATE INDEX berth_jobs_repository ON berth_jobs (repository, at)",
      "CREATE INDEX berth_jobs_job ON berth_jobs (job)",
      "CREATE INDEX berth_jobs_runner ON berth_jobs (runner)",
      "CREATE INDEX berth_jobs_run ON berth_jobs (run)",
      "CREATE INDEX berth_jobs_open ON berth_jobs (at) WHERE outcome IN ('waiting', 'running')",
      // An account has a row for each resource that has no column of its own.
      formatted("CREATE TABLE berth_accounts (id {} PRIMARY KEY, pool TEXT NOT NULL, budget TEXT NOT NULL, "
                "repository TEXT NOT NULL, workflow TEXT NOT NULL, node_labels TEXT NOT NULL, idle INTEGER NOT NULL, "
                "resource TEXT NOT NULL)",
                is_sqlite ? "INTEGER" : "BIGINT"),
      // Sums by the hour and by the day, so that a month takes few rows.
      formatted(
          "CREATE TABLE berth_usage (hours INTEGER NOT NULL, at BIGINT NOT NULL, account BIGINT NOT NULL, "
          "jobs DOUBLE PRECISION NOT NULL, node DOUBLE PRECISION NOT NULL, cpu DOUBLE PRECISION NOT NULL, "
          "memory DOUBLE PRECISION NOT NULL, other DOUBLE PRECISION NOT NULL, PRIMARY KEY (hours, at, account)){}",
          is_sqlite ? " WITHOUT ROWID" : ""),
  }};
}

std::int64_t version_of(Sql& sql) {
  bool exists = false;
  sql.run(sql.dialect() == Sql::Dialect::sqlite ? "SELECT 1 FROM sqlite_master WHERE name = 'berth_schema'"
                                                : "SELECT 1 WHERE to_regclass('berth_schema') IS NOT NULL",
          {}, [&](Sql::Row) { exists = true; });
  std::int64_t version = 0;
  if (exists)
    sql.run("SELECT MAX(version) FROM berth_schema", {},
            [&](Sql::Row row) { version = parse_integer(row[0]).value_or(0); });
  return version;
}

void migrate(Sql& sql, const std::vector<Step>& steps) {
  const bool is_sqlite = sql.dialect() == Sql::Dialect::sqlite;
  sql.run(is_sqlite ? "BEGIN IMMEDIATE" : "BEGIN");
  // Several clusters may start at once. The number is "berth" in ASCII.
  if (!is_sqlite) sql.run("SELECT pg_advisory_xact_lock(422608598120)");
  sql.run("CREATE TABLE IF NOT EXISTS berth_schema (version INTEGER NOT NULL)");
  for (std::int64_t version = version_of(sql); version < std::ssize(steps); ++version) {
    for (const std::string& statement : steps[version]) sql.run(statement);
    sql.run("INSERT INTO berth_schema VALUES ($1)", {version + 1});
  }
  sql.run("COMMIT");
}

}  // namespace

Result<> prepare_schema(Sql& sql, bool may_write) {
  const std::vector<Step> steps = steps_for(sql.dialect());
  const std::int64_t version = version_of(sql);
  if (!sql.state() || version == std::ssize(steps)) return sql.state();
  if (version > std::ssize(steps))
    return fail(formatted("the records have schema {}, and this Berth knows {}; upgrade it", version, steps.size()));
  if (!may_write) return fail("the database holds no job records of this version; `berth run --history` makes them");
  migrate(sql, steps);
  return sql.state();
}

}  // namespace berth::history
