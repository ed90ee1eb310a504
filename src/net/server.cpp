#include "net/server.hpp"

#include <list>
#include <set>
#include <variant>

#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ssl.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <sys/socket.h>

#include "base/text.hpp"
#include "net/loop.hpp"

namespace berth::net {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using boost::system::error_code;
using Parser = http::request_parser<http::string_body>;
using Completion = std::function<void(error_code, std::size_t)>;

constexpr std::uint32_t max_header_bytes = 32 << 10;
constexpr std::size_t read_size = 16 << 10;

ServerRequest to_request(http::request<http::string_body> message) {
  const std::string_view target = message.target();
  const auto question = target.find('?');
  ServerRequest request{.method = message.method_string(), .path = std::string(target.substr(0, question))};
  if (question != std::string_view::npos) request.query = parse_query(target.substr(question + 1));
  for (const auto& field : message) request.headers[lowercase(field.name_string())] = field.value();
  request.body = std::move(message.body());
  return request;
}

std::string to_wire(const Response& response, bool keep_alive, bool with_body) {
  const std::string_view phrase = http::obsolete_reason(http::int_to_status(response.status));
  std::string wire = formatted("HTTP/1.1 {} {}\r\n", response.status, phrase);
  for (const auto& [name, value] : response.headers) wire += formatted("{}: {}\r\n", name, printable(value, 8192));
  if (response.status != 204) wire += formatted("content-length: {}\r\n", response.body.size());
  if (!keep_alive) wire += "connection: close\r\n";
  wire += "\r\n";
  if (with_body) wire += response.body;
  return wire;
}

/// What the connections of one server share. It outlives the server until their last handler has run.
struct Site {
  ServerOptions options;
  Handler handler;
  std::shared_ptr<asio::ssl::context> tls;
  std::set<class Connection*> connections;
  /// Those that `admits` has not accepted yet, oldest first.
  std::list<class Connection*> strangers;
};

Result<std::shared_ptr<asio::ssl::context>> tls_context(std::string_view certificate, std::string_view key) {
  auto context = std::make_shared<asio::ssl::context>(asio::ssl::context::tls_server);
  SSL_CTX_set_min_proto_version(context->native_handle(), TLS1_2_VERSION);
  if (certificate.empty() && key.empty()) return context;
  // Otherwise OpenSSL would ask the terminal for an encrypted key's passphrase.
  context->set_password_callback([](std::size_t, asio::ssl::context::password_purpose) { return std::string(); });
  error_code error;
  if (context->use_certificate_chain(asio::buffer(certificate), error)) return fail("the certificate is not valid PEM");
  if (context->use_private_key(asio::buffer(key), asio::ssl::context::pem, error) ||
      SSL_CTX_check_private_key(context->native_handle()) != 1) {
    return fail("the key is not the certificate's, in unencrypted PEM");
  }
  return context;
}

/// Reads all the time, also while a handler runs, so that it sees the client hang up.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  Connection(tcp::socket socket, std::shared_ptr<Site> site) : site_(std::move(site)), socket_(std::move(socket)) {
    site_->connections.insert(this);
    if (site_->options.admits) as_stranger_ = site_->strangers.insert(site_->strangers.end(), this);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection() {
    leave_strangers();
    site_->connections.erase(this);
  }

  void start() {
    await_request();
    if (!site_->tls) {
      read();
      return;
    }
    context_ = site_->tls;
    tls_.emplace(socket_, *context_);
    tls_->async_handshake(asio::ssl::stream_base::server,
                          [self = shared_from_this()](error_code error) { error ? self->close() : self->read(); });
  }

  void close() {
    leave_strangers();
    handling_.cancel();
    deadline_.cancel();
    error_code ignored;
    std::ignore = socket_.close(ignored);
  }

 private:
  void leave_strangers() {
    if (as_stranger_) site_->strangers.erase(*std::exchange(as_stranger_, std::nullopt));
  }

  /// False once the headers are in, if their path is not to be served.
  bool is_admitted() {
    if (!site_->options.admits || !parser_->is_header_done()) return true;
    const std::string_view target = parser_->get().target();
    if (!site_->options.admits(target.substr(0, target.find('?')))) return false;
    leave_strangers();
    return true;
  }

  void close_after(Duration delay) {
    deadline_.after(delay, [this] { close(); });
  }

  void await_request() {
    parser_.emplace();
    parser_->header_limit(max_header_bytes);
    parser_->body_limit(site_->options.max_body);
    parser_->eager(true);
    close_after(site_->options.io_timeout);
  }

  void read() {
    const Completion done = [self = shared_from_this()](error_code error, std::size_t count) {
      self->buffer_.commit(count);
      if (self->closing_) self->buffer_.clear();
      if (error || !self->socket_.is_open() ||
          self->buffer_.size() > self->site_->options.max_body + max_header_bytes) {
        self->close();
        return;
      }
      self->parse();
      self->read();
    };
    const auto space = buffer_.prepare(read_size);
    tls_ ? tls_->async_read_some(space, done) : socket_.async_read_some(space, done);
  }

  void parse() {
    while (parser_ && buffer_.size() > 0) {
      error_code error;
      buffer_.consume(parser_->put(buffer_.data(), error));
      if (!is_admitted()) {
        parser_.reset();
        write(text_response(404, "not found\n"), false, true);
        return;
      }
      if (error == http::error::need_more) return;
      if (error) {
        parser_.reset();
        write(error == http::error::body_limit
                  ? text_response(413, formatted("the body is larger than {} bytes\n", site_->options.max_body))
                  : text_response(400, "malformed HTTP request\n"),
              false, true);
      } else if (parser_->is_done()) {
        const bool keep_alive = parser_->get().keep_alive();
        ServerRequest request = to_request(parser_->release());
        parser_.reset();
        deadline_.cancel();
        handling_.spawn(answer(std::move(request), keep_alive));
      }
    }
  }

  Task<> answer(ServerRequest request, bool keep_alive) {
    const bool with_body = request.method != "HEAD";
    Response response;
    try {
      response = co_await site_->handler(std::move(request));
    } catch (...) {
      report_exception();
      response = text_response(500, "internal error\n");
    }
    response.status == 0 ? close_after(0s) : write(response, keep_alive, with_body);
  }

  void write(const Response& response, bool keep_alive, bool with_body) {
    outgoing_ = to_wire(response, keep_alive, with_body);
    closing_ = !keep_alive;
    close_after(site_->options.io_timeout);
    const Completion done = [self = shared_from_this()](error_code error, std::size_t) {
      if (error || !self->socket_.is_open()) {
        self->close();
      } else if (self->closing_) {
        // Closing with unread input would reset the connection before the client has read the answer.
        ::shutdown(self->socket_.native_handle(), SHUT_WR);
        self->close_after(2s);
      } else {
        self->await_request();
        self->parse();
      }
    };
    const auto bytes = asio::buffer(std::string_view(outgoing_));
    tls_ ? asio::async_write(*tls_, bytes, done) : asio::async_write(socket_, bytes, done);
  }

  std::shared_ptr<Site> site_;
  tcp::socket socket_;
  std::shared_ptr<asio::ssl::context> context_;
  std::optional<asio::ssl::stream<tcp::socket&>> tls_;
  boost::beast::flat_buffer buffer_;
  std::optional<Parser> parser_;
  std::optional<std::list<Connection*>::iterator> as_stranger_;
  std::string outgoing_;
  bool closing_ = false;
  Timer deadline_;
  Scope handling_;
};

class Listener final : public HttpServer {
 public:
  Listener(const tcp::endpoint& endpoint, std::shared_ptr<Site> site)
      : site_(std::move(site)), acceptor_(std::make_shared<tcp::acceptor>(io(), endpoint)) {
    accept();
  }
  ~Listener() override {
    for (Connection* connection : site_->connections) connection->close();
  }

  [[nodiscard]] std::uint16_t port() const override { return acceptor_->local_endpoint().port(); }

  Result<> set_certificate(std::string_view certificate, std::string_view key) override {
    return tls_context(certificate, key).transform([this](auto context) { site_->tls = std::move(context); });
  }

 private:
  void accept() {
    acceptor_->async_accept([this, alive = std::weak_ptr(acceptor_)](error_code error, tcp::socket socket) {
      if (alive.expired()) return;
      if (error) {
        // Out of file descriptors, most likely; trying again at once would spin.
        pause_.after(100ms, [this] { accept(); });
        return;
      }
      const bool is_full = site_->connections.size() >= site_->options.max_connections;
      if (!is_full || !site_->strangers.empty()) {
        if (is_full) site_->strangers.front()->close();
        std::ignore = socket.set_option(tcp::no_delay(true), error);
        std::make_shared<Connection>(std::move(socket), site_)->start();
      }
      accept();
    });
  }

  std::shared_ptr<Site> site_;
  std::shared_ptr<tcp::acceptor> acceptor_;
  Timer pause_;
};

}  // namespace

Result<ListenAddress> parse_listen_address(std::string_view text) {
  const bool is_any = text.starts_with(':');
  const auto url = parse_url(formatted("http://{}{}", is_any ? "0.0.0.0" : "", text));
  const std::string host = !url ? "" : url->host == "localhost" ? "127.0.0.1" : std::string(trim(url->host, "[]"));
  const auto port = parse_integer(text.substr(text.rfind(':') + 1));
  boost::system::error_code no_address;
  asio::ip::make_address(host, no_address);
  if (no_address || !port || !text.contains(':') || text.find_first_of("@/?#") != std::string_view::npos)
    return fail(formatted("\"{}\" is not an address such as :8080 or 127.0.0.1:8080", printable(text, 60)));
  return ListenAddress{.host = is_any ? "" : host, .port = static_cast<std::uint16_t>(*port)};
}

Result<std::unique_ptr<HttpServer>> HttpServer::listen(ServerOptions options, Handler handler) {
  const auto address = parse_listen_address(options.address);
  if (!address) return fail(address.error());
  const auto site = std::make_shared<Site>(std::move(options), std::move(handler));
  if (site->options.tls || !site->options.certificate.empty()) {
    auto context = tls_context(site->options.certificate, site->options.key);
    if (!context) return fail(formatted("cannot serve TLS on {}: {}", site->options.address, context.error()));
    site->tls = std::move(*context);
  }
  try {
    if (!address->host.empty()) {
      return std::make_unique<Listener>(tcp::endpoint(asio::ip::make_address(address->host), address->port), site);
    }
    // The IPv6 wildcard takes IPv4 too, but not every kernel has IPv6.
    error_code no_ipv6;
    std::ignore = tcp::socket(io()).open(tcp::v6(), no_ipv6);
    return std::make_unique<Listener>(tcp::endpoint(no_ipv6 ? tcp::v4() : tcp::v6(), address->port), site);
  } catch (const boost::system::system_error& error) {
    return fail(formatted("cannot listen on {}: {}", site->options.address, error.code().message()));
  }
}

}  // namespace berth::net
