#pragma once

#include <optional>

#include "net/http.hpp"

namespace berth::net {

/// What the server's own clock read, by a reply's Date header.
std::optional<Time> server_time(const Headers& headers);

}  // namespace berth::net
