#pragma once

#include "explain/words.hpp"
#include "plan/node_groups/node_group.hpp"

// The sentences for what has been decided about node groups.
namespace berth::explain {

/// The statement has a reason only if this keeps a group from growing or shrinking.
Statement in_words(const plan::GroupReason& reason);
std::optional<Statement> why_no_growth(const plan::GroupReport& report);
/// For one that has been carried out.
Statement in_words(const plan::GroupAction& action);
std::string in_words(const plan::PodNotice& notice);

}  // namespace berth::explain
