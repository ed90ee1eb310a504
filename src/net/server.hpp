#pragma once

#include <cstdint>
#include <functional>
#include <memory>

#include "net/http.hpp"
#include "net/task.hpp"

namespace berth::net {

struct ServerRequest {
  std::string method;
  /// Still percent-encoded.
  std::string path;
  StringMap query;
  Headers headers;
  std::string body;
};

/// The task is cancelled if the client hangs up first. Status 0 drops the connection without an answer.
using Handler = std::function<Task<Response>(ServerRequest)>;

struct ServerOptions {
  /// "127.0.0.1:8080", "[::1]:8080", or ":8080" for all interfaces. Port 0 picks a free one.
  std::string address = "127.0.0.1:0";
  /// A larger body gets 413.
  std::size_t max_body = std::size_t{1} << 20U;
  std::size_t max_connections = 1024;
  /// For reading one request, idle time included, and for writing one response.
  Duration io_timeout = 60s;
  /// PEM. With them the server speaks TLS.
  std::string certificate;
  std::string key;
  /// It speaks TLS without them too, and handshakes fail until HttpServer::set_certificate is called.
  bool tls = false;
  /// Asked about each request's path before its body is read. If it says no, the answer is 404 and the connection
  /// ends. A connection that it has never said yes to gives way to a new one at `max_connections`.
  std::function<bool(std::string_view path)> admits;
};

struct ListenAddress {
  /// Empty for all interfaces.
  std::string host;
  std::uint16_t port = 0;
};

Result<ListenAddress> parse_listen_address(std::string_view text);

/// An HTTP/1.1 server. Destroying it closes its connections.
class HttpServer {
 public:
  static Result<std::unique_ptr<HttpServer>> listen(ServerOptions options, Handler handler);

  HttpServer() = default;
  HttpServer(const HttpServer&) = delete;
  HttpServer& operator=(const HttpServer&) = delete;
  virtual ~HttpServer() = default;

  [[nodiscard]] virtual std::uint16_t port() const = 0;
  /// For connections from now on. After an error the old certificate stays.
  virtual Result<> set_certificate(std::string_view certificate, std::string_view key) = 0;
};

}  // namespace berth::net
