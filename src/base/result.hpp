#pragma once

#include <expected>
#include <string>
#include <utility>

namespace berth {

/// A value, or a message for a person that names the cause.
template <class T = void>
using Result = std::expected<T, std::string>;

inline std::unexpected<std::string> fail(std::string message) {
  return std::unexpected(std::move(message));
}

/// Visits a variant with one lambda for each alternative.
template <class... Cases>
struct Overloaded : Cases... {
  using Cases::operator()...;
};

}  // namespace berth
