#include "control/setup/architecture.hpp"

#include <algorithm>

#include "admission/resolver.hpp"
#include "base/text.hpp"
#include "manifest/architecture.hpp"
#include "manifest/pod_edit.hpp"
#include "net/log.hpp"

namespace berth::control {
namespace {

constexpr std::string_view condition_type = "ArchitectureKnown";
/// A new pool waits this long for its registry, and then starts without it.
constexpr Duration look_up_patience = 5s;
/// With an answer on record, a new process is not held up. The look-up goes on, for the next try.
constexpr Duration second_opinion_patience = 300ms;

/// Changes with anything that the decisions depend on, but for what the registries say.
std::string question_of(const std::map<std::string, arch::ArchSubject>& subjects, const arch::ArchPolicy& policy) {
  JsonArray question{to_json(policy.schedulable), policy.soft_preference};
  for (const auto& [side, subject] : subjects)
    question.push_back({side, to_json(subject.images), subject.preference, subject.has_chosen, subject.os});
  return manifest::fingerprint(question);
}

std::string in_words(const manifest::ArchRules& rules, const std::vector<std::string>& notes) {
  std::vector<std::string> parts;
  for (const auto& [side, rule] : rules) {
    const std::string_view pods = side == "runner" ? "pods" : "workflow pods";
    if (!rule.pinned.empty()) parts.push_back(formatted("{} are pinned to {}", pods, rule.pinned));
    if (rule.pinned.empty() && !rule.allowed.empty())
      parts.push_back(formatted("{} may run on {}", pods, join(rule.allowed, " or ")));
  }
  if (parts.empty()) parts.emplace_back("pods go where their template allows");
  parts.append_range(notes);
  return join(parts, "; ");
}

}  // namespace

net::Task<PoolArchitecture> resolve_architecture(admission::Resolver* resolver,
                                                 std::shared_ptr<const model::PoolSpec> spec, model::Key pool,
                                                 Json last_record) {
  PoolArchitecture result;
  manifest::ArchRules rules;
  std::vector<std::string> notes;
  if (resolver == nullptr) {
    rules = manifest::rules_on_trust(*spec, pool.name);
    if (!rules.empty())
      result.condition = {condition_type, "Unknown", "NotLookedUp", in_words(rules, {"the arch component is off"})};
    result.spec =
        rules.empty() ? spec : std::make_shared<const model::PoolSpec>(manifest::with_architectures(*spec, rules));
    co_return result;
  }

  const auto subjects = manifest::architecture_subjects(*spec, pool.name);
  const std::string question = question_of(subjects, resolver->policy());
  const bool is_on_record = JsonView(last_record)["for"].view() == question;
  const Duration patience = is_on_record ? second_opinion_patience : look_up_patience;
  for (const auto& [side, subject] : subjects) {
    const arch::ArchDecision decision = co_await resolver->decide(pool.space, subject, patience);
    arch::ArchRule& rule = rules[side] = decision.rule;
    // Nodes may be able to pull what Berth cannot read, and whoever stated a preference knows the image.
    const bool may_have_it = rule.allowed.empty() || std::ranges::contains(rule.allowed, subject.preference);
    if (decision.incomplete() && decision.ignored_preference.empty() && may_have_it &&
        !resolver->policy().soft_preference)
      rule.pinned = subject.preference;
    notes.append_range(decision.warnings);
    result.incomplete |= decision.incomplete();
    if (decision.outcome == arch::ArchDecision::Outcome::impossible)
      result.refusal = {"NoCommonArchitecture", decision.refusal};
    if (!decision.unmet_preference.empty() && decision.warnings.empty())
      notes.push_back("not every image has " + decision.unmet_preference);
    if (decision.ignored_preference.empty()) continue;
    notes.push_back(formatted("preferredArch {} is not schedulable, and is ignored", decision.ignored_preference));
    log::warning(notes.back(), {{"pool", pool.text()}});
  }

  if (result.incomplete && is_on_record) rules = manifest::read_rules(last_record);
  result.record = manifest::to_record(rules);
  result.record.as_object()["for"] = question;
  result.spec = std::make_shared<const model::PoolSpec>(manifest::with_architectures(*spec, rules));
  result.condition = result.incomplete ? fails(condition_type, {"LookUpFailed", in_words(rules, notes)})
                                       : holds(condition_type, "LookedUp", in_words(rules, notes));
  if (result.refusal) result.condition = fails(condition_type, *result.refusal);
  co_return result;
}

}  // namespace berth::control
