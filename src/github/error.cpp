#include "github/error.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "net/redact.hpp"
#include "net/retry.hpp"

namespace berth::github {
namespace {

using Kind = Error::Kind;

constexpr std::array<std::pair<std::string_view, Kind>, 9> exceptions{{
    {"AgentExistsException", Kind::runner_exists},
    {"AgentNotFoundException", Kind::runner_not_found},
    {"JobStillRunningException", Kind::job_still_running},
    {"RunnerScaleSetSessionConflictException", Kind::session_conflict},
    {"RunnerScaleSetSessionExpiredException", Kind::session_lost},
    {"RunnerAdminException", Kind::session_lost},
    {"RunnerScaleSetExistsException", Kind::scale_set_exists},
    {"RunnerScaleSetNotFoundException", Kind::scale_set_not_found},
    {"InvalidTokenException", Kind::unauthorized},
}};

std::optional<Duration> rate_limit_wait(const net::Response& response, std::string_view message, Time wall_time) {
  if (response.status != 403 && response.status != 429) return std::nullopt;
  if (const auto wait = net::retry_after(response.headers, wall_time)) return wait;
  if (net::value_of(response.headers, "x-ratelimit-remaining") == "0") {
    const auto now = std::chrono::floor<std::chrono::seconds>(wall_time).time_since_epoch().count();
    const auto reset = parse_integer(net::value_of(response.headers, "x-ratelimit-reset")).value_or(now + 60);
    return std::chrono::seconds(std::clamp<std::int64_t>(reset, now + 1, now + 3600) - now);
  }
  if (response.status == 429 || lowercase(message).contains("rate limit")) return 1min;
  return std::nullopt;
}

Kind kind_of(int status, std::string_view type_name) {
  for (const auto& [name, kind] : exceptions) {
    if (type_name.contains(name)) return kind;
  }
  if (status == 401 || status == 403) return Kind::unauthorized;
  if (status == 404) return Kind::not_found;
  return status >= 500 && status != 501 ? Kind::unavailable : Kind::other;
}

std::string safe(std::string_view text, std::string_view secret, std::size_t limit) {
  return printable(net::without_tokens(net::without_secret(text, secret)), limit);
}

}  // namespace

Error decode_error(std::string_view doing, const net::Response& response, std::string_view secret, Time wall_time) {
  const Json body = parse_json(response.body).value_or(Json());
  const std::string_view raw = trim(without_byte_order_mark(response.body));
  // JSON that cannot be read may be the start of a token or JIT config.
  const std::string words = safe(raw.starts_with('{') ? JsonView(body).any_case("message").view() : raw, secret, 300);

  Error error{.kind = kind_of(response.status, JsonView(body).any_case("typeName").view()),
              .status = response.status,
              .message = formatted("{}: HTTP {}{}{}", doing, response.status, words.empty() ? "" : ": ", words)};
  for (const std::string_view header : {"activityid", "x-github-request-id"}) {
    const std::string_view id = net::value_of(response.headers, header);
    if (!id.empty()) error.message += formatted(" ({} {})", header, printable(net::without_secret(id, secret), 60));
  }
  if (const auto wait = rate_limit_wait(response, words, wall_time)) {
    error.kind = Kind::rate_limited;
    error.retry_after = *wait;
  } else if (response.status == 503) {
    error.retry_after = net::retry_after(response.headers, wall_time).value_or(0s);
  }
  return error;
}

std::unexpected<Error> malformed(std::string_view what) {
  return std::unexpected(Error{.kind = Kind::unavailable, .message = formatted("GitHub sent a malformed {}", what)});
}

}  // namespace berth::github
