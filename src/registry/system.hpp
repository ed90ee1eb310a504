#pragma once

#include <string>
#include <vector>

#include "net/process.hpp"

namespace berth::registry {

inline constexpr std::size_t max_plugin_output = std::size_t{1} << 20U;

/// Runs a credential plugin with `input` as its standard input. Its standard error is dropped, since it may hold a
/// secret. Cancelling the task kills it.
net::Task<Result<net::CommandOutput>> run_plugin(net::Command command, std::string input);

}  // namespace berth::registry
