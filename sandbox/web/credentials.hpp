#pragma once

#include "sandbox/github/records.hpp"

namespace berth::sandbox {

enum class TokenKind { personal, installation, registration, admin, queue };

/// What a token allows.
struct Grant {
  TokenKind kind = TokenKind::personal;
  Time expires_at = Time::max();
  std::string scope;
  /// Of a queue token.
  Id scale_set = 0;
  std::string session;
};

/// The secrets that the stand-in has handed out.
class Credentials {
 public:
  static constexpr Id app_id = 4711;
  static constexpr std::string_view app_client_id = "Iv1.sandbox";
  static constexpr Id installation_id = 815;

  explicit Credentials(std::string app_key);

  [[nodiscard]] const std::string& app_key() const { return app_key_; }
  [[nodiscard]] const std::string& personal_token() const { return personal_token_; }
  /// Revokes the personal token and makes another.
  void rotate_personal_token();

  std::string issue(Grant grant);
  /// Null for a token that was never issued. It may have expired.
  [[nodiscard]] const Grant* find(std::string_view token) const;
  void expire(TokenKind kind);

  [[nodiscard]] Result<> check_app_jwt(std::string_view jwt, Time now) const;

  std::string issue_jit_config(const Runner& runner);
  [[nodiscard]] std::optional<Id> runner_of(std::string_view jit_config) const;

 private:
  std::string app_key_;
  std::string personal_token_;
  std::map<std::string, Grant, std::less<>> grants_;
  std::map<std::string, Id, std::less<>> jit_configs_;
};

}  // namespace berth::sandbox
