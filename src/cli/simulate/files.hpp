#pragma once

#include <cstdio>
#include <functional>

#include "forecast/trace.hpp"

// Traces and reports. They may be far larger than net::max_file_bytes, or be pipes.
namespace berth::cli {

/// "-" is standard input.
Result<forecast::Trace> read_trace_files(const std::vector<std::string>& paths, const forecast::TraceOptions& options);

/// "-" is standard output.
Result<> write_output(const std::string& path, const std::function<void(std::FILE*)>& write);

/// Says now what write_output() would say after a long run. It leaves the file as it is.
Result<> check_writable(const std::string& path);

}  // namespace berth::cli
