#pragma once

#include <optional>

#include "bench/support/sandbox.hpp"

namespace berth::bench {

/// Karpenter's own program with its kwok provider, from $KARPENTER and $KARPENTER_CRDS, at its default settings. It
/// listens on every address, so run it through scripts/own-network.sh.
class Karpenter {
 public:
  Karpenter(Sandbox* sandbox, Duration boot_time);

  /// One of Linux machines of up to 16 CPUs, with `spec` laid over it.
  void apply_node_pool(std::string_view name, const Json& spec = JsonObject());
  JsonArray node_claims();

 private:
  Sandbox* sandbox_;
  std::optional<Process> program_;
};

}  // namespace berth::bench
