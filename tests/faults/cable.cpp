#include "tests/faults/cable.hpp"

#include <array>
#include <future>
#include <list>

#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.hpp"

namespace berth::e2e {
namespace {

constexpr int stop_check_ms = 100;

sockaddr_in loopback(int port) {
  return {
      .sin_family = AF_INET, .sin_port = htons(static_cast<std::uint16_t>(port)), .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

/// A receiver that is paused must not keep the cable from stopping.
bool send_all(const std::stop_token& stop, int socket, std::string_view bytes) {
  while (!bytes.empty() && !stop.stop_requested()) {
    pollfd writable{.fd = socket, .events = POLLOUT};
    if (::poll(&writable, 1, stop_check_ms) <= 0) continue;
    const ssize_t sent = ::send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0 && errno != EAGAIN) return false;
    bytes.remove_prefix(std::max<ssize_t>(sent, 0));
  }
  return bytes.empty();
}

}  // namespace

Cable::Cable(std::string_view server_url)
    : listener_(::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)),
      server_port_(static_cast<int>(parse_integer(server_url.substr(server_url.rfind(':') + 1)).value())) {
  sockaddr_in address = loopback(0);
  socklen_t size = sizeof address;
  auto* generic = reinterpret_cast<sockaddr*>(&address);
  EXPECT_TRUE(::bind(listener_, generic, size) == 0 && ::listen(listener_, SOMAXCONN) == 0 &&
              ::getsockname(listener_, generic, &size) == 0);
  url_ = formatted("{}:{}", server_url.substr(0, server_url.rfind(':')), ntohs(address.sin_port));
  acceptor_ = std::jthread([this](const std::stop_token& stop) { accept_all(stop); });
}

Cable::~Cable() {
  acceptor_ = {};
  ::close(listener_);
}

void Cable::unplug() {
  unplugged_ = true;
  silence();
}

void Cable::accept_all(const std::stop_token& stop) {
  std::list<std::future<void>> connections;
  while (!stop.stop_requested()) {
    pollfd waiting{.fd = listener_, .events = POLLIN};
    if (::poll(&waiting, 1, stop_check_ms) <= 0) continue;
    const int client = ::accept4(listener_, nullptr, nullptr, SOCK_CLOEXEC);
    if (client < 0) continue;
    connections.remove_if(
        [](const auto& each) { return each.wait_for(std::chrono::seconds(0)) == std::future_status::ready; });
    connections.push_back(std::async(std::launch::async, [this, stop, client] {
      const int server = ::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
      const int yes = 1;
      for (const int end : {client, server}) ::setsockopt(end, IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
      const sockaddr_in address = loopback(server_port_);
      if (::connect(server, reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
        carry(stop, client, server);
      ::close(client);
      ::close(server);
    }));
  }
}

bool Cable::takes_cut() {
  int left = cuts_left_;
  while (left > 0 && !cuts_left_.compare_exchange_weak(left, left - 1)) continue;
  return left > 0;
}

bool Cable::pass_on(const std::stop_token& stop, std::string_view bytes, int to, bool is_reply) {
  // Of a reply with a JSON body, the headers arrive whole.
  const std::size_t body = bytes.find('{');
  const bool is_cut = is_reply && body != std::string_view::npos && takes_cut();
  return send_all(stop, to, is_cut ? bytes.substr(0, (body + bytes.size()) / 2) : bytes) && !is_cut;
}

void Cable::carry(const std::stop_token& stop, int client, int server) {
  const int era = unplugged_ ? -1 : era_.load();
  bool has_lost_data = false;
  std::array<pollfd, 2> ends{{{.fd = client, .events = POLLIN}, {.fd = server, .events = POLLIN}}};
  std::array<char, 65'536> buffer{};
  while (!stop.stop_requested() && (ends[0].fd >= 0 || ends[1].fd >= 0)) {
    if (::poll(ends.data(), ends.size(), stop_check_ms) <= 0) continue;
    for (pollfd& from : ends) {
      if (from.revents == 0) continue;
      const ssize_t count = ::recv(from.fd, buffer.data(), buffer.size(), 0);
      if (era != era_) {
        if (count <= 0) from.fd = -1;
        if (count > 0 && !std::exchange(has_lost_data, true)) ++silenced_;
        continue;
      }
      const bool is_reply = from.fd == server;
      const int to = is_reply ? client : server;
      if (count <= 0 || !pass_on(stop, std::string_view(buffer.data(), count), to, is_reply)) return;
    }
  }
}

}  // namespace berth::e2e
