#pragma once

#include <optional>
#include <string>

#include "base/time.hpp"

// A pool's status holds a ticket to its records. So Kubernetes decides who gets one, whatever they sign in with, and
// Berth never sees a user's credentials.
namespace berth::history {

/// As a ticket's subject, in place of a pool: all records, and also the right to write them.
inline constexpr std::string_view every_record = "*";
inline constexpr std::string_view the_operator = "operator";
/// A ticket stays the same for this long, and holds for as long again.
inline constexpr std::chrono::hours ticket_period{1};

std::string issue_ticket(std::string_view key, std::string_view subject, Time now);
/// Nothing if it is forged or has expired.
std::optional<std::string> subject_of(std::string_view key, std::string_view ticket, Time now);

}  // namespace berth::history
