#include "net/client.hpp"

#include <unordered_map>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "net/transfer.hpp"

namespace berth::net {

/// Drives libcurl's multi interface from the event loop.
class HttpClient::Multi {
 public:
  Multi() {
    curl_multi_setopt(handle_, CURLMOPT_SOCKETFUNCTION, &on_socket);
    curl_multi_setopt(handle_, CURLMOPT_SOCKETDATA, this);
    curl_multi_setopt(handle_, CURLMOPT_TIMERFUNCTION, &on_timer);
    curl_multi_setopt(handle_, CURLMOPT_TIMERDATA, this);
  }
  Multi(const Multi&) = delete;
  Multi& operator=(const Multi&) = delete;
  ~Multi() { curl_multi_cleanup(handle_); }

  [[nodiscard]] CURLM* handle() const { return handle_; }

 private:
  using Descriptor = boost::asio::posix::stream_descriptor;

  struct Socket {
    Descriptor descriptor;
    int wanted = 0;
    int waiting = 0;

    explicit Socket(curl_socket_t fd) : descriptor(io(), fd) {}
    Socket(const Socket&) = delete;
    Socket& operator=(const Socket&) = delete;
    ~Socket() { descriptor.release(); }  // libcurl closes it
  };

  static int on_socket(CURL* /*transfer*/, curl_socket_t fd, int wanted, void* self, void* /*socket_data*/) {
    auto& multi = *static_cast<Multi*>(self);
    if (wanted == CURL_POLL_REMOVE) {
      multi.sockets_.erase(fd);
      return 0;
    }
    auto& socket = multi.sockets_[fd];
    if (!socket) socket = std::make_shared<Socket>(fd);
    socket->wanted = wanted;
    multi.await(socket, CURL_POLL_IN);
    multi.await(socket, CURL_POLL_OUT);
    return 0;
  }

  static int on_timer(CURLM* /*handle*/, long milliseconds, void* self) {
    auto& multi = *static_cast<Multi*>(self);
    if (milliseconds < 0) {
      multi.timer_.cancel();
    } else {
      multi.timer_.after(Duration(milliseconds), [&multi] { multi.advance(CURL_SOCKET_TIMEOUT, 0); });
    }
    return 0;
  }

  void await(const std::shared_ptr<Socket>& socket, int direction) {
    if ((socket->wanted & direction) == 0 || (socket->waiting & direction) != 0) return;
    socket->waiting |= direction;
    const bool reading = direction == CURL_POLL_IN;
    socket->descriptor.async_wait(reading ? Descriptor::wait_read : Descriptor::wait_write,
                                  [this, weak = std::weak_ptr(socket), direction, reading](boost::system::error_code) {
                                    curl_socket_t fd = CURL_SOCKET_BAD;
                                    if (const auto ready = weak.lock()) {
                                      ready->waiting &= ~direction;
                                      fd = ready->descriptor.native_handle();
                                    }
                                    if (fd == CURL_SOCKET_BAD) return;
                                    advance(fd, reading ? CURL_CSELECT_IN : CURL_CSELECT_OUT);
                                    if (const auto still_open = weak.lock()) await(still_open, direction);
                                  });
  }

  void advance(curl_socket_t fd, int events) {
    int count = 0;
    curl_multi_socket_action(handle_, fd, events, &count);
    while (const CURLMsg* message = curl_multi_info_read(handle_, &count)) {
      const CURLcode code = message->data.result;
      Transfer::of(message->easy_handle).finish(code);
      // Silence may mean a dead connection, which HTTP/2 would go on sharing. Later requests get a new one.
      if (code == CURLE_OPERATION_TIMEDOUT) curl_multi_setopt(handle_, CURLMOPT_NETWORK_CHANGED, CURLMNWC_CLEAR_CONNS);
    }
  }

  Timer timer_;
  std::unordered_map<curl_socket_t, std::shared_ptr<Socket>> sockets_;
  CURLM* handle_ = curl_multi_init();
};

HttpClient::HttpClient() : multi_(std::make_unique<Multi>()) {}
HttpClient::~HttpClient() = default;

Task<Reply> HttpClient::send(Request request) {
  Transfer transfer(std::move(request), &is_open_);
  co_return co_await transfer.perform(multi_->handle());
}

}  // namespace berth::net
