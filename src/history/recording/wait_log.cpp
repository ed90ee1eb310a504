#include "history/recording/wait_log.hpp"

#include <algorithm>
#include <ranges>

#include "base/text.hpp"

namespace berth::history {

void WaitLog::note(std::string_view reason, std::string_view message, Time now) {
  if (spells_.empty() || spells_.back().reason != reason) spells_.push_back({now, std::string(reason)});
  // Its first sentence is enough.
  spells_.back().message = printable(message.substr(0, message.find(". ")), 240);
  if (spells_.size() > capacity) spells_.pop_front();
}

std::vector<Wait> WaitLog::between(Time from, Time taken_at, Time to) const {
  std::vector<Wait> waits;
  for (const Spell& spell : spells_ | std::views::reverse) {
    if (to <= from) break;
    if (spell.since >= to) continue;
    const Time end = spell.reason == awaiting_github ? std::min(to, taken_at) : to;
    const Duration length = end - std::max(from, spell.since);
    to = spell.since;
    if (length <= 0s) continue;
    if (!std::ranges::contains(waits, spell.reason, &Wait::reason)) waits.push_back({spell.reason, spell.message});
    std::ranges::find(waits, spell.reason, &Wait::reason)->length += length;
  }
  std::ranges::stable_sort(waits, std::greater(), &Wait::length);
  waits.resize(std::min(waits.size(), most_reasons));
  return waits;
}

}  // namespace berth::history
