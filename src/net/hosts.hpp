#pragma once

#include <string>
#include <vector>

#include "net/http.hpp"
#include "net/task.hpp"

namespace berth::net {

/// What the name resolves to. Empty if it does not, or not in time, as behind a proxy that does the resolving.
Task<std::vector<std::string>> addresses_of(std::string host, Duration patience);

/// Whether a NO_PROXY list names the URL's host, by the rules of Go's httpproxy, which ARC's users write theirs for.
bool bypasses_proxy(std::string_view no_proxy, const Url& url);

/// The same list with `.example.com` for `*.example.com`, which Go reads alike and GitHub's runner does not know.
std::string without_wildcards(std::string_view no_proxy);

}  // namespace berth::net
