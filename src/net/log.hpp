#pragma once

#include <concepts>
#include <initializer_list>
#include <string>
#include <string_view>

#include "base/time.hpp"

// Structured logs on standard error. Pass names and causes, never a request, a body or a credential.
namespace berth::log {

enum class Level { debug, info, warning, error };
enum class Format { text, json };

struct Field {
  Field(std::string_view name, std::string_view text) : key(name), value(text) {}
  Field(std::string_view name, std::integral auto number) : key(name), value(std::to_string(number)), numeric(true) {}

  std::string_view key;
  std::string value;
  bool numeric = false;
};
using Fields = std::initializer_list<Field>;

void configure(Level threshold, Format format);
std::string render(Format format, Time time, Level level, std::string_view message, Fields fields);

/// For a line that would cost time to put together.
bool is_debugging();

void debug(std::string_view message, Fields fields = {});
void info(std::string_view message, Fields fields = {});
void warning(std::string_view message, Fields fields = {});
void error(std::string_view message, Fields fields = {});

}  // namespace berth::log
