#include <array>
#include <utility>

#include "base/text.hpp"
#include "explain/words.hpp"
#include "plan/ceiling/autoscale.hpp"

namespace berth::explain {
namespace {

using Basis = plan::Ceiling::Basis;

std::string selection_in_words(const StringMap& selector) {
  std::vector<std::string> labels;
  for (const auto& [key, value] : selector) labels.push_back(formatted("{}={}", key, value));
  return labels.empty() ? "" : ", which selects " + join(labels, ", ");
}

std::string working_of(const plan::Ceiling& ceiling) {
  const plan::Working& working = ceiling.working;
  const int slots = ceiling.slots.value_or(0);
  if (working.is_shared) {
    return formatted("room for {} where runners and workflow pods share the fixed nodes{}",
                     counted(working.fits, "job"),
                     slots == working.fits ? "" : formatted("; {} after margin and burst", slots));
  }
  std::string text =
      working.nodes == 0
          ? formatted("no fixed node can take a {} pod{}", working.side, selection_in_words(working.selector))
          : formatted("room for {} on {}, limited by {}", counted(working.fits, working.side),
                      counted(working.nodes, "fixed node"),
                      join({working.limited_by.begin(), working.limited_by.end()}, " and "));
  if (working.usable != working.fits) text += formatted("; {} at {}", working.usable, working.margin.text());
  return working.burst > 0 ? formatted("{}; plus {} on burst nodes", text, working.burst) : text;
}

std::string trend_in_words(const plan::Autoscaled& autoscaled, const model::AutoscaleSpec& rule) {
  using enum plan::Autoscaled::Trend;
  switch (autoscaled.trend) {
    case unread:
      return "memory use has not been read yet";
    case pod_unschedulable:
      return "a job's pod is unschedulable";
    case use_unknown:
      return "memory use is unknown: " + autoscaled.detail;
    case node_pressed:
      return formatted("node {} has less than {} of its memory available", autoscaled.detail,
                       rule.min_available.text());
    case no_headroom:
      return "there is no memory for another job at its limit";
    case steady:
      return "memory use allows it";
    case rising:
      return "it rises while memory is free";
  }
  std::unreachable();
}

}  // namespace

Statement in_words(const plan::Ceiling& ceiling) {
  switch (ceiling.basis) {
    case Basis::unlimited:
      return {"Unlimited", "neither a maximum nor sizing is set"};
    case Basis::max_runners:
      return {"MaxRunners", "maxRunners is set, and is final"};
    case Basis::volume:
      return {"Volume", "the template names a volume claim that is ReadWriteOncePod"};
    case Basis::burst:
      return {"Burst", counted(ceiling.working.burst, ceiling.working.side) + " on burst nodes only"};
    case Basis::uniform:
      return {"Uniform", working_of(ceiling)};
    case Basis::measured:
      return {"Measured", working_of(ceiling)};
  }
  std::unreachable();
}

Statement ceiling_in_words(const plan::PoolState& state) {
  if (!plan::follows_memory_use(state)) return in_words(state.sized);
  return {state.autoscaled.blind ? "MetricsUnavailable" : "Autoscaled",
          formatted("{} of {}, as {}", *plan::ceiling_slots(state), *state.sized.slots,
                    trend_in_words(state.autoscaled, *state.settings.spec->autoscale))};
}

std::string_view in_words(plan::LeftOut why) {
  constexpr std::array<std::string_view, 5> words{"burst node", "not ready", "cordoned", "tainted", "not selected"};
  return words.at(std::to_underlying(why));
}

}  // namespace berth::explain
