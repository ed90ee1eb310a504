#pragma once

#include "history/access/archive.hpp"
#include "net/server.hpp"

namespace berth::history {

/// Opens an archive to those who bring tickets, as far as those reach.
class Desk {
 public:
  static constexpr std::size_t max_body_bytes = std::size_t{4} << 20U;

  /// `key` gives nothing while there is none.
  Desk(Archive* archive, std::function<std::string()> key) : archive_(archive), key_(std::move(key)) {}

  /// POST /v1/VERB, with the request and its `tickets` as JSON.
  net::Task<net::Response> answer(net::ServerRequest request);
  /// The error is the response to send.
  net::Task<std::expected<Json, net::Response>> ask(std::string verb, JsonObject request);

 private:
  Archive* archive_;
  std::function<std::string()> key_;
};

}  // namespace berth::history
