#pragma once

#include <deque>

#include "net/client.hpp"
#include "net/loop.hpp"
#include "net/server.hpp"

namespace berth::control {

/// Gets a `workflow_job` delivery to whoever runs the pools. GitHub never sends one twice, so while nobody can take it,
/// as during a hand-over or a start, it is kept.
class Relay {
 public:
  static constexpr std::size_t max_kept_bytes = std::size_t{32} << 20U;

  struct Wiring {
    /// Nothing while this process cannot count deliveries itself.
    std::function<std::optional<net::Response>(const net::ServerRequest&)> receive;
    /// The leader's address for them, if another replica leads.
    std::function<std::string()> leader;
  };

  explicit Relay(Wiring wiring) : wiring_(std::move(wiring)) {}

  net::Task<net::Response> take(net::ServerRequest request);
  /// Ends when nothing is kept.
  net::Task<> drain();

 private:
  net::Task<std::optional<net::Response>> pass_on(net::ServerRequest request);
  net::Task<> empty_the_queue();

  Wiring wiring_;
  net::HttpClient http_;
  std::deque<net::ServerRequest> kept_;
  std::size_t kept_bytes_ = 0;
  net::Signal emptied_;
  net::Scope emptying_;
};

}  // namespace berth::control
