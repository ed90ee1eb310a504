#include "arch/architecture.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "model/names.hpp"

namespace berth::arch {
namespace {

using model::ImagePlatforms;
using model::Platform;
using Names = std::vector<std::string>;
using Outcome = ArchDecision::Outcome;

/// The least weight: it breaks a tie, and yields to any preference of the pod's own.
constexpr int default_weight = 1;
/// Below the 100 with which a pool prefers its fixed nodes to burst nodes.
constexpr int stated_weight = 50;

constexpr std::string_view required_key = "requiredDuringSchedulingIgnoredDuringExecution";
constexpr std::string_view preferred_key = "preferredDuringSchedulingIgnoredDuringExecution";

// Reading a pod.

bool is_arch_label(std::string_view key) {
  return key == model::label::arch || key == "beta.kubernetes.io/arch";
}

/// Such a term matches no node, and would match some if anything were added to it.
bool is_empty_term(JsonView term) {
  return term["matchExpressions"].array().empty() && term["matchFields"].array().empty();
}

bool names_architecture(JsonView term) {
  return std::ranges::any_of(term["matchExpressions"].array(),
                             [](JsonView expression) { return is_arch_label(expression["key"].view()); });
}

std::string os_of(JsonView spec, const JsonArray& terms) {
  if (spec["os"]["name"]) return spec["os"]["name"].string();
  if (spec["nodeSelector"][model::label::os]) return spec["nodeSelector"][model::label::os].string();
  Names systems;
  for (const JsonView term : terms) {
    const JsonView expression = term["matchExpressions"].find("key", model::label::os);
    if (expression["operator"].view() != "In") return {};
    systems.append_range(expression["values"].strings());
  }
  return !systems.empty() && std::ranges::count(systems, systems[0]) == std::ssize(systems) ? systems[0] : "";
}

void add_distinct(Names& names, const JsonArray& objects, std::string_view field) {
  for (const JsonView object : objects) {
    const std::string_view name = object[field].view();
    if (!name.empty() && !std::ranges::contains(names, name)) names.emplace_back(name);
  }
}

ArchSubject read_spec(JsonView spec) {
  const JsonView affinity = spec["affinity"]["nodeAffinity"];
  const JsonArray& terms = affinity[required_key]["nodeSelectorTerms"].array();
  ArchSubject subject{.service_account = spec["serviceAccountName"].string("default"), .os = os_of(spec, terms)};
  add_distinct(subject.images, spec["initContainers"].array(), "image");
  add_distinct(subject.images, spec["containers"].array(), "image");
  add_distinct(subject.pull_secrets, spec["imagePullSecrets"].array(), "name");

  const auto choosing = std::ranges::count_if(terms, names_architecture);
  subject.has_chosen = std::ranges::any_of(spec["nodeSelector"].object(),
                                           [](const auto& entry) { return is_arch_label(entry.key()); }) ||
                       (choosing > 0 && choosing + std::ranges::count_if(terms, is_empty_term) == std::ssize(terms));
  subject.has_leaning = choosing > 0 || std::ranges::any_of(affinity[preferred_key].array(), [](JsonView term) {
                          return names_architecture(term["preference"]);
                        });
  if (spec["nodeSelector"]["kubernetes.io/hostname"] ||
      std::ranges::any_of(terms, [](JsonView term) { return !term["matchFields"].array().empty(); })) {
    subject.kind = ArchSubject::Kind::tied;
  }
  return subject;
}

// Deciding.

/// WebAssembly runs on any processor, through a runtime class.
bool is_portable(const std::vector<Platform>& platforms) {
  return std::ranges::any_of(platforms, [](const Platform& it) { return it.architecture.starts_with("wasm"); });
}

bool runs_on(const Platform& platform, std::string_view os) {
  return platform.os.empty() || platform.os == os;
}

/// No node label tells the CPU level. Unless the policy does, assume what container runtimes ask a registry for.
bool level_suffices(const ArchPolicy& policy, const Platform& platform, bool hopeful) {
  const auto needed = model::cpu_level(platform.variant);
  if (!needed) return true;
  const std::string prefix = platform.architecture + "/";
  for (const std::string& entry : policy.schedulable) {
    if (entry.starts_with(prefix)) return needed <= model::cpu_level(entry.substr(prefix.size()));
  }
  const std::string_view name = platform.architecture;
  return hopeful || needed <= model::cpu_level(name == "arm64" ? "v8" : name == "arm" ? "v7" : "v1");
}

/// Nothing if no image narrows the choice.
std::optional<Names> intersect(const ArchPolicy& policy, std::string_view os, const std::vector<ImagePlatforms>& images,
                               bool hopeful) {
  std::optional<Names> common;
  for (const ImagePlatforms& image : images) {
    if (!image.platforms || is_portable(*image.platforms)) continue;
    Names kept;
    for (const Platform& platform : *image.platforms) {
      const std::string& name = platform.architecture;
      if (runs_on(platform, os) && policy.can_have(name) && level_suffices(policy, platform, hopeful) &&
          (!common || std::ranges::contains(*common, name)) && !std::ranges::contains(kept, name)) {
        kept.insert(std::ranges::upper_bound(kept, name), name);
      }
    }
    common = std::move(kept);
  }
  return common;
}

std::string describe(const ImagePlatforms& image) {
  return formatted("{} has {}", printable(image.image, 300), arch::describe(*image.platforms));
}

std::string refusal(const ArchPolicy& policy, std::string_view os, const std::vector<ImagePlatforms>& images) {
  Names lines;
  for (const ImagePlatforms& image : images) {
    lines.push_back(image.platforms ? describe(image) : printable(image.image, 300) + " could not be looked up");
  }
  return formatted("no {} architecture{} runs every image: {}", os,
                   policy.schedulable.empty() ? "" : formatted(" of this cluster ({})", join(policy.schedulable, ", ")),
                   join(lines, "; "));
}

void add_preference(const ArchPolicy& policy, const ArchSubject& subject, ArchDecision& decision) {
  ArchRule& rule = decision.rule;
  const bool own = !subject.preference.empty() && decision.ignored_preference.empty();
  if (subject.kind == ArchSubject::Kind::tied) return;
  if (!own && (subject.kind == ArchSubject::Kind::pool || subject.has_leaning)) return;
  const std::string& wanted = own ? subject.preference : policy.preferred;
  const auto weigh = [&rule](std::string_view architecture, int weight) {
    if (rule.allowed.size() < 2 || !std::ranges::contains(rule.allowed, architecture)) return;
    rule.weighted = architecture;
    rule.weight = weight;
  };
  if (wanted.empty()) {
    weigh("amd64", default_weight);
  } else if (!std::ranges::contains(rule.allowed, wanted)) {
    decision.unmet_preference = wanted;
    if (own) {
      decision.warnings.push_back(formatted("not every image supports the preferred architecture {}; using {}",
                                            printable(wanted, 63), join(rule.allowed, " or ")));
    }
  } else if (policy.soft_preference || subject.has_leaning) {
    // A pin could contradict a term of the pod's own.
    weigh(wanted, stated_weight);
  } else {
    rule.pinned = wanted;
  }
}

// Editing a pod.

Json requirement(const Names& architectures) {
  return {{"key", model::label::arch}, {"operator", "In"}, {"values", to_json(architectures)}};
}

Json weighted_term(const ArchRule& rule) {
  return {{"weight", rule.weight},
          {"preference", JsonObject{{"matchExpressions", JsonArray({requirement({rule.weighted})})}}}};
}

JsonObject& node_affinity(JsonObject& spec) {
  return object_at(object_at(spec, "affinity"), "nodeAffinity");
}

/// Terms are ORed, so a term of its own would widen the pod's rule and enforce nothing.
void require(JsonObject& spec, const Names& architectures) {
  JsonArray& terms = array_at(object_at(node_affinity(spec), required_key), "nodeSelectorTerms");
  for (Json& term : terms) {
    if (!is_empty_term(term)) array_at(term.as_object(), "matchExpressions").push_back(requirement(architectures));
  }
  if (terms.empty()) terms.emplace_back(JsonObject{{"matchExpressions", JsonArray({requirement(architectures)})}});
}

void drop_if_empty(JsonObject& parent, std::string_view key) {
  const Json* value = parent.if_contains(key);
  if (value != nullptr && JsonView(*value).array().empty() && JsonView(*value).object().empty()) parent.erase(key);
}

bool remove_last(JsonObject& parent, std::string_view key, const Json& item) {
  JsonArray& list = array_at(parent, key);
  const auto found = std::find(list.rbegin(), list.rend(), item);
  const bool removed = found != list.rend();
  if (removed) list.erase(std::next(found).base());
  drop_if_empty(parent, key);
  return removed;
}

void undo(const ArchRule& rule, JsonObject& spec) {
  JsonObject& selector = object_at(spec, "nodeSelector");
  if (const Json* pin = selector.if_contains(model::label::arch); pin != nullptr && *pin == Json(rule.pinned))
    selector.erase(model::label::arch);
  drop_if_empty(spec, "nodeSelector");

  JsonObject& affinity = node_affinity(spec);
  if (!rule.weighted.empty()) remove_last(affinity, preferred_key, weighted_term(rule));
  JsonObject& required = object_at(affinity, required_key);
  JsonArray kept;
  for (Json& term : array_at(required, "nodeSelectorTerms")) {
    const bool removed = rule.pinned.empty() && term.is_object() &&
                         remove_last(term.as_object(), "matchExpressions", requirement(rule.allowed));
    if (!removed || !is_empty_term(term)) kept.push_back(std::move(term));
  }
  required["nodeSelectorTerms"] = std::move(kept);
  drop_if_empty(required, "nodeSelectorTerms");
  drop_if_empty(affinity, required_key);
  drop_if_empty(object_at(spec, "affinity"), "nodeAffinity");
  drop_if_empty(spec, "affinity");
}

}  // namespace

bool ArchPolicy::can_have(std::string_view architecture) const {
  return schedulable.empty() || std::ranges::any_of(schedulable, [&](std::string_view entry) {
           return entry.substr(0, entry.find('/')) == architecture;
         });
}

ArchSubject read_pod(JsonView pod, const ArchPolicy& policy) {
  ArchSubject subject = read_spec(pod["spec"]);
  const JsonView labels = pod["metadata"]["labels"];
  subject.preference = labels[model::label::preferred_arch].string(labels[model::label::noe_preferred_arch].view());
  for (const std::string& key : policy.match_node_labels) {
    if (!labels[key]) continue;
    subject.labels[key] = labels[key].string();
    subject.has_chosen |= is_arch_label(key);
  }
  if (pod["metadata"]["ownerReferences"].find("kind", "DaemonSet")) subject.kind = ArchSubject::Kind::tied;
  return subject;
}

ArchSubject read_pool(JsonView pod_spec, std::string preference) {
  ArchSubject subject = read_spec(pod_spec);
  if (subject.kind == ArchSubject::Kind::pod) subject.kind = ArchSubject::Kind::pool;
  subject.preference = std::move(preference);
  return subject;
}

std::string ArchDecision::chosen() const {
  if (!rule.pinned.empty()) return rule.pinned;
  return outcome == Outcome::decided && rule.allowed.size() == 1 ? rule.allowed[0] : rule.weighted;
}

ArchDecision decide_architecture(const ArchPolicy& policy, const ArchSubject& subject,
                                 std::vector<ImagePlatforms> images) {
  if (subject.has_chosen) return {.outcome = Outcome::respected, .node_labels = subject.labels};
  ArchDecision decision{.node_labels = subject.labels, .images = std::move(images)};
  if (!subject.preference.empty() && !policy.can_have(subject.preference))
    decision.ignored_preference = printable(subject.preference, 63);
  for (const ImagePlatforms& image : decision.images) {
    if (image.platforms) continue;
    decision.warnings.push_back(
        formatted("cannot tell the architectures of {}: {}", printable(image.image, 300), image.platforms.error()));
  }
  const bool complete = decision.warnings.empty();

  const std::string& os = subject.os.empty() ? policy.os : subject.os;
  auto common = intersect(policy, os, decision.images, false);
  if (!common) {
    decision.outcome = complete ? Outcome::decided : Outcome::unknown;
    return decision;
  }
  if (common->empty()) {
    common = intersect(policy, os, decision.images, true);
    if (common->empty()) {
      decision.outcome = Outcome::impossible;
      decision.refusal = refusal(policy, os, decision.images);
      return decision;
    }
    decision.warnings.push_back(
        formatted("an image needs a CPU level that not every {} node is known to have", join(*common, " or ")));
  }
  decision.rule.allowed = std::move(*common);
  decision.outcome = complete ? Outcome::decided : Outcome::partial;
  // A preference could steer the pod to the one architecture that the unknown image lacks.
  if (complete) add_preference(policy, subject, decision);
  return decision;
}

void apply_architecture(const ArchDecision& decision, JsonObject& pod_spec) {
  const ArchRule& rule = decision.rule;
  for (const auto& [key, value] : decision.node_labels) object_at(pod_spec, "nodeSelector")[key] = value;
  if (!rule.pinned.empty()) {
    object_at(pod_spec, "nodeSelector")[model::label::arch] = rule.pinned;
  } else if (!rule.allowed.empty()) {
    require(pod_spec, rule.allowed);
  }
  if (!rule.weighted.empty()) array_at(node_affinity(pod_spec), preferred_key).push_back(weighted_term(rule));
}

void apply_and_record(const ArchDecision& decision, JsonObject& pod) {
  apply_architecture(decision, object_at(pod, "spec"));
  const ArchRule& rule = decision.rule;
  if (rule.allowed.empty()) return;
  JsonObject record{{"allowed", to_json(rule.allowed)}};
  if (!rule.pinned.empty()) record["pinned"] = rule.pinned;
  if (!rule.weighted.empty()) {
    record["weighted"] = rule.weighted;
    record["weight"] = rule.weight;
  }
  object_at(object_at(pod, "metadata"), "annotations")[model::annotation::arch_rule] = to_text(Json(std::move(record)));
}

bool undo_recorded(JsonObject& pod) {
  const Json* metadata = pod.if_contains("metadata");
  const JsonView text =
      metadata != nullptr ? JsonView(*metadata)["annotations"][model::annotation::arch_rule] : JsonView();
  if (!text) return false;
  const Json parsed = parse_json(text.view()).value_or(Json());
  const JsonView record(parsed);
  undo({.allowed = record["allowed"].strings(),
        .pinned = record["pinned"].string(),
        .weighted = record["weighted"].string(),
        .weight = static_cast<int>(record["weight"].integer())},
       object_at(pod, "spec"));
  object_at(object_at(pod, "metadata"), "annotations").erase(model::annotation::arch_rule);
  drop_if_empty(object_at(pod, "metadata"), "annotations");
  return true;
}

std::optional<std::string> find_misfit(const std::vector<ImagePlatforms>& images, const Platform& node) {
  if (node.os.empty() || node.architecture.empty()) return std::nullopt;
  const auto fits = [&](const Platform& it) { return runs_on(it, node.os) && it.architecture == node.architecture; };
  for (const ImagePlatforms& image : images) {
    if (!image.platforms || image.stale || is_portable(*image.platforms)) continue;
    if (std::ranges::none_of(*image.platforms, fits)) return describe(image);
  }
  return std::nullopt;
}

std::string describe(const std::vector<Platform>& platforms) {
  Names names;
  for (const Platform& platform : platforms) names.push_back(platform.text());
  return names.empty() ? "no platform" : join(names, ", ");
}

}  // namespace berth::arch
