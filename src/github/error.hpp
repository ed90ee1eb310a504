#pragma once

#include <expected>
#include <string>

#include "net/http.hpp"

namespace berth::github {

struct Error {
  enum class Kind {
    other,
    /// No answer, or one that may be different next time.
    unavailable,
    rate_limited,
    unauthorized,
    not_found,
    runner_exists,
    runner_not_found,
    job_still_running,
    session_conflict,
    session_lost,
    scale_set_exists,
    scale_set_not_found,
  };

  Kind kind = Kind::other;
  int status = 0;
  /// Safe to show: it holds no credential.
  std::string message;
  /// How long GitHub asks to be left alone.
  Duration retry_after{};
  /// The call itself was never made.
  bool is_of_sign_in = false;
};

template <class T = void>
using Answer = std::expected<T, Error>;

/// Reads a reply that is no success. `secret` is what the request carried, in case the server repeats it.
Error decode_error(std::string_view doing, const net::Response& response, std::string_view secret, Time wall_time);

std::unexpected<Error> malformed(std::string_view what);

}  // namespace berth::github
