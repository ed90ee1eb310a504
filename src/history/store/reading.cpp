#include <algorithm>
#include <charconv>

#include "base/text.hpp"
#include "history/store/statements.hpp"

namespace berth::history {
namespace {

using std::chrono::days;
using std::chrono::hours;

/// A WHERE clause. Whatever a user has typed goes in as a value.
class Filter {
 public:
  std::string place(Sql::Value value) {
    values_.push_back(std::move(value));
    return formatted("${}", values_.size());
  }
  void add(std::string condition) { conditions_.push_back(std::move(condition)); }
  void compare(std::string_view left, Sql::Value value) { add(formatted("{} {}", left, place(std::move(value)))); }

  void among(std::string_view column, const std::vector<std::string>& choices) {
    std::vector<std::string> places;
    places.reserve(choices.size());
    for (const std::string& choice : choices) places.push_back(place(choice));
    add(choices.empty() ? "1 = 0" : formatted("{} IN ({})", column, join(places, ", ")));
  }

  [[nodiscard]] std::string text() const { return conditions_.empty() ? "" : "WHERE " + join(conditions_, " AND "); }
  [[nodiscard]] const Sql::Values& values() const { return values_; }

 private:
  std::vector<std::string> conditions_;
  Sql::Values values_;
};

/// Unset if the query is about all.
std::optional<std::vector<std::string>> pools_for(Sql& sql, const Query& query) {
  if (!query.allowed && query.cluster.empty() && query.space.empty() && query.pool.empty()) return std::nullopt;
  std::vector<std::string> pools;
  sql.run("SELECT pool FROM berth_pools", {}, [&](Sql::Row row) {
    if (query.covers(std::string(row[0]))) pools.emplace_back(row[0]);
  });
  return pools;
}

std::string containing(std::string_view text) {
  std::string pattern = "%";
  for (const char letter : text) {
    if (letter == '%' || letter == '_' || letter == '!') pattern += '!';
    pattern += letter;
  }
  return pattern + "%";
}

double number_in(std::string_view text) {
  double number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

struct Period {
  /// Of each row, in hours.
  std::int64_t length = 0;
  std::int64_t from = 0;
  std::int64_t to = 0;
};

/// Whole days come from the days' rows, and the hours on either side from the hours'. SQLite sorts in memory what it
/// sums, so the days come a few at a time.
std::vector<Period> periods_between(Sql& sql, Time from, Time to) {
  const Time first_day = std::min<Time>(std::chrono::ceil<days>(from), to);
  const Time last_day = std::max<Time>(std::chrono::floor<days>(to), first_day);
  std::vector<Period> periods{{1, ticks(from), ticks(first_day)}, {1, ticks(last_day), ticks(to)}};
  const std::int64_t stride = ticks(first_day + days(5)) - ticks(first_day);
  for (std::int64_t next = ticks(first_day);; next = periods.back().to) {
    std::optional<std::int64_t> start;
    sql.run("SELECT at FROM berth_usage WHERE hours = 24 AND at >= $1 AND at < $2 ORDER BY at LIMIT 1",
            {next, ticks(last_day)}, [&](Sql::Row row) { start = parse_integer(row[0]); });
    if (!start) return periods;
    periods.push_back({24, *start, std::min(*start + stride, ticks(last_day))});
  }
}

}  // namespace

Page read_records(Sql& sql, const Query& query) {
  // A column in an expression has no index, so the planner takes the one that narrows most.
  const bool is_pinpoint = query.run != 0 || !query.runner.empty() || !query.job.empty();
  const bool has_better_index = is_pinpoint || query.only_open;
  const std::string at = is_pinpoint ? "at + 0" : "at";
  Filter filter;
  if (const auto pools = pools_for(sql, query))
    filter.among(has_better_index || !query.repository.empty() || pools->size() > 1 ? "pool || ''" : "pool", *pools);
  if (!query.repository.empty())
    filter.compare(has_better_index ? "repository || '' =" : "repository =", lowercase(query.repository));
  if (query.run != 0) filter.compare("run =", query.run);
  if (!query.runner.empty()) filter.compare("runner =", query.runner);
  if (!query.job.empty()) filter.compare("job =", query.job);
  if (!query.outcome.empty()) filter.compare("outcome =", query.outcome);
  const std::string cause = query.cause == "any" ? "" : query.cause;
  if (!query.cause.empty()) {
    // That only narrows the search: a mishap need not be what ended the job.
    filter.add(formatted("outcome <> 'succeeded' AND body LIKE {} ESCAPE '!'",
                         filter.place(containing(R"({"cause":")" + cause))));
  }
  if (query.only_open) filter.add("outcome IN ('waiting', 'running')");
  if (!query.text.empty())
    filter.add(formatted("title LIKE {} ESCAPE '!'", filter.place(containing(lowercase(query.text)))));
  if (query.since) filter.compare(at + " >=", ticks(*query.since));
  if (query.until) filter.compare(at + " <", ticks(*query.until));
  if (const auto cursor = split(query.cursor, ' '); cursor.size() == 2) {
    const std::string last = filter.place(parse_integer(cursor[0]).value_or(0));
    filter.add(formatted("{0} <= {1} AND ({0} < {1} OR id < {2})", at, last,
                         filter.place(parse_integer(cursor[1]).value_or(0))));
  }

  Page page;
  std::string last;
  std::int64_t rows = 0;
  // Asked for the body at once, PostgreSQL reads each record that it passes over, even where an index would do.
  sql.run(formatted("SELECT at, id, body FROM berth_jobs WHERE id IN (SELECT id FROM berth_jobs {} "
                    "ORDER BY {} DESC, id DESC LIMIT {}) ORDER BY at + 0 DESC, id DESC",
                    filter.text(), at, query.limit + 1),
          filter.values(), [&](Sql::Row row) {
            if (rows++ == query.limit) {
              page.cursor = last;
              return;
            }
            const Json body = parse_json(row[2]).value_or(Json());
            Record record = decode_record(body);
            const Mishap* fate = record.fate();
            if (query.cause.empty() || (fate != nullptr && (cause.empty() || name_of(fate->cause) == cause)))
              page.records.push_back(std::move(record));
            last = formatted("{} {}", row[0], row[1]);
          });
  return page;
}

Usage read_usage(Sql& sql, const Query& query, Time now) {
  const Time first_hour = std::chrono::floor<days>(now) - Retention::hours;
  const Time since = query.since.value_or(now - Retention::days);
  const Time until = std::max(since, query.until.value_or(now));
  Usage usage{.from = since < first_hour ? Time(std::chrono::floor<days>(since)) : std::chrono::floor<hours>(since),
              .to = until < first_hour ? Time(std::chrono::ceil<days>(until)) : std::chrono::ceil<hours>(until),
              .is_partial = query.allowed && query.pool.empty()};
  Filter filter;
  if (const auto pools = pools_for(sql, query)) filter.among("pool", *pools);
  if (!query.repository.empty()) filter.compare("LOWER(repository) =", lowercase(query.repository));

  const auto wants = [&](std::string_view name) { return std::ranges::contains(query.by, name); };
  const std::string columns =
      formatted("{}, {}, {}, {}, node_labels, idle, resource", wants("pool") || wants("cluster") ? "pool" : "''",
                wants("budget") ? "budget" : "''", wants("repository") ? "repository" : "''",
                wants("workflow") ? "workflow" : "''");
  std::map<Account, Amounts> sums;
  const auto take = [&](Sql::Row row) {
    const auto text = [&](std::size_t column) { return std::string(row[column]); };
    Amounts& sum = sums[{text(0), text(1), text(2), text(3), text(4), row[5] == "1"}];
    std::size_t column = 7;
    for (const std::string_view resource : {job_count, node_hours, {"cpu"}, {"memory"}, row[6]}) {
      if (const double amount = number_in(row[column++]); amount != 0) sum[std::string(resource)] += amount;
    }
  };
  for (const Period& period : periods_between(sql, usage.from, usage.to)) {
    sql.run(formatted("SELECT {}, SUM(jobs), SUM(node), SUM(cpu), SUM(memory), SUM(other) FROM (SELECT account, "
                      "SUM(jobs) jobs, SUM(node) node, SUM(cpu) cpu, SUM(memory) memory, SUM(other) other "
                      "FROM berth_usage WHERE hours = {} AND at >= {} AND at < {} GROUP BY account) u "
                      "JOIN berth_accounts ON id = account {} GROUP BY 1, 2, 3, 4, 5, 6, 7",
                      columns, period.length, period.from, period.to, filter.text()),
            filter.values(), take);
  }
  for (auto& [account, amounts] : sums) usage.charges.push_back({.account = account, .amounts = std::move(amounts)});
  return usage;
}

JsonObject read_charts(Sql& sql, const Query& query) {
  JsonObject charts;
  sql.run("SELECT pool, chart FROM berth_pools WHERE chart <> '' AND seen >= $1", {ticks(query.since.value_or(Time()))},
          [&](Sql::Row row) {
            if (query.covers(std::string(row[0]))) charts[row[0]] = parse_json(row[1]).value_or(Json());
          });
  return charts;
}

}  // namespace berth::history
