#pragma once

#include <functional>
#include <map>

#include "bench/support/sandbox.hpp"
#include "kube/watch.hpp"

namespace berth::bench {

/// Follows the pods that match a selector, and notes when each is bound.
class PodTally {
 public:
  PodTally(Sandbox& sandbox, std::string label_selector, std::function<void(const std::string&)> on_running = {});

  [[nodiscard]] int present() const { return static_cast<int>(pods_.size()); }
  /// When each binding was seen, in seconds(), earliest first.
  [[nodiscard]] const std::vector<double>& bindings() const { return bindings_; }

 private:
  struct Seen {
    bool bound = false;
    bool running = false;
  };

  void observe(JsonView pod);

  std::function<void(const std::string&)> on_running_;
  std::map<std::string, Seen> pods_;
  std::vector<double> bindings_;
  kube::Watch watch_;
};

}  // namespace berth::bench
