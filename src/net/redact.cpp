#include "net/redact.hpp"

#include <algorithm>

namespace berth::net {
namespace {

constexpr std::string_view mask = "[hidden]";
constexpr std::string_view digits = "0123456789";
constexpr std::string_view token_characters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/_";
constexpr std::size_t shortest_token = 32;

}  // namespace

std::string without_secret(std::string_view text, std::string_view secret) {
  std::string clean;
  while (!secret.empty()) {
    const auto at = text.find(secret);
    if (at == std::string_view::npos) break;
    clean.append(text.substr(0, at)).append(mask);
    text.remove_prefix(at + secret.size());
  }
  return clean.append(text);
}

std::string without_tokens(std::string_view text) {
  std::string clean;
  while (!text.empty()) {
    const std::string_view run = text.substr(0, std::max<std::size_t>(text.find_first_not_of(token_characters), 1));
    clean += run.size() >= shortest_token && run.find_first_of(digits) != std::string_view::npos ? mask : run;
    text.remove_prefix(run.size());
  }
  return clean;
}

}  // namespace berth::net
