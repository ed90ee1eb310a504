#pragma once

#include "base/json.hpp"
#include "base/time.hpp"

namespace berth::github {

/// A token, or else an App.
struct Credentials {
  std::string token;
  std::string app_id;
  std::string installation_id;
  std::string private_key;

  bool operator==(const Credentials&) const = default;
};

/// Reads a Secret's data under ARC's keys. The error names keys, never values.
Result<Credentials> read_credentials(const StringMap& data);

Result<std::string> app_jwt(const Credentials& credentials, Time wall_time);

}  // namespace berth::github
