#include "history/access/ticket.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/crypto.hpp"

namespace berth::history {
namespace {

constexpr std::size_t signature_bytes = 18;

std::string signed_ticket(std::string_view key, std::string_view subject, std::int64_t last_period) {
  const std::string claim = formatted("{}~{}", subject, last_period);
  return claim + "~" + to_base64_url(net::hmac_sha256(key, claim).substr(0, signature_bytes));
}

}  // namespace

std::string issue_ticket(std::string_view key, std::string_view subject, Time now) {
  return signed_ticket(key, subject, (now.time_since_epoch() / ticket_period) + 1);
}

std::optional<std::string> subject_of(std::string_view key, std::string_view ticket, Time now) {
  const std::vector<std::string> parts = split(ticket, '~');
  if (key.empty() || parts.size() != 3) return std::nullopt;
  const std::int64_t last_period = parse_integer(parts[1]).value_or(0);
  const bool holds = now.time_since_epoch() / ticket_period <= last_period &&
                     net::equal_in_constant_time(ticket, signed_ticket(key, parts[0], last_period));
  return holds ? std::optional(parts[0]) : std::nullopt;
}

}  // namespace berth::history
