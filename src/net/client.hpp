#pragma once

#include <expected>
#include <functional>
#include <memory>
#include <vector>

#include "net/http.hpp"
#include "net/task.hpp"

namespace berth::net {

/// How to reach a server. Certificates and keys are PEM text.
struct Transport {
  /// Trusted in place of the system's roots, or beside them with `keep_system_roots`.
  std::string ca;
  bool keep_system_roots = false;
  bool skip_verification = false;
  /// The name that the certificate must bear, where that is not the URL's host.
  std::string server_name;
  std::string client_certificate;
  std::string client_key;
  /// Unset: as the environment's proxy variables say, which never apply to loopback. Empty: none.
  std::optional<std::string> proxy;
  std::string no_proxy;

  bool operator==(const Transport&) const = default;
};

using HeaderList = std::vector<std::pair<std::string, std::string>>;

struct Request {
  std::string method = "GET";
  std::string url;
  Headers headers;
  std::string body;
  std::shared_ptr<const Transport> transport;
  Duration timeout = 30s;
  std::size_t max_body = std::size_t{16} << 20U;
  /// Takes a successful reply piece by piece instead of Response::body, starting with an empty piece when the headers
  /// are in. Returning false ends the request. It runs inside libcurl, so it must not start or cancel a request.
  std::function<bool(std::string_view)> on_data;
  /// Asked about the numeric address of each new connection, so that DNS cannot change its answer after a check.
  bool (*is_forbidden)(std::string_view address) = nullptr;
  /// For a name that is sent more than once.
  HeaderList repeated_headers;
};

struct TransportError {
  enum class Kind { network, timeout, certificate, too_large, invalid };
  Kind kind = Kind::network;
  /// Never holds a header, a body or a query.
  std::string message;
};

using Reply = std::expected<Response, TransportError>;

/// Sends requests over a pool of connections, by HTTP/2 where the server has it. It follows no redirect.
/// It must outlive its requests.
class HttpClient {
 public:
  HttpClient();
  HttpClient(const HttpClient&) = delete;
  HttpClient& operator=(const HttpClient&) = delete;
  ~HttpClient();

  Task<Reply> send(Request request);
  /// From now on a request is sent only while `is_open` holds.
  void fence(std::function<bool()> is_open) { is_open_ = std::move(is_open); }

 private:
  class Multi;
  std::unique_ptr<Multi> multi_;
  std::function<bool()> is_open_;
};

}  // namespace berth::net
