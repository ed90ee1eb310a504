#pragma once

#include "cli/command.hpp"
#include "kube/config.hpp"
#include "manifest/blueprint.hpp"
#include "plan/sizing.hpp"

// The pools, nodes and pods that `berth plan` and `berth render` work from.
namespace berth::cli {

struct SurveyedPool {
  model::Key key;
  StringMap labels;
  /// With its architectures: those in its status, or else its preference.
  model::PoolSpec spec;
  manifest::Blueprint blueprint;

  [[nodiscard]] std::string_view kind() const { return spec.workers ? "WorkerPool" : "RunnerPool"; }
};

struct Survey {
  std::vector<SurveyedPool> pools;
  model::Nodes nodes;
  /// What pods that are not Berth's take: all of them, and those that are not ARC's runners either.
  plan::NodeUse others;
  plan::NodeUse others_than_arc;
};

struct SurveyChoice {
  std::vector<std::string> files;
  bool live = false;
  kube::ConfigChoice cluster;
  std::string space;
  /// Empty for all.
  std::vector<std::string> pools;
};

void add_survey_flags(Command& command, SurveyChoice* choice);

/// On failure it has listed every mistake on standard error.
std::expected<Survey, ExitCode> take_survey(const SurveyChoice& choice);

}  // namespace berth::cli
