#pragma once

#include "kube/client.hpp"

namespace berth::control {

/// Logs what happens to one pool and records it as Events: 50 at once, then one every two seconds. The log has all.
class Events {
 public:
  Events(kube::Client* client, std::string_view kind, model::Key pool, std::string uid)
      : client_(client), kind_(kind), pool_(std::move(pool)), uid_(std::move(uid)) {}

  void normal(std::string_view reason, std::string_view message);
  void warning(std::string_view reason, std::string_view message);

 private:
  void record(std::string_view type, std::string_view reason, std::string_view message);
  net::Task<> send(Json event);

  kube::Client* client_;
  std::string kind_;
  model::Key pool_;
  std::string uid_;
  Time paid_until_;
  net::Scope sending_;
};

}  // namespace berth::control
