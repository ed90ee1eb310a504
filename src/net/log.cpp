#include "net/log.hpp"

#include <array>

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_sinks.h>

#include "base/json.hpp"
#include "base/text.hpp"
#include "net/clock.hpp"
#include "net/loop.hpp"

namespace berth::log {
namespace {

constexpr std::size_t max_value_bytes = 2000;

Level chosen_threshold = Level::info;
Format chosen_format = Format::text;

void write(Level level, std::string_view message, Fields fields) {
  if (level < chosen_threshold || net::Clock::current() != nullptr) return;
  static spdlog::logger logger = [] {
    spdlog::logger plain("berth", std::make_shared<spdlog::sinks::stderr_sink_st>());
    plain.set_pattern("%v");
    return plain;
  }();
  const std::string line = render(chosen_format, net::wall_time(), level, message, fields);
  logger.log(spdlog::level::info, spdlog::string_view_t(line));
}

}  // namespace

void configure(Level threshold, Format format) {
  chosen_threshold = threshold;
  chosen_format = format;
}

std::string render(Format format, Time time, Level level, std::string_view message, Fields fields) {
  constexpr std::array<std::string_view, 4> names{"debug", "info", "warning", "error"};
  const std::string_view name = names.at(static_cast<std::size_t>(level));
  const auto quoted = [](std::string_view text) { return to_text(Json(printable(text, max_value_bytes))); };

  if (format == Format::json) {
    std::string line =
        formatted(R"({{"time":"{}","level":"{}","msg":{})", format_precise_time(time), name, quoted(message));
    for (const Field& field : fields) {
      line += formatted(",\"{}\":{}", field.key, field.numeric ? field.value : quoted(field.value));
    }
    return line + "}";
  }
  std::string line = formatted("{} {:<7} {}", format_precise_time(time), name, printable(message, max_value_bytes));
  for (const Field& field : fields) {
    const std::string value = printable(field.value, max_value_bytes);
    const bool plain = !value.empty() && value.find_first_of(" \"=") == std::string::npos;
    line += formatted(" {}={}", field.key, plain ? value : quoted(value));
  }
  return line;
}

bool is_debugging() {
  return chosen_threshold == Level::debug;
}

void debug(std::string_view message, Fields fields) {
  write(Level::debug, message, fields);
}
void info(std::string_view message, Fields fields) {
  write(Level::info, message, fields);
}
void warning(std::string_view message, Fields fields) {
  write(Level::warning, message, fields);
}
void error(std::string_view message, Fields fields) {
  write(Level::error, message, fields);
}

}  // namespace berth::log
