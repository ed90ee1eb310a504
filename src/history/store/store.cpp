#include "history/store/store.hpp"

#include "history/store/statements.hpp"

namespace berth::history {
namespace {

constexpr Duration prune_spacing = 1min;

}  // namespace

bool is_postgres_url(std::string_view location) {
  return location.starts_with("postgresql://") || location.starts_with("postgres://");
}

Result<> Store::attempt(const std::function<void(Sql&)>& work) {
  // A server may have closed a connection that lay idle, so that one gets a second try. All work can be repeated.
  for (bool is_fresh = !sql_;; is_fresh = true) {
    if (!sql_) {
      auto opened =
          is_postgres_url(location_) ? open_postgres(location_) : open_sqlite(location_, retention_.has_value());
      if (!opened) return fail(opened.error());
      if (Result<> prepared = prepare_schema(**opened, retention_.has_value()); !prepared) return prepared;
      sql_ = std::move(*opened);
    }
    work(*sql_);
    Result<> state = sql_->state();
    if (!state) sql_.reset();
    if (state || is_fresh) return state;
  }
}

Result<> Store::put(const Batch& batch, Time now) {
  if (!retention_) return fail("the store is open for reading only");
  return attempt([&](Sql& sql) {
    // First, as that may be what makes room on a full disk.
    if (now >= prune_at_ && prune(sql, *retention_, now)) prune_at_ = now + prune_spacing;
    write_batch(sql, batch, now);
  });
}

Result<Page> Store::find(const Query& query) {
  Page page;
  return attempt([&](Sql& sql) { page = read_records(sql, query); }).transform([&] { return std::move(page); });
}

Result<Usage> Store::usage(const Query& query, Time now) {
  Usage usage;
  return attempt([&](Sql& sql) { usage = read_usage(sql, query, now); }).transform([&] { return std::move(usage); });
}

Result<JsonObject> Store::charts(const Query& query) {
  JsonObject charts;
  return attempt([&](Sql& sql) { charts = read_charts(sql, query); }).transform([&] { return std::move(charts); });
}

}  // namespace berth::history
