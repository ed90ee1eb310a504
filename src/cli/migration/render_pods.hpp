#pragma once

#include "cli/input/survey.hpp"

namespace berth::cli {

/// Prints a List of each pool's pods. With a cluster, the placeholders are those that its dry runs lead to.
ExitCode render_pods(const std::vector<SurveyedPool>& pools, const SurveyChoice& choice, std::string_view format);

}  // namespace berth::cli
