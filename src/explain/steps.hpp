#pragma once

#include "explain/explain.hpp"

namespace berth::explain {

/// One finding for each kind of pod that the scheduler has turned down, with a count of the nodes by cause.
std::vector<Finding> explain_unschedulable(const Evidence& evidence, Time now);

/// Adds what keeps the pod off nodes that seem to have room for it, or that suit one of its job's pods.
void name_obstacle(Finding& finding, const model::Pod& pod, const Evidence& evidence);

/// What to do about a condition's reason. Never empty.
std::string remedy_for(std::string_view reason);

}  // namespace berth::explain
