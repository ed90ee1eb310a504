#include "bench/admission/load.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <memory>
#include <thread>

#include <openssl/ssl.h>

#include "base/text.hpp"

namespace berth::bench {
namespace {

using Connection = std::unique_ptr<BIO, decltype(&BIO_free_all)>;

Connection connect(SSL_CTX* context, std::uint16_t port) {
  Connection connection(BIO_new_ssl_connect(context), BIO_free_all);
  BIO_set_conn_hostname(connection.get(), formatted("127.0.0.1:{}", port).c_str());
  BIO_set_conn_mode(connection.get(), BIO_SOCK_NODELAY);
  if (BIO_do_handshake(connection.get()) != 1) connection.reset();
  return connection;
}

/// The whole response; empty if the connection fails.
std::string round_trip(BIO* connection, std::string_view request) {
  if (BIO_write(connection, request.data(), static_cast<int>(request.size())) != std::ssize(request)) return {};
  constexpr std::string_view length_header = "content-length: ";
  std::string response;
  for (std::array<char, 4096> buffer{};;) {
    const int count = BIO_read(connection, buffer.data(), buffer.size());
    if (count <= 0) return {};
    response.append(buffer.data(), count);
    const auto body = response.find("\r\n\r\n");
    if (body == std::string::npos) continue;
    const auto length = std::stoul(response.substr(response.find(length_header) + length_header.size(), 10));
    if (response.size() >= body + 4 + length) return response;
  }
}

}  // namespace

Seconds Timings::quantile(double fraction) const {
  return latencies.at(static_cast<std::size_t>(fraction * static_cast<double>(latencies.size() - 1)));
}

Result<Timings> send(const Load& load) {
  std::vector<std::string> requests;
  requests.reserve(load.bodies.size());
  for (const std::string& body : load.bodies) {
    requests.push_back(
        formatted("POST {}?timeout=10s HTTP/1.1\r\nHost: berth\r\nContent-Type: "
                  "application/json\r\nContent-Length: {}\r\n\r\n{}",
                  keyed_path, body.size(), body));
  }
  const std::unique_ptr<SSL_CTX, decltype(&SSL_CTX_free)> context(SSL_CTX_new(TLS_client_method()), SSL_CTX_free);
  std::vector<Connection> connections;
  while (std::ssize(connections) < load.connections) {
    if (!connections.emplace_back(connect(context.get(), load.port))) return fail("cannot connect to the webhook");
  }

  Timings timings{.latencies = std::vector<Seconds>(load.requests)};
  std::atomic<int> next = 0;
  std::atomic<int> wrong = 0;
  const auto start = Clock::now();
  const auto work = [&](BIO* connection) {
    for (int index = next++; index < load.requests; index = next++) {
      const auto due =
          load.rate > 0 ? start + std::chrono::ceil<Clock::duration>(Seconds(index / load.rate)) : Clock::now();
      std::this_thread::sleep_until(due);
      const std::string response = round_trip(connection, requests[index % requests.size()]);
      timings.latencies[index] = Clock::now() - due;
      if (!response.contains(load.expected)) ++wrong;
    }
  };
  std::vector<std::jthread> threads;
  threads.reserve(connections.size());
  for (const Connection& connection : connections) threads.emplace_back(work, connection.get());
  threads.clear();
  timings.elapsed = Clock::now() - start;
  if (wrong > 0) return fail(formatted("{} of {} answers lack {}", wrong.load(), load.requests, load.expected));
  std::ranges::sort(timings.latencies);
  return timings;
}

}  // namespace berth::bench
