#pragma once

#include <string_view>

namespace berth::control {

/// Hears what happens to one pool.
class Journal {
 public:
  Journal() = default;
  Journal(const Journal&) = delete;
  Journal& operator=(const Journal&) = delete;
  virtual ~Journal() = default;

  virtual void normal(std::string_view reason, std::string_view message) = 0;
  virtual void warning(std::string_view reason, std::string_view message) = 0;
};

}  // namespace berth::control
