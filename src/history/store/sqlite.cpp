#include <cerrno>
#include <map>
#include <system_error>

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "base/text.hpp"
#include "history/store/sql.hpp"

namespace berth::history {
namespace {

constexpr int busy_milliseconds = 5000;
constexpr std::size_t most_statements = 64;

class Sqlite final : public Sql {
 public:
  Sqlite(std::string path, sqlite3* database)
      : Sql(Dialect::sqlite), path_(std::move(path)), database_(database, sqlite3_close_v2) {}

  [[nodiscard]] std::unexpected<std::string> failure() const {
    return fail(formatted("{}: {}", printable(path_), sqlite3_errmsg(database_.get())));
  }

 private:
  using Statement = std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)>;

  /// Null if it is wrong.
  sqlite3_stmt* prepared(const std::string& text) {
    if (const auto known = statements_.find(text); known != statements_.end()) return known->second.get();
    if (statements_.size() >= most_statements) statements_.clear();
    sqlite3_stmt* statement = nullptr;
    if (sqlite3_prepare_v2(database_.get(), text.c_str(), -1, &statement, nullptr) != SQLITE_OK) return nullptr;
    return statements_.emplace(text, Statement(statement, sqlite3_finalize)).first->second.get();
  }

  static void bind(sqlite3_stmt* statement, const Values& values) {
    for (int index = 1; index <= sqlite3_bind_parameter_count(statement); ++index) {
      const std::string_view name = sqlite3_bind_parameter_name(statement, index);
      std::visit(Overloaded{[&](std::int64_t number) { sqlite3_bind_int64(statement, index, number); },
                            [&](double number) { sqlite3_bind_double(statement, index, number); },
                            [&](const std::string& text) {
                              sqlite3_bind_text64(statement, index, text.data(), text.size(), nullptr, SQLITE_UTF8);
                            }},
                 values.at(parse_integer(name.substr(1)).value() - 1));
    }
  }

  Result<> execute(const std::string& text, const Values& values, const OnRow& on_row) override {
    sqlite3_stmt* statement = prepared(text);
    if (statement == nullptr) return failure();
    bind(statement, values);
    auto deadline = std::chrono::steady_clock::now() + query_patience;
    const auto is_late = [](void* limit) {
      return std::chrono::steady_clock::now() > *static_cast<decltype(deadline)*>(limit) ? 1 : 0;
    };
    sqlite3_progress_handler(database_.get(), text.starts_with("SELECT") ? 10'000 : 0, is_late, &deadline);
    std::vector<std::string_view> row(sqlite3_column_count(statement));
    int step = sqlite3_step(statement);
    for (; step == SQLITE_ROW; step = sqlite3_step(statement)) {
      for (int column = 0; std::cmp_less(column, row.size()); ++column) {
        const auto* cell = reinterpret_cast<const char*>(sqlite3_column_text(statement, column));
        row[column] = cell != nullptr ? cell : "";
      }
      if (on_row) on_row(row);
    }
    Result<> result = step == SQLITE_DONE ? Result<>() : failure();
    if (step == SQLITE_INTERRUPT) result = fail("the query takes too long; narrow it to a shorter period");
    sqlite3_progress_handler(database_.get(), 0, nullptr, nullptr);
    sqlite3_reset(statement);
    return result;
  }

  std::string path_;
  std::unique_ptr<sqlite3, decltype(&sqlite3_close_v2)> database_;
  std::map<std::string, Statement> statements_;
};

/// SQLite would make it readable by all. Opening one that exists would drop this process's locks on it.
Result<> create_private(const std::string& path) {
  const int file = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
  if (file < 0 && errno != EEXIST)
    return fail(formatted("cannot create {}: {}", printable(path), std::generic_category().message(errno)));
  if (file >= 0) ::close(file);
  return {};
}

}  // namespace

Result<std::unique_ptr<Sql>> open_sqlite(const std::string& path, bool may_create) {
  if (may_create && path != in_memory) {
    if (const auto created = create_private(path); !created) return fail(created.error());
  }
  sqlite3* database = nullptr;
  const int opened = sqlite3_open_v2(path.c_str(), &database, SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  if (opened == SQLITE_CANTOPEN) {
    const int cause = sqlite3_system_errno(database);
    sqlite3_close_v2(database);
    return fail(formatted("cannot open {}: {}", printable(path), std::generic_category().message(cause)));
  }
  auto sql = std::make_unique<Sqlite>(path, database);
  if (opened != SQLITE_OK) return sql->failure();
  sqlite3_busy_timeout(database, busy_milliseconds);
  // A pod may have no other place to write.
  sql->run("PRAGMA temp_store = MEMORY");
  if (may_create) {
    for (const char* setting : {"journal_mode = WAL", "synchronous = NORMAL", "journal_size_limit = 16777216"})
      sql->run(formatted("PRAGMA {}", setting));
  }
  if (!sql->state()) return fail(sql->state().error());
  return sql;
}

}  // namespace berth::history
