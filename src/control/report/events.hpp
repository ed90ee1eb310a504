#pragma once

#include "control/report/journal.hpp"
#include "kube/client.hpp"

namespace berth::control {

/// Records Events: 50 at once, then one every two seconds.
class EventWriter {
 public:
  static constexpr int burst = 50;

  explicit EventWriter(kube::Client* client) : client_(client) {}

  /// False if it was not sent, because less than `reserve` of the allowance would be left for others.
  bool record(const Json& subject, bool warning, std::string_view reason, std::string_view message, int reserve = 0);

 private:
  kube::Client* client_;
  Time paid_until_;
  net::Scope sending_;
};

/// Logs what happens to one pool, and records it as Events as far as their rate allows.
class Events final : public Journal {
 public:
  Events(kube::Client* client, std::string_view kind, const model::Key& pool, std::string_view uid);

  void normal(std::string_view reason, std::string_view message) override;
  void warning(std::string_view reason, std::string_view message) override;

 private:
  std::string name_;
  Json subject_;
  EventWriter writer_;
};

}  // namespace berth::control
