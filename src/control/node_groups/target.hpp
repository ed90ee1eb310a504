#pragma once

#include "explain/node_groups.hpp"
#include "kube/watch.hpp"
#include "plan/node_groups/rivalry.hpp"

namespace berth::control {

/// Follows the object that a group scales, and its Machines.
class ScaleTarget {
 public:
  ScaleTarget(kube::Client* client, model::ScaleTargetRef ref, std::function<void()> on_change);

  [[nodiscard]] const model::ScaleTargetRef& ref() const { return ref_; }
  /// Why it cannot be used.
  [[nodiscard]] std::optional<explain::Statement> problem() const;
  /// Neither known nor known to have a problem.
  [[nodiscard]] bool loading() const;
  [[nodiscard]] int replicas() const { return replicas_.value(); }
  /// Null for a kind that has none.
  [[nodiscard]] const model::Machines* machines() const { return ref_.has_machines() ? &machines_ : nullptr; }

  /// A conflict unless the replicas are still `from`.
  net::Task<kube::Answer> resize(int from, int to);
  /// Sets or removes the annotation that makes a Machine the first to go.
  net::Task<kube::Answer> name_machine(const plan::ObjectRef& machine, bool named);
  /// From the API server, since the watch may be behind.
  net::Task<std::expected<model::Machines, kube::Error>> list_machines();

 private:
  net::Task<> run();
  /// Finds the kind's name in API paths, and a version that is served.
  net::Task<bool> discover();
  net::Task<kube::Answer> find_version();
  void watch_object();
  net::Task<kube::Answer> read_scale();
  void take_scale(JsonView scale);
  void observe(JsonView object);
  void observe_machine(JsonView object);
  void set_problem(std::optional<explain::Statement> problem);
  void read_again();
  [[nodiscard]] std::string scale_path() const;
  [[nodiscard]] kube::Resource machine_kind() const { return {group_path_, "machines"}; }

  kube::Client* client_;
  model::ScaleTargetRef ref_;
  std::function<void()> on_change_;
  std::string group_path_;
  std::string plural_;
  std::optional<int> replicas_;
  std::string selector_;
  model::Machines machines_;
  std::optional<explain::Statement> problem_;
  /// What the object itself says against being scaled.
  std::optional<explain::Statement> objection_;
  plan::Rivalry rivalry_;
  net::Timer rivalry_end_;
  bool outdated_ = true;
  net::Signal outdated_signal_;
  /// A slow read must not overwrite the result of a later write.
  net::Semaphore turn_{1};
  std::optional<kube::Watch> object_watch_;
  std::optional<kube::Watch> machine_watch_;
  net::Scope scope_;
};

}  // namespace berth::control
