#include <array>
#include <cerrno>
#include <chrono>

#include <libpq-fe.h>
#include <poll.h>

#include "base/text.hpp"
#include "history/store/sql.hpp"
#include "net/redact.hpp"

namespace berth::history {
namespace {

/// A server that has stopped may keep its connections open.
constexpr std::chrono::milliseconds silence_patience = std::chrono::seconds(20);

class Postgres final : public Sql {
 public:
  explicit Postgres(PGconn* connection) : Sql(Dialect::postgres), connection_(connection, PQfinish) {}

  [[nodiscard]] std::unexpected<std::string> failure(const char* message = nullptr) const {
    const char* password = PQpass(connection_.get());
    const std::string_view words = trim(message != nullptr ? message : PQerrorMessage(connection_.get()));
    return fail("PostgreSQL: " + printable(net::without_secret(words, password != nullptr ? password : ""), 300));
  }

 private:
  using Reply = std::unique_ptr<PGresult, decltype(&PQclear)>;

  /// Until the statement has been sent and its next result has come.
  Result<> await_result() {
    PGconn* connection = connection_.get();
    while (true) {
      const int unsent = PQflush(connection);
      if (unsent < 0) return failure();
      if (unsent == 0 && PQisBusy(connection) == 0) return {};
      pollfd socket{.fd = PQsocket(connection), .events = static_cast<short>(POLLIN | (unsent > 0 ? POLLOUT : 0))};
      if (::poll(&socket, 1, static_cast<int>(silence_patience.count())) == 0) return failure("the server is silent");
      if (PQconsumeInput(connection) == 0) return failure();
    }
  }

  static void read_rows(const PGresult* reply, const OnRow& on_row) {
    std::vector<std::string_view> row(PQnfields(reply));
    for (int number = 0; on_row && number < PQntuples(reply); ++number) {
      for (int column = 0; column < PQnfields(reply); ++column) row[column] = PQgetvalue(reply, number, column);
      on_row(row);
    }
  }

  Result<> execute(const std::string& statement, const Values& values, const OnRow& on_row) override {
    std::vector<std::string> texts;
    std::vector<const char*> pointers;
    texts.reserve(values.size());
    pointers.reserve(values.size());
    for (const Value& value : values) {
      texts.push_back(std::visit([](const auto& it) { return formatted("{}", it); }, value));
      pointers.push_back(texts.back().c_str());
    }
    if (PQsendQueryParams(connection_.get(), statement.c_str(), static_cast<int>(values.size()), nullptr,
                          pointers.data(), nullptr, nullptr, 0) == 0)
      return failure();
    while (true) {
      if (Result<> ready = await_result(); !ready) return ready;
      const Reply reply(PQgetResult(connection_.get()), PQclear);
      if (!reply) return {};
      if (PQresultStatus(reply.get()) == PGRES_FATAL_ERROR)
        return failure(PQresultErrorField(reply.get(), PG_DIAG_MESSAGE_PRIMARY));
      read_rows(reply.get(), on_row);
    }
  }

  std::unique_ptr<PGconn, decltype(&PQfinish)> connection_;
};

}  // namespace

Result<> check_postgres_url(const std::string& url) {
  const std::unique_ptr<PQconninfoOption, decltype(&PQconninfoFree)> options(PQconninfoParse(url.c_str(), nullptr),
                                                                             PQconninfoFree);
  bool is_sound = options != nullptr;
  // Part of a password would be taken for one of these, and errors name them.
  for (const PQconninfoOption* option = options.get(); is_sound && option->keyword != nullptr; ++option) {
    const std::string_view key = option->keyword;
    if (option->val != nullptr && (key == "host" || key == "port" || key == "dbname"))
      is_sound = !std::string_view(option->val).contains('@');
  }
  if (is_sound) return {};
  return fail("not a URL such as postgresql://USER:PASSWORD@HOST/DATABASE; percent-encode @, /, ? and % in a password");
}

Result<std::unique_ptr<Sql>> open_postgres(const std::string& url) {
  if (const auto checked = check_postgres_url(url); !checked) return fail(checked.error());
  // The URL comes last, so what it says wins.
  const std::array<const char*, 5> keys{"connect_timeout", "application_name", "client_encoding", "dbname", nullptr};
  const std::array<const char*, 5> values{"10", "berth", "UTF8", url.c_str(), nullptr};
  PGconn* connection = PQconnectdbParams(keys.data(), values.data(), 1);
  auto sql = std::make_unique<Postgres>(connection);
  if (PQstatus(connection) != CONNECTION_OK || PQsetnonblocking(connection, 1) != 0) return sql->failure();
  PQsetNoticeProcessor(connection, [](void*, const char*) {}, nullptr);
  sql->run(formatted("SET statement_timeout = '{}s'", query_patience.count()));
  // A writer that vanishes in mid-batch would keep its cluster's lock for hours, until TCP gives up.
  sql->run(formatted("SET idle_in_transaction_session_timeout = '{}s'", query_patience.count() * 2 / 3));
  return sql;
}

}  // namespace berth::history
