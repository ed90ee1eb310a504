#pragma once

#include <list>
#include <map>

#include "kube/watch.hpp"

namespace berth::control {

/// Follows what bears on how pods are admitted: limit ranges, namespaces' labels, webhooks, policies and classes.
class AdmissionWatch {
 public:
  /// `space` is empty for a change that bears on all.
  using OnChange = std::function<void(const std::string& space)>;

  /// No namespaces means all.
  AdmissionWatch(kube::Client* client, const std::vector<std::string>& spaces, OnChange on_change);

 private:
  struct Kind {
    std::map<model::Key, std::string> fingerprints;
    bool is_listed = false;
    std::optional<kube::Watch> watch;
  };

  void follow(kube::Client* client, kube::Resource resource, const std::string& space);

  OnChange on_change_;
  std::list<Kind> kinds_;
};

}  // namespace berth::control
