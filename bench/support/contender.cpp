#include "bench/support/contender.hpp"

#include <algorithm>
#include <filesystem>

#include "base/text.hpp"

namespace berth::bench {
namespace {

/// Before anything is measured, since ARC's turn may be many minutes away.
void check_variables() {
  const bool has_arc = !variable("ARC_CONTROLLER").empty();
  for (const std::string& name : split(variable("BENCH_ONLY"), ',')) {
    const bool is_arc = name == "arc" || name == "arc-tuned";
    if (is_arc && !has_arc) throw std::runtime_error(formatted("BENCH_ONLY has {}, so set ARC_CONTROLLER", name));
    if (!is_arc && !name.empty() && name != "berth" && name != "berth-poll" && name != "bare")
      throw std::runtime_error(
          formatted("BENCH_ONLY: {} is none of berth, berth-poll, arc, arc-tuned and bare", printable(name)));
  }
  if (!has_arc) return;
  for (const char* name : {"ARC_CONTROLLER", "ARC_LISTENER", "ARC_CRDS"}) {
    if (!std::filesystem::exists(variable(name)))
      throw std::runtime_error(formatted("{} must be a path that exists, not \"{}\"", name, printable(variable(name))));
  }
  if (variable("ARC_VERSION").empty()) throw std::runtime_error("ARC_CONTROLLER is set, so ARC_VERSION must be too");
}

class Berth : public Contender {
 public:
  explicit Berth(Sandbox* box) : Contender(box), process_(start_berth(*box)) {}

  [[nodiscard]] Usage usage() const override { return process_->usage(); }
  [[nodiscard]] int processes() const override { return 1; }
  [[nodiscard]] std::string runners() const override { return formatted("{}=runner", model::label::role); }

 private:
  void add_pool(const PoolOrder& pool) override {
    JsonObject spec{{"template", pool.runner}};
    if (pool.max_runners) spec["maxRunners"] = *pool.max_runners;
    if (!pool.workflow.is_null()) {
      spec["containerMode"] = "kubernetes-novolume";
      spec["workflowTemplate"] = pool.workflow;
    }
    apply_pool(sandbox(), pool.name, merged(spec, pool.berth_only));
  }

  std::unique_ptr<Process> process_;
};

}  // namespace

std::string_view to_text(Setup setup) {
  if (setup == Setup::berth) return "berth";
  return setup == Setup::arc ? "arc" : "arc-tuned";
}

bool is_chosen(std::string_view name) {
  const std::string only = variable("BENCH_ONLY");
  return only.empty() || std::ranges::contains(split(only, ','), name);
}

std::vector<Setup> chosen_setups() {
  check_variables();
  std::vector setups{Setup::berth, Setup::arc, Setup::arc_tuned};
  if (variable("ARC_CONTROLLER").empty()) {
    say("Berth runs alone. To run ARC beside it, set ARC_CONTROLLER, ARC_LISTENER, ARC_CRDS and ARC_VERSION.");
    setups.resize(1);
  }
  std::erase_if(setups, [](Setup setup) { return !is_chosen(to_text(setup)); });
  return setups;
}

Words calm_github() {
  return {"poll-timeout=50s", "session-lapse=10m", "truncate-items=false", "stale-statistics-every=0",
          "empty-reply-every=0"};
}

Json pod_template(std::string_view container, const JsonObject& resources, const JsonObject& node_selector) {
  const JsonObject only{{"name", container},
                        {"image", "127.0.0.1/runner:1"},
                        {"resources", JsonObject{{"requests", resources}, {"limits", resources}}}};
  return JsonObject{{"spec", JsonObject{{"nodeSelector", node_selector}, {"containers", JsonArray(1, only)}}}};
}

void Contender::add_pools(const std::vector<PoolOrder>& pools) {
  for (const PoolOrder& pool : pools) add_pool(pool);
  await(
      "every pool to poll GitHub",
      [&] {
        const Json report = sandbox_->control("/report");
        return std::ranges::all_of(pools, [&](const PoolOrder& pool) {
          return JsonView(report)["scaleSets"][pool.name]["polls"].integer() > 0;
        });
      },
      3min);
}

std::unique_ptr<Contender> start_contender(Setup setup, Sandbox& sandbox) {
  if (setup == Setup::berth) return std::make_unique<Berth>(&sandbox);
  return start_arc(sandbox, setup == Setup::arc_tuned);
}

void check_report(Sandbox& sandbox) {
  const Json report = sandbox.control("/report");
  const Words breaches = JsonView(report)["violations"].strings();
  if (!breaches.empty()) say(formatted("  Breaches of the protocol: {}, first {}", breaches.size(), breaches[0]));
  const Words failures = JsonView(report)["failures"].strings();
  if (!failures.empty())
    throw std::runtime_error(formatted("{} failed, first {}", counted(std::ssize(failures), "job"), failures[0]));
}

std::string describe_writes(const std::map<std::string, int>& writes, double per) {
  Words parts;
  int total = 0;
  for (const auto& [what, count] : writes) {
    total += count;
    parts.push_back(formatted("{} {:.2f}", what, count / per));
  }
  return total == 0 ? "0" : formatted("{:.2f} ({})", total / per, join(parts, ", "));
}

}  // namespace berth::bench
