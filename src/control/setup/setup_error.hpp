#pragma once

#include "base/text.hpp"
#include "control/report/conditions.hpp"
#include "kube/client.hpp"

namespace berth::control {

struct SetupError {
  Problem problem;
  /// Otherwise the server could not be asked, which says nothing about the pool.
  bool refused = false;

  /// A failure that may pass, such as an admission webhook being down, shows in the status from the third try.
  [[nodiscard]] bool is_worth_telling(int attempt) const { return refused || attempt >= 3; }
};

inline std::unexpected<SetupError> setup_error(std::string reason, std::string_view what, const kube::Error& error) {
  const std::string_view hint =
      error.message.contains("no PriorityClass with name berth-") ? "; run `berth install`" : "";
  return std::unexpected(
      SetupError{{std::move(reason), formatted("{}: {}{}", what, error.message, hint)}, error.refusal()});
}

}  // namespace berth::control
