#pragma once

#include "control/options.hpp"
#include "kube/client.hpp"

namespace berth::control {

/// For an operator without a Lease, as it stops.
net::Task<> expire_statuses(kube::Client* client, std::vector<std::string> object_paths);

/// Writes a pool's status when it differs from the last one written, at most once a second unless it is flushed.
class StatusWriter {
 public:
  static constexpr Duration spacing = 1s;
  /// Makes the status from the previous one.
  using Source = std::function<Json(JsonView previous)>;

  StatusWriter(kube::Client* client, std::string path, std::string uid, Json stored, Source source,
               std::optional<SignOfLife> sign = {});

  /// The status may have changed.
  void touch();
  /// Writes now, and ends when the present state is stored.
  net::Task<> flush();
  /// The status is the next process's from now on.
  void stop();

 private:
  net::Task<> run();
  [[nodiscard]] Json next_status() const;
  [[nodiscard]] bool expires() const { return sign_ && sign_->lease.empty(); }

  kube::Client* client_;
  std::string path_;
  std::string uid_;
  Json written_;
  Source source_;
  std::optional<SignOfLife> sign_;
  net::Timer renewal_;
  /// Counts touches, and those that the stored status reflects.
  std::uint64_t touches_ = 0;
  std::uint64_t stored_touches_ = 0;
  std::uint64_t urgent_touches_ = 0;
  net::Signal hurried_;
  net::Signal stored_;
  net::Scope writing_;
};

}  // namespace berth::control
