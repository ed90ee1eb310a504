#pragma once

#include <set>

#include "sandbox/node/api.hpp"

namespace berth::sandbox {

/// Provisions a volume for each claim that the scheduler has chosen a node for, and deletes them when their claims go.
class Provisioner {
 public:
  explicit Provisioner(const Api* api);

  /// Creates the class.
  [[nodiscard]] net::Task<ApiReply> install() const;

 private:
  void on_claim(JsonView claim, bool gone);
  net::Task<> provide(Json claim, std::string name, std::string node);
  net::Task<> write(std::string method, std::string path, Json body);

  const Api* api_;
  std::set<std::string> volumes_;
  net::Scope writes_;
  Mirror claims_;
};

}  // namespace berth::sandbox
