#pragma once

#include <map>
#include <memory>

#include "kube/watch.hpp"

namespace berth::control {

/// The Secrets and ConfigMaps that pools name. Each is watched by name, so no other Secret is ever held in memory.
class References {
 public:
  class Reference {
   public:
    Reference(kube::Client* client, kube::Resource resource, const model::Key& key, std::function<void()> on_change);

    /// Whether there is an answer yet, good or bad.
    [[nodiscard]] bool settled() const { return watch_.consistent() || !watch_.problem().empty(); }
    /// The decoded data, or why there is none.
    [[nodiscard]] Result<StringMap> data() const;
    /// The value under `key`, or the only value there is.
    [[nodiscard]] Result<std::string> value(std::string_view key) const;
    /// Empty while there is no object.
    [[nodiscard]] const StringMap& annotations() const { return annotations_; }
    [[nodiscard]] bool is_readable() const { return data_ || watch_.consistent(); }
    [[nodiscard]] const std::string& description() const { return description_; }

   private:
    std::string description_;
    std::optional<StringMap> data_;
    StringMap annotations_;
    kube::Watch watch_;
  };
  using Handle = std::shared_ptr<const Reference>;

  References(kube::Client* client, std::function<void()> on_change)
      : client_(client), on_change_(std::move(on_change)) {}

  /// The watch lasts as long as any handle.
  Handle follow(kube::Resource resource, const model::Key& key);

 private:
  kube::Client* client_;
  std::function<void()> on_change_;
  std::map<std::string, std::weak_ptr<const Reference>> followed_;
};

}  // namespace berth::control
