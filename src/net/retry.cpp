#include "net/retry.hpp"

#include <algorithm>

#include <curl/curl.h>

#include "base/text.hpp"
#include "net/clock.hpp"
#include "net/crypto.hpp"
#include "net/date.hpp"

namespace berth::net {

Duration Backoff::next() {
  const Duration delay = jittered(next_);
  next_ = std::min(next_ * 2, longest_);
  return delay;
}

Duration jittered(Duration delay) {
  const auto half = static_cast<std::uint64_t>(delay.count() / 2);
  Clock* clock = Clock::current();
  return delay - Duration((clock != nullptr ? clock->draw() : random_number()) % (half + 1));
}

std::optional<Duration> retry_after(const Headers& headers, Time wall_time) {
  using std::chrono::seconds;
  const std::string value(value_of(headers, "retry-after"));
  auto wait = parse_integer(value);
  if (!wait) {
    const std::int64_t date = curl_getdate(value.c_str(), nullptr);
    if (date < 0) return std::nullopt;
    wait = date - std::chrono::floor<seconds>(server_time(headers).value_or(wall_time)).time_since_epoch().count();
  }
  return seconds(std::clamp<std::int64_t>(*wait, 0, 3600));
}

}  // namespace berth::net
