#pragma once

#include <gmock/gmock.h>

#include "base/text.hpp"
#include "forecast/trace.hpp"

namespace berth::forecast {

using testing::HasSubstr;

inline constexpr std::string_view header = "queued_at,duration_seconds,label\n";

/// Hands the text over in pieces that end in the middle of everything.
inline TraceFile file_of(std::string name, std::string_view text, std::size_t piece = 7) {
  return {std::move(name), [text, piece]() mutable {
            const std::string_view bytes = text.substr(0, piece);
            text.remove_prefix(bytes.size());
            return bytes;
          }};
}

inline std::string csv_of(const Trace& trace) {
  std::string text;
  write_trace(trace, [&](std::string_view piece) { text += piece; });
  return text;
}

/// The trace as clean CSV, or the error.
inline std::string read_back(std::string_view text, const TraceOptions& options = {}) {
  const auto trace = read_trace({file_of("t", text)}, options);
  return trace ? csv_of(*trace) : trace.error();
}

}  // namespace berth::forecast
