#pragma once

#include "cli/command.hpp"
#include "kube/config.hpp"
#include "manifest/blueprint.hpp"
#include "model/budget.hpp"
#include "model/node_group.hpp"
#include "plan/ceiling/sizing.hpp"

// The pools, nodes, pods, NodeGroups and Budgets that `berth plan`, `render` and `simulate` work from.
namespace berth::cli {

struct SurveyedPool {
  model::Key key;
  StringMap labels;
  /// With its architectures: those in its status, or else its preference.
  model::PoolSpec spec;
  manifest::Blueprint blueprint;
  /// As it was read, with its kind.
  Json object;

  [[nodiscard]] std::string_view kind() const { return spec.workers ? "WorkerPool" : "RunnerPool"; }
};

struct SurveyedGroup {
  std::string name;
  model::NodeGroupSpec spec;
  Json object;
};

struct Survey {
  std::vector<SurveyedPool> pools;
  std::vector<SurveyedGroup> groups;
  /// Those that the choice has left out, which still compete for the nodes.
  std::vector<SurveyedPool> other_pools;
  /// By name.
  std::vector<model::Budget> budgets;
  std::map<Name, StringMap> namespace_labels;
  model::Nodes nodes;
  /// By node.
  std::map<std::string, StringMap> node_annotations;
  /// What pods that are not Berth's take: all of them, and those that are not ARC's runners either.
  plan::NodeUse others;
  plan::NodeUse others_than_arc;
  /// Whether the files have a ResourceQuota.
  bool has_quotas = false;
};

struct SurveyChoice {
  std::vector<std::string> files;
  bool live = false;
  kube::ConfigChoice cluster;
  std::string space;
  /// Empty for all.
  std::vector<std::string> pools;
  /// Whether a cluster is asked for its NodeGroups, which takes a right of its own.
  bool with_groups = false;
};

/// Draws the pods of a RunnerPool or WorkerPool that has passed check_object().
std::expected<SurveyedPool, model::FieldError> survey_pool(Json object);

/// A node that somebody typed lacks what every kubelet adds.
model::Node completed(model::Node node);

void add_survey_flags(Command& command, SurveyChoice* choice);

/// On failure it has listed every mistake on standard error.
std::expected<Survey, ExitCode> take_survey(const SurveyChoice& choice);

}  // namespace berth::cli
