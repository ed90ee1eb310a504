#include "plan/actions.hpp"

#include <array>

namespace berth::plan {

std::string_view to_text(Why why) {
  constexpr std::array<std::string_view, 12> words{"claimed",  "renewed",   "excess",   "timeout",
                                                   "terminal", "broken",    "outdated", "unusable",
                                                   "gave_way", "reclaimed", "moved",    "orphan"};
  return words.at(static_cast<std::size_t>(why));
}

}  // namespace berth::plan
