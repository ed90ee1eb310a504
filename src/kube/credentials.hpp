#pragma once

#include "kube/config.hpp"
#include "net/semaphore.hpp"

namespace berth::kube {

/// Keeps the token and client certificate current: files are read again each minute, and a plugin is run again
/// shortly before its answer expires. While a file is being replaced, what it last held stays in use.
class Credentials {
 public:
  struct Current {
    net::Headers headers;
    net::HeaderList repeated_headers;
    std::shared_ptr<const net::Transport> transport;
  };

  explicit Credentials(Config config) : config_(std::move(config)) {}

  net::Task<Result<std::shared_ptr<const Current>>> get();
  /// The server turned these down.
  void distrust(const std::shared_ptr<const Current>& used);

 private:
  net::Task<Result<>> refresh();
  net::Task<Result<Json>> run_plugin();

  Config config_;
  std::shared_ptr<const Current> current_;
  Time valid_until_;
  /// The last failure answers for a moment, so that a burst of requests does not run a broken plugin once for each.
  std::string failure_;
  Time retry_at_;
  net::Semaphore refreshing_{1};
};

}  // namespace berth::kube
