#pragma once

#include <string>
#include <vector>

#include "net/process.hpp"

namespace berth::registry {

inline constexpr std::size_t max_plugin_output = std::size_t{1} << 20U;

/// Runs a credential plugin with `input` as its standard input. Its standard error is dropped, since it may hold a
/// secret. Cancelling the task kills it.
net::Task<Result<net::CommandOutput>> run_plugin(net::Command command, std::string input);

/// What the name resolves to. Empty if it does not, or not in time, as behind a proxy that does the resolving.
net::Task<std::vector<std::string>> addresses_of(std::string host, Duration patience);

}  // namespace berth::registry
