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

  /// An older one would only raise demand for jobs that have long started.
  static constexpr Duration max_age = 10min;

  struct Wiring {
    /// Nothing while this process cannot count deliveries itself.
    std::function<std::optional<net::Response>(const net::ServerRequest&)> receive;
    /// The leader's address for them, if another replica leads.
    std::function<std::string()> leader;
    /// Whether this process leads and is not stopping, so that it will count them itself in a moment.
    std::function<bool()> is_starting;
    std::function<void(std::string_view result)> count;
  };

  explicit Relay(Wiring wiring) : wiring_(std::move(wiring)) {}

  net::Task<net::Response> take(net::ServerRequest request);
  /// Waits for a leader to take what is kept, and logs what none does.
  net::Task<> drain(Duration patience);

 private:
  net::Task<std::optional<net::Response>> pass_on(net::ServerRequest request);
  net::Task<> empty_the_queue();

  Wiring wiring_;
  net::HttpClient http_;
  std::deque<std::pair<Time, net::ServerRequest>> kept_;
  Time next_warning_;
  std::size_t kept_bytes_ = 0;
  net::Signal emptied_;
  net::Scope emptying_;
};

}  // namespace berth::control
