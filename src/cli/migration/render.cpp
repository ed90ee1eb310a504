#include <algorithm>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/input/survey.hpp"
#include "cli/migration/render_pods.hpp"
#include "cli/output.hpp"
#include "explain/words.hpp"
#include "migration/arc_values.hpp"

namespace berth::cli {
namespace {

struct RenderSettings {
  SurveyChoice choice;
  std::string output;
  bool pods = false;
};

ExitCode render(const RenderSettings& settings) {
  auto survey = take_survey(settings.choice);
  if (!survey) return survey.error();
  if (settings.pods) return render_pods(survey->pools, settings.choice, settings.output);
  std::erase_if(survey->pools, [](const SurveyedPool& pool) { return pool.spec.workers.has_value(); });
  if (survey->pools.empty()) return complain(bad_usage, "there is no RunnerPool to render");
  if (survey->pools.size() > 1) {
    std::vector<std::string> names;
    for (const SurveyedPool& pool : survey->pools) names.push_back(pool.key.text());
    return complain(bad_usage, "a Helm release has one pool; name one of " + join(names, ", "));
  }

  const SurveyedPool& pool = survey->pools.front();
  // The figure lasts until the next run, so it counts a node that is cordoned now, and none of ARC's own runners.
  const plan::Sizing sizing = plan::size_pool(pool.spec, pool.blueprint.shape, survey->nodes, survey->others_than_arc,
                                              plan::ClosedNodes::counted);
  const auto has_no_node = [](const plan::SideSizing& side) {
    return side.burst == 0 &&
           std::ranges::all_of(side.nodes, [](const plan::NodeFit& node) { return node.left_out.has_value(); });
  };
  if (sizing.ceiling.basis == plan::Ceiling::Basis::measured &&
      (survey->nodes.empty() || std::ranges::any_of(sizing.sides, has_no_node)))
    return complain(bad_usage,
                    pool.key.text() + " is measured, and no node suits it; give nodes with -f, or add --live");

  const migration::ArcValues arc = migration::arc_values(pool.spec, pool.key.name, sizing.ceiling.slots);
  for (const std::string& warning : arc.warnings) complain(success, warning);
  const std::string header = formatted("# Values for the chart gha-runner-scale-set.\n# maxRunners: {}\n",
                                       printable(explain::in_words(sizing.ceiling).message));
  print((settings.output == "yaml" ? header : "") + to_format(arc.values, settings.output));
  return success;
}

}  // namespace

Command render_command() {
  const auto settings = std::make_shared<RenderSettings>();
  Command command{.name = "render",
                  .summary = "Print a pool as Helm values for stock ARC, or its pods",
                  .action = [settings] { return render(*settings); }};
  add_survey_flags(command, &settings->choice);
  command.add(toggle_flag("--pods", "Print the pods and placeholders that Berth would create", &settings->pods));
  command.add(output_flag({"yaml", "json"}, &settings->output));
  return command;
}

}  // namespace berth::cli
