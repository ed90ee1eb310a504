#pragma once

#include "control/options.hpp"
#include "kube/config.hpp"

namespace berth::cli {

enum ExitCode : int { success = 0, failure = 1, bad_usage = 2 };

/// Prints the message on standard error.
ExitCode complain(ExitCode code, std::string_view message);

ExitCode install(const kube::Config& cluster);
void print_manifests();
ExitCode run(kube::Config cluster, control::Options options);

}  // namespace berth::cli
