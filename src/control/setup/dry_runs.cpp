#include "control/setup/dry_runs.hpp"

#include "manifest/templates.hpp"
#include "manifest/twin/outline.hpp"
#include "manifest/twin/twin.hpp"

namespace berth::control {
namespace {

using manifest::Admitted;
using model::Role;
using Step = std::expected<void, SetupError>;

std::optional<std::string> check_priorities(std::string_view side, JsonView real, JsonView placeholder) {
  if (!real || !placeholder) return std::nullopt;
  const std::int64_t own = real["priority"].integer();
  const std::int64_t held = placeholder["priority"].integer();
  if (own <= held) {
    return formatted(
        "the {} pod's priority ({}) is not above its placeholder's ({}), so other placeholders can take its room", side,
        own, held);
  }
  if (placeholder["preemptionPolicy"].view() != "Never") {
    return formatted("the {} placeholder's priority class preempts other pods; give it preemptionPolicy: Never", side);
  }
  return std::nullopt;
}

/// How like its pod a placeholder is admitted, best first.
struct Match {
  enum class Kind { exact, larger, unfit, refused };

  Kind kind = Kind::refused;
  int recipe = 0;
  Json outline;
  SetupError fault;
};

class Hearing {
 public:
  Hearing(kube::Client* client, const model::PoolSpec* spec, manifest::Owner owner, Hindsight hindsight)
      : client_(client), spec_(spec), owner_(std::move(owner)), hindsight_(std::move(hindsight)) {
    if (hindsight_.last && hindsight_.last->draft_id != blueprint_.draft_id) hindsight_ = {};
    if (hindsight_.last) admitted_ = hindsight_.last->admitted;
    if (hindsight_.is_starved) admitted_.workflow.witness = nullptr;
  }

  net::Task<std::expected<JudgedPods, SetupError>> hold() {
    Step step = co_await admit(spec_->workers ? Role::worker : Role::runner, &admitted_.runner, hindsight_.runner);
    if (step && spec_->has_workflow_pods())
      step = co_await admit(Role::workflow, &admitted_.workflow, hindsight_.workflow);
    if (step) step = co_await look_up_volumes();
    if (!step) co_return std::unexpected(step.error());
    step = co_await find_twins();
    // One pod may have slipped past a webhook, and must not close the pool.
    if (!step && step.error().refused &&
        !(admitted_.runner.witness.is_null() && admitted_.workflow.witness.is_null())) {
      for (Admitted::Side* side : {&admitted_.runner, &admitted_.workflow}) *side = {.outline = side->outline};
      step = co_await find_twins();
    }
    if (!step) co_return std::unexpected(step.error());
    judged_.blueprint = std::make_shared<const manifest::Blueprint>(std::move(blueprint_));
    co_return std::move(judged_);
  }

 private:
  void redraw() { blueprint_ = manifest::draw_blueprint(*spec_, owner_, admitted_); }

  /// The admitted pod's outline, or null if only a quota stood in the way. Quota is the last thing checked.
  net::Task<std::expected<Json, SetupError>> dry_run(plan::NewPod pod) {
    pod.name = formatted("{}-dry-run", manifest::account_name(owner_.key.name));
    const kube::Answer answer =
        co_await client_->create(kube::pods.collection(owner_.key.space) + "?dryRun=All&fieldValidation=Strict",
                                 manifest::make_pod(blueprint_, owner_, pod, "dry-run"));
    if (!answer && answer.error().over_quota()) {
      judged_.is_provisional = true;
      refused_requests_ = model::requests_refused(answer.error().message);
      co_return Json();
    }
    if (!answer) {
      co_return setup_error(is_placeholder(pod.role) ? "PlaceholderRejected" : "TemplateRejected",
                            formatted("the API server rejects the {} pod", to_text(pod.role)), answer.error());
    }
    Json outline = manifest::outline_of(*answer);
    // A placeholder only says that it stands for volumes.
    if (const JsonView volumes = JsonView(*answer)["metadata"]["annotations"][model::annotation::volumes])
      outline.at("metadata").at("annotations").as_object()[model::annotation::volumes] = volumes.json();
    co_return outline;
  }

  /// The pool's own placeholders may fill the quota, and so hide for ever that its pods have grown.
  void grow_to_refused(Role role, Admitted::Side* side) {
    redraw();
    Json expected = manifest::expected_outline(blueprint_, role);
    JsonObject& pod_spec = object_at(expected.as_object(), "spec");
    if (refused_requests_.fits_in(manifest::requests_in(pod_spec))) return;
    manifest::make_up(pod_spec, refused_requests_);
    side->outline = std::move(expected);
    side->witness = nullptr;
  }

  net::Task<Step> admit(Role role, Admitted::Side* side, Json witness) {
    auto outline = co_await dry_run({.role = role});
    if (!outline) co_return std::unexpected(outline.error());
    const bool is_cut_short = outline->is_null();
    if (!is_cut_short) {
      const bool has_changed = side->outline.is_null() || !manifest::difference(side->outline, *outline).empty();
      *side = {.outline = std::move(*outline), .witness = has_changed ? Json() : side->witness};
      admitted_.scout_recipe = 0;
    }
    if (is_cut_short) grow_to_refused(role, side);
    // A real pod knows better than a dry run.
    if (!witness.is_null()) {
      const bool is_foreseen = !side->outline.is_null() && manifest::difference(side->outline, witness).empty();
      side->witness = is_foreseen ? Json() : std::move(witness);
    }
    co_return Step();
  }

  net::Task<Step> look_up_volumes() {
    redraw();
    JsonArray pods(1, manifest::expected_outline(blueprint_, Role::runner));
    if (spec_->has_workflow_pods()) pods.push_back(manifest::expected_outline(blueprint_, Role::workflow));
    auto reading = co_await read_storage(client_, owner_.key.space, std::move(pods));
    if (!reading) co_return std::unexpected(reading.error());
    admitted_.storage = std::move(reading->storage);
    judged_.volume_drivers = std::move(reading->drivers);
    judged_.is_provisional |= reading->is_provisional;
    co_return Step();
  }

  [[nodiscard]] Match compare(const plan::NewPod& pod, int recipe, Json twin) const {
    const model::SlotShape& shape = blueprint_.shape;
    const model::Resources taken = model::room_taken(twin);
    model::Resources needed = (is_runner_side(pod.role) ? shape.runner : shape.workflow).requests;
    if (pod.scout && !manifest::Recipe::numbered(recipe).is_alone)
      needed = needed.times(shape.workflow_pods) + shape.runner.requests;
    // A scout only looks for a node, and its successors are judged for themselves.
    if (pod.scout)
      return {needed.fits_in(taken) && taken.fits_in(needed) ? Match::Kind::exact : Match::Kind::larger, recipe};

    const Json expected = manifest::expected_outline(blueprint_, pod.role);
    const Json real = manifest::with_storage_rules(expected, admitted_.storage);
    const std::string difference = manifest::difference(real, twin);
    Match match{Match::Kind::exact, recipe, std::move(twin)};
    if (difference.empty()) return match;
    const bool is_safe = needed.fits_in(taken) && manifest::difference_in_place(real, match.outline).empty();
    match.kind = is_safe ? Match::Kind::larger : Match::Kind::unfit;
    match.fault = {{"PlaceholderDiffers", formatted("the cluster admits the {} unlike the pod that it stands for: {}",
                                                    to_text(pod.role), difference)},
                   true};
    return match;
  }

  /// Leaves the best in `recipe` and in the blueprint. It begins with the one that is there: the first, unless a full
  /// quota has kept back the real pod's outline.
  net::Task<std::expected<Match, SetupError>> find_twin(plan::NewPod pod, int* recipe) {
    const int count = pod.scout ? manifest::Recipe::count_for_scouts : manifest::Recipe::count;
    const int first = *recipe;
    std::optional<Match> best;
    for (int tried = 0; tried < count && (!best || best->kind != Match::Kind::exact); ++tried) {
      *recipe = (first + tried) % count;
      // A scout of about the right size finds better nodes than one that is alone.
      if (best && best->kind == Match::Kind::larger && manifest::Recipe::numbered(*recipe).is_alone) break;
      if (tried > 0) redraw();
      auto twin = co_await dry_run(pod);
      if (!twin && !twin.error().refused) co_return std::unexpected(twin.error());
      Match match{.recipe = *recipe};
      if (!twin) match.fault = twin.error();
      if (twin) match = twin->is_null() ? Match{Match::Kind::exact, *recipe} : compare(pod, *recipe, std::move(*twin));
      if (!best || match.kind < best->kind) best = std::move(match);
    }
    if (best->kind > Match::Kind::larger) co_return std::unexpected(best->fault);
    if (std::exchange(*recipe, best->recipe) != best->recipe) redraw();
    if (best->kind == Match::Kind::larger && !pod.scout) judged_.mismatch = best->fault.problem.message;
    co_return std::move(*best);
  }

  net::Task<Step> find_twins() {
    redraw();
    if (spec_->workers && !spec_->workers->reserves && !spec_->placement.holds_overflow()) co_return Step();
    const auto runner = co_await find_twin({.role = Role::runner_placeholder}, &admitted_.runner.recipe);
    if (!runner) co_return std::unexpected(runner.error());
    judged_.priority_problem =
        check_priorities(spec_->workers ? "worker" : "runner", JsonView(admitted_.runner.outline)["spec"],
                         JsonView(runner->outline)["spec"]);
    if (!spec_->has_workflow_pods()) co_return Step();
    const auto workflow = co_await find_twin({.role = Role::workflow_placeholder}, &admitted_.workflow.recipe);
    if (!workflow) co_return std::unexpected(workflow.error());
    if (!judged_.priority_problem) {
      judged_.priority_problem = check_priorities("workflow", JsonView(admitted_.workflow.outline)["spec"],
                                                  JsonView(workflow->outline)["spec"]);
    }
    if (blueprint_.scout.is_null()) co_return Step();
    const auto scout = co_await find_twin({.role = Role::workflow_placeholder, .scout = true}, &admitted_.scout_recipe);
    if (!scout) co_return std::unexpected(scout.error());
    co_return Step();
  }

  kube::Client* client_;
  const model::PoolSpec* spec_;
  manifest::Owner owner_;
  Hindsight hindsight_;
  Admitted admitted_;
  manifest::Blueprint blueprint_ = manifest::draw_blueprint(*spec_, owner_, {});
  /// Of the last pod that a quota refused.
  model::Resources refused_requests_;
  JudgedPods judged_;
};

}  // namespace

net::Task<std::expected<JudgedPods, SetupError>> judge_pods(kube::Client* client,
                                                            std::shared_ptr<const model::PoolSpec> spec,
                                                            manifest::Owner owner, Hindsight hindsight) {
  Hearing hearing(client, spec.get(), std::move(owner), std::move(hindsight));
  co_return co_await hearing.hold();
}

}  // namespace berth::control
