#include "model/verdicts.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace berth::model {
namespace {

using Obstacle = Refusal::Obstacle;

constexpr auto obstacles = std::to_array<std::pair<std::string_view, Obstacle>>({
    {"\" not found", Obstacle::missing_object},
    {"is being deleted", Obstacle::missing_object},
    {"does not exist", Obstacle::missing_object},
    {"ReadWriteOncePod", Obstacle::claim_in_use},
    {"volume node affinity", Obstacle::volume_elsewhere},
    {"PersistentVolume's node affinity", Obstacle::volume_elsewhere},
    {"no available volume zone", Obstacle::volume_elsewhere},
    {"unbound immediate", Obstacle::volume_unbound},
    {"persistent volumes to bind", Obstacle::volume_unbound},
    {"enough free storage", Obstacle::volume_unbound},
    {"max volume count", Obstacle::volume_limit},
    {"allocate all claims", Obstacle::devices},
    {"resourceclaim", Obstacle::devices},
    {"ResourceClaim", Obstacle::devices},
    {"free ports", Obstacle::ports},
    {"anti-affinity", Obstacle::pod_rules},
    {"pod affinity", Obstacle::pod_rules},
    {"topology spread", Obstacle::pod_rules},
});

Obstacle obstacle_in(std::string_view words) {
  // What follows is about preemption.
  words = words.substr(0, words.find("preemption:"));
  const auto* found = std::ranges::find_if(obstacles, [&](const auto& entry) { return words.contains(entry.first); });
  return found == obstacles.end() ? Obstacle::none : found->second;
}

Refusal::Kind kind_of_refusal(std::string_view words) {
  using enum Refusal::Kind;
  if (words.empty()) return none;
  const Obstacle obstacle = obstacle_in(words);
  if (obstacle == Obstacle::missing_object) return object;
  if (words.contains("Insufficient") || words.contains("Too many pods")) return room;
  if (obstacle == Obstacle::volume_elsewhere) return object;
  if (obstacle == Obstacle::none) return words.contains("olume") ? volume : other;
  return obstacle == Obstacle::volume_unbound ? volume : room;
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

Resources requests_refused(std::string_view message) {
  constexpr std::string_view opening = "requested: ";
  Resources requests;
  if (!message.contains(opening)) return requests;
  message.remove_prefix(message.find(opening) + opening.size());
  for (const std::string& item : split(message.substr(0, message.find(", used: ")), ',')) {
    std::string name = item.substr(0, item.find('='));
    const auto amount = parse_quantity(item.substr(item.find('=') + 1));
    const bool is_request = name.starts_with("requests.") || name == "cpu" || name == "memory";
    if (amount && is_request)
      requests.set(name.substr(name.starts_with("requests.") ? name.find('.') + 1 : 0), *amount);
  }
  return requests;
}

Refusal::Obstacle Refusal::obstacle() const {
  return obstacle_in(words);
}

bool Trouble::is_kill() const {
  return kind == Kind::preempted || words.contains("OOMKilled") || words.starts_with("Evict") ||
         words.starts_with("TerminationByKubelet") || words.starts_with("DeletionByTaintManager");
}

Cause Trouble::cause() const {
  constexpr auto openings = std::to_array<std::pair<std::string_view, Cause>>({
      {"Preempt", Cause::preempted},
      {"NodeLost", Cause::node_lost},
      {"NodeShutdown", Cause::node_lost},
      {"DeletionByPodGC", Cause::node_lost},
      {"Evict", Cause::evicted},
      {"TerminationByKubelet", Cause::evicted},
      {"DeletionByTaintManager", Cause::evicted},
      {"ErrImage", Cause::image},
      {"ImagePullBackOff", Cause::image},
      {"InvalidImageName", Cause::image},
  });
  if (kind == Kind::own_exit) return words.ends_with("(OOMKilled)") ? Cause::out_of_memory : Cause::crashed;
  if (words.contains("node shutdown")) return Cause::node_lost;
  const auto* found = std::ranges::find_if(openings, [&](const auto& it) { return words.starts_with(it.first); });
  return found == openings.end() ? Cause::none : found->second;
}

bool Trouble::is_kubelets() const {
  return words.ends_with("(OOMKilled)") || words.starts_with("Evicted") || words.starts_with("TerminationByKubelet") ||
         words.contains("node shutdown");
}

std::string Trouble::container() const {
  return kind == Kind::own_exit ? split(words, ' ').at(1) : "";
}

Trouble::Trouble(std::string message, std::string_view pod)
    : kind(kind_of_trouble(message, pod)), words(std::move(message)) {}

}  // namespace berth::model
