#pragma once

#include "history/store/store.hpp"
#include "net/client.hpp"
#include "net/task.hpp"
#include "net/worker.hpp"

namespace berth::history {

/// A store as the event loop sees it, wherever it is.
class Archive {
 public:
  Archive() = default;
  Archive(const Archive&) = delete;
  Archive& operator=(const Archive&) = delete;
  virtual ~Archive() = default;

  /// "put" takes a Batch. "find", "usage" and "charts" take a Query.
  virtual net::Task<Result<Json>> ask(std::string verb, JsonObject request) = 0;

  net::Task<Result<Page>> find(Query query);
  /// Page after page, up to `most`.
  net::Task<Result<Page>> find_all(Query query, std::int64_t most);
  net::Task<Result<Usage>> usage(Query query);
};

/// Opens the database itself. Reading has a thread of its own, so that no report holds up records.
class LocalArchive final : public Archive {
 public:
  LocalArchive(const std::string& location, std::optional<Retention> retention);

  net::Task<Result<Json>> ask(std::string verb, JsonObject request) override;

 private:
  struct Lane {
    std::shared_ptr<Store> store;
    net::Worker worker;
  };

  Lane writing_;
  /// Unset where one connection has to do.
  std::optional<Lane> reading_;
};

/// Asks a Desk.
class RemoteArchive final : public Archive {
 public:
  using Tickets = std::function<std::vector<std::string>()>;

  RemoteArchive(std::string url, Tickets tickets) : url_(std::move(url)), tickets_(std::move(tickets)) {}

  net::Task<Result<Json>> ask(std::string verb, JsonObject request) override;

 private:
  std::string url_;
  Tickets tickets_;
  net::HttpClient http_;
};

bool is_http_url(std::string_view location);
/// Says what is wrong with a file's name or a URL, without quoting it.
Result<> check_location(const std::string& location);

}  // namespace berth::history
