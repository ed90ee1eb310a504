#pragma once

#include <optional>

#include "bench/support/sandbox.hpp"

// The operators that are compared, behind one face.
namespace berth::bench {

enum class Setup { berth, arc, arc_tuned };

std::string_view to_text(Setup setup);

/// Berth, and ARC if the environment names its programs, or else it says so. BENCH_ONLY narrows the choice.
std::vector<Setup> chosen_setups();
/// Whether BENCH_ONLY is unset or lists the name.
bool is_chosen(std::string_view name);

/// Switches for a GitHub with the real one's long polls, which loses and distorts nothing.
Words calm_github();

struct PoolOrder {
  std::string name;
  /// Pod templates. With a workflow template, jobs run in kubernetes-novolume mode.
  Json runner;
  Json workflow;
  std::optional<int> max_runners;
  /// Laid over a RunnerPool's spec.
  Json berth_only = JsonObject();
};

/// A pod template with one container.
Json pod_template(std::string_view container, const JsonObject& resources, const JsonObject& node_selector = {});

class Contender {
 public:
  virtual ~Contender() = default;

  /// Returns when each has a session at GitHub.
  void add_pools(const std::vector<PoolOrder>& pools);
  /// Summed over its processes.
  [[nodiscard]] virtual Usage usage() const = 0;
  [[nodiscard]] virtual int processes() const = 0;
  /// The label selector of its runner pods.
  [[nodiscard]] virtual std::string runners() const = 0;

 protected:
  explicit Contender(Sandbox* sandbox) : sandbox_(sandbox) {}
  virtual void add_pool(const PoolOrder& pool) = 0;

  [[nodiscard]] Sandbox& sandbox() const { return *sandbox_; }

 private:
  Sandbox* sandbox_;
};

std::unique_ptr<Contender> start_contender(Setup setup, Sandbox& sandbox);
std::unique_ptr<Contender> start_arc(Sandbox& sandbox, bool tuned);

/// Throws if a job has failed, and prints the breaches of the protocol that the stand-in has seen.
void check_report(Sandbox& sandbox);

/// "7.1 (create pods 2.0, …)": each count divided by `per`.
std::string describe_writes(const std::map<std::string, int>& writes, double per);

}  // namespace berth::bench
