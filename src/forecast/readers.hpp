#pragma once

#include "forecast/text_stream.hpp"
#include "forecast/trace_builder.hpp"

// One function for each format of trace. An error starts with its row or line.
namespace berth::forecast {

inline constexpr std::size_t max_row_bytes = std::size_t{1} << 20U;
inline constexpr int max_title_rows = 100;
/// One JSON object, such as a page of GitHub's reply.
inline constexpr std::size_t max_object_bytes = std::size_t{64} << 20U;

Result<> read_csv(TextStream& stream, TraceBuilder& builder);

/// Objects one after another, or in arrays at any depth. Each is a job, or has a list of them under "jobs".
Result<> read_json(TextStream& stream, TraceBuilder& builder);

}  // namespace berth::forecast
