#pragma once

#include "manifest/twin/storage.hpp"
#include "model/pool_spec.hpp"
#include "model/shape.hpp"
#include "plan/actions.hpp"

namespace berth::manifest {

/// The pool that children are made for.
struct Owner {
  model::Key key;
  std::string uid;
  StringMap labels;
  /// Of the pool's service account, every pod's second owner. Nothing owns the account, so deleting the pool in the
  /// foreground does not let the garbage collector take busy runners.
  std::string account_uid;
  /// A WorkerPool, which has no account.
  bool has_workers = false;
};

/// What the cluster makes of a pool's pods. All of it may be unknown.
struct Admitted {
  struct Side {
    /// Of the pod that a dry run gave back, after limit ranges, runtime classes and webhooks.
    Json outline;
    /// The outline of a real pod that differed from that.
    Json witness;
    /// The number of the recipe for its twin.
    int recipe = 0;
  };

  Side runner;
  Side workflow;
  int scout_recipe = 0;
  Storage storage;
};

/// Everything that pods are stamped from, for one version of a pool's spec.
struct Blueprint {
  model::SlotShape shape;
  /// The ID that the shape would have by the spec alone.
  std::string draft_id;
  std::string revision;
  std::string work_folder;
  /// The variables that reach the runner through its Secret.
  std::vector<std::string> proxy_variables;
  /// The container, besides the runner, that gets the proxy variables.
  std::string daemon;
  /// Or the worker.
  Json runner;
  Json workflow_sample;
  Json runner_placeholder;
  Json workflow_placeholder;
  Json scout;
  Admitted admitted;
  /// The workflow pod's, which the placeholder for a job's workflow pod takes on. Empty for the default.
  std::string workflow_priority_class;
};

/// The shape's ID changes only with the room that the pods take, and the revision with what runners are made of.
Blueprint draw_blueprint(const model::PoolSpec& spec, const Owner& owner, const Admitted& admitted);

/// The outline that Berth expects of the pod on this role's side, before the rules of its volumes.
Json expected_outline(const Blueprint& blueprint, model::Role role);

/// Sets all of the shape but its ID and its layout, from the blueprint's pods.
void measure_pods(Blueprint& blueprint);

JsonArray owner_references(const Owner& owner);

/// The pod to create. A runner's revision label is `revision`. `node` is the one that it is pinned to, if known.
Json make_pod(const Blueprint& blueprint, const Owner& owner, const plan::NewPod& pod, std::string_view revision,
              const model::Node* node = nullptr);

}  // namespace berth::manifest
