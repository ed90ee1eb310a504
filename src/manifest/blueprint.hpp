#pragma once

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

/// The real pods' specs as the API server returned them from a dry run, after limit ranges, runtime classes and
/// webhooks. Null where that is not known.
struct Admitted {
  Json runner;
  Json workflow;
};

/// Everything that pods are stamped from, for one version of a pool's spec.
struct Blueprint {
  model::SlotShape shape;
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

/// The shape's ID and the revision depend on the spec alone, so a restart or an upgrade finds its pods current.
Blueprint draw_blueprint(const model::PoolSpec& spec, const Owner& owner, const Admitted& admitted);

/// Sets all of the shape but its ID and its layout, from the blueprint's pods.
void measure_pods(Blueprint& blueprint);

JsonArray owner_references(const Owner& owner);

/// The pod to create. A runner's revision label is `revision`. `node` is the one that it is pinned to, if known.
Json make_pod(const Blueprint& blueprint, const Owner& owner, const plan::NewPod& pod, std::string_view revision,
              const model::Node* node = nullptr);

}  // namespace berth::manifest
