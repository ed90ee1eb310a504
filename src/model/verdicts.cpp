#include "model/verdicts.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace berth::model {
namespace {

Refusal::Kind kind_of_refusal(std::string_view words) {
  using enum Refusal::Kind;
  constexpr std::array about_room{"Insufficient", "Too many pods", "anti-affinity", "topology spread"};
  if (words.empty()) return none;
  if (words.contains("\" not found")) return object;
  if (std::ranges::any_of(about_room, [&](const char* cause) { return words.contains(cause); })) return room;
  return words.contains("olume") ? volume : other;
}

Trouble::Kind kind_of_trouble(std::string_view words, std::string_view pod) {
  using enum Trouble::Kind;
  if (words.empty()) return none;
  if (words.starts_with("container ")) return own_exit;
  if (words.starts_with("Preemption")) return preempted;
  return words.contains(formatted("\"{}\" not found", pod)) ? own_secret : other;
}

}  // namespace

Refusal::Refusal(std::string message) : kind(kind_of_refusal(message)), words(std::move(message)) {}

Trouble::Trouble(std::string message, std::string_view pod)
    : kind(kind_of_trouble(message, pod)), words(std::move(message)) {}

}  // namespace berth::model
