#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "base/result.hpp"

namespace berth::history {

/// A connection to SQLite or PostgreSQL. Its calls block. After a failure it runs nothing more, so a series of
/// statements needs one check, and closing it rolls back.
class Sql {
 public:
  using Value = std::variant<std::int64_t, double, std::string>;
  using Values = std::vector<Value>;
  using Row = std::span<const std::string_view>;
  using OnRow = std::function<void(Row)>;

  enum class Dialect { sqlite, postgres };

  explicit Sql(Dialect dialect) : dialect_(dialect) {}
  Sql(const Sql&) = delete;
  Sql& operator=(const Sql&) = delete;
  virtual ~Sql() = default;

  /// One statement, in which $1, $2 and so on stand for the values.
  void run(const std::string& statement, const Values& values = {}, const OnRow& on_row = {}) {
    if (state_) state_ = execute(statement, values, on_row);
  }
  [[nodiscard]] const Result<>& state() const { return state_; }
  [[nodiscard]] Dialect dialect() const { return dialect_; }

 private:
  virtual Result<> execute(const std::string& statement, const Values& values, const OnRow& on_row) = 0;

  Dialect dialect_;
  Result<> state_;
};

/// For a query, as others wait behind it.
inline constexpr std::chrono::seconds query_patience{15};
inline constexpr std::string_view in_memory = ":memory:";

Result<std::unique_ptr<Sql>> open_sqlite(const std::string& path, bool may_create);
/// No error quotes the URL, which may hold a password.
Result<std::unique_ptr<Sql>> open_postgres(const std::string& url);
Result<> check_postgres_url(const std::string& url);

/// Makes or migrates the tables. A reader only checks that they are as it expects.
Result<> prepare_schema(Sql& sql, bool may_write);

}  // namespace berth::history
