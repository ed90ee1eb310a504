#pragma once

#include <map>
#include <set>

#include "kube/watch.hpp"

namespace berth::control {

/// How many volumes each node can have attached, by the drivers that pools use. Nothing is watched until one does.
class VolumeLimits {
 public:
  /// The limit is unset if the node has none.
  using OnLimit = std::function<void(const Name& node, std::optional<int> limit)>;

  VolumeLimits(kube::Client* client, OnLimit on_limit) : client_(client), on_limit_(std::move(on_limit)) {}

  void follow(const std::set<std::string>& drivers);
  void stop() { watch_.reset(); }

 private:
  void observe(JsonView csi_node) const;

  kube::Client* client_;
  OnLimit on_limit_;
  std::set<std::string> drivers_;
  std::optional<kube::Watch> watch_;
};

}  // namespace berth::control
