#pragma once

#include "plan/book/notices.hpp"
#include "plan/state.hpp"
#include "plan/waits.hpp"

// The sentences for what the decisions have found.
namespace berth::explain {

/// The reason of a condition or an Event, and words for a person.
struct Statement {
  std::string reason;
  std::string message;
};

// notices.cpp

/// It follows the runner's name: "was not needed".
std::string in_words(const plan::Fate& fate);
Statement in_words(const plan::Failure& failure);
Statement in_words(const plan::Notice& notice);
/// "runners do not start on node a: …".
std::string in_words(const Name& node, const plan::Suspects::Node& suspect);

// waits.cpp

Statement in_words(const plan::RoomWait& wait);
Statement in_words(const plan::HookWait& wait);

// ceilings.cpp

/// The message has the arithmetic.
Statement in_words(const plan::Ceiling& ceiling);
/// The ceiling in force, which may follow memory use.
Statement ceiling_in_words(const plan::PoolState& state);
std::string_view in_words(plan::LeftOut why);

}  // namespace berth::explain
