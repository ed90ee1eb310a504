#pragma once

#include "control/options.hpp"
#include "kube/watch.hpp"

namespace berth::control {

/// One replica's part in the election over a Lease. It reads no other machine's clock: a Lease has lapsed when this
/// process has seen it unchanged for its duration.
class Leadership {
 public:
  /// `webhook_url` is where this replica takes deliveries; empty if it does not.
  Leadership(kube::Config cluster, ElectionOptions options, std::string identity, std::string webhook_url);

  /// Ends when this replica leads.
  net::Task<> acquire();
  /// Renews the Lease, and ends with the reason when it is lost.
  net::Task<std::string> hold();
  /// Lets a standby take over at once.
  net::Task<> release();

  /// It turns false a third of the duration before anybody else may lead, also after a pause of the process.
  [[nodiscard]] bool leads() const { return net::now() < safe_until_; }
  /// Empty if no other replica leads.
  [[nodiscard]] std::string leaders_webhook() const { return lease_.holder != identity_ ? lease_.webhook_url : ""; }
  /// Why the Lease cannot be read or written, if it cannot.
  [[nodiscard]] std::optional<std::string> problem() const;

 private:
  struct Lease {
    /// Empty if there is none.
    std::string version;
    std::string holder;
    std::string webhook_url;
    Duration duration{};
    std::int64_t transitions = 0;
    Time seen_at;
  };

  void observe(JsonView object);
  net::Task<kube::Answer> in_time(net::Task<kube::Answer> request);
  net::Task<kube::Answer> claim(bool is_renewal);

  kube::Config cluster_;
  kube::Client reader_;
  /// Replaced after a write that got no answer, since its connection may be dead and nothing else would tell in time.
  std::optional<kube::Client> writer_;
  ElectionOptions options_;
  std::string identity_;
  std::string webhook_url_;
  Lease lease_;
  Time safe_until_;
  std::string write_problem_;
  net::Signal changed_;
  kube::Watch watch_;
};

}  // namespace berth::control
