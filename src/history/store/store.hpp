#pragma once

#include "history/query.hpp"
#include "history/store/sql.hpp"

namespace berth::history {

struct Retention {
  /// Of records.
  Duration age = std::chrono::days(90);
  std::int64_t records = 5'000'000;

  /// Of usage.
  static constexpr std::chrono::days hours{40};
  static constexpr std::chrono::days days{800};
};

bool is_postgres_url(std::string_view location);

/// Job records and usage in SQLite or PostgreSQL. Its calls block. It connects when it is first used, and again after a
/// failure.
class Store {
 public:
  /// `location` is a file or a URL. Without `retention` it only reads, and creates nothing.
  Store(std::string location, std::optional<Retention> retention)
      : location_(std::move(location)), retention_(retention) {}

  /// It also removes some of what has outlived the retention.
  Result<> put(const Batch& batch, Time now);
  Result<Page> find(const Query& query);
  Result<Usage> usage(const Query& query, Time now);
  /// By pool.
  Result<JsonObject> charts(const Query& query);

 private:
  Result<> attempt(const std::function<void(Sql&)>& work);

  std::string location_;
  std::optional<Retention> retention_;
  std::unique_ptr<Sql> sql_;
  Time prune_at_;
};

}  // namespace berth::history
