#pragma once

#include <string>

#include "base/result.hpp"

namespace berth::model {

/// The enterprise, organisation or repository that a pool's URL names.
struct GitHubScope {
  std::string scheme;
  /// In lower case, with the port if there is one.
  std::string host;
  std::string enterprise;
  std::string organization;
  std::string repository;

  [[nodiscard]] std::string url() const;
  /// Equal for any two spellings of one scope.
  [[nodiscard]] std::string identity() const;
  /// By GitHub, and so no Enterprise Server.
  [[nodiscard]] bool is_hosted() const;
  [[nodiscard]] bool shares_host(const GitHubScope& other) const;
  /// Whether a job of this repository, on the same host, could be given to runners of this scope.
  [[nodiscard]] bool covers(const GitHubScope& job) const;

  bool operator==(const GitHubScope&) const = default;
};

Result<GitHubScope> parse_github_scope(std::string_view url);

}  // namespace berth::model
