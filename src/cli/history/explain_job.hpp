#pragma once

#include "cli/command.hpp"
#include "history/reports/reference.hpp"
#include "kube/config.hpp"

namespace berth::cli {

struct JobQuestion {
  history::Reference job;
  std::string location;
  kube::ConfigChoice cluster;
  std::string space;
  std::string format;
};

/// `berth explain JOB`.
ExitCode explain_job(const JobQuestion& question);

}  // namespace berth::cli
