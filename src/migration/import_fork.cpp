// The placeholder fork of ARC takes its settings from the listener's environment.
#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/text.hpp"
#include "manifest/pod_edit.hpp"
#include "migration/import_draft.hpp"
#include "model/quantity.hpp"

namespace berth::migration {
namespace {

constexpr std::string_view prefix = "CAPACITY_AWARE_";
constexpr std::string_view default_feed = "https://hud.pytorch.org/api/clickhouse/queued_jobs_aggregate";
constexpr std::string_view fleet_label = "node-fleet";
constexpr std::string_view class_label = "osdc.io/runner-class";
constexpr std::string_view gpu = "nvidia.com/gpu";
constexpr std::int64_t fork_cap = 1000;
constexpr std::int64_t no_cap = std::numeric_limits<int>::max();

/// Reads as the fork does, and says so where that is not what was written. Each setting can be taken once, so those
/// that are left have not been carried over.
class Settings {
 public:
  explicit Settings(ImportDraft* draft) : draft_(draft) {}

  void add(JsonView entry, std::string path) {
    const std::string name(entry["name"].view().substr(prefix.size()));
    left_[name] = entry;
    paths_[name] = std::move(path);
  }

  [[nodiscard]] std::string path(const std::string& name) const {
    return paths_.contains(name) ? paths_.at(name) : "listenerTemplate";
  }
  [[nodiscard]] bool has(const std::string& name) const { return paths_.contains(name); }
  void warn(const std::string& name, std::string_view text) {
    draft_->warn(path(name), formatted("{}{} {}", prefix, printable(name, 80), text));
  }

  JsonView take(const std::string& name) {
    const auto taken = left_.extract(name);
    return taken ? taken.mapped() : JsonView();
  }

  /// Empty if it is not set.
  std::string text(const std::string& name) { return text_of(name, take(name)); }

  std::string text_of(const std::string& name, JsonView entry) {
    JsonView value = entry["value"];
    if (const JsonView source = entry["valueFrom"]["configMapKeyRef"])
      value =
          draft_->options().find(draft_->referent("ConfigMap", source["name"].string()))["data"][source["key"].view()];
    if (entry["valueFrom"] && !value) warn(name, "is left out: its valueFrom is not a ConfigMap that is at hand");
    return std::string(trim(value.scalar()));
  }

  template <class T, class Parser>
  std::optional<T> parsed(const std::string& name, std::string_view kind, Parser parse) {
    const std::string given = text(name);
    if (given.empty()) return std::nullopt;
    if (const auto value = parse(given)) return value.value_or(T());
    warn(name, formatted("is not {}, so the fork's default applies", kind));
    return std::nullopt;
  }

  template <class T>
  std::optional<T> clamped(const std::string& name, std::optional<T> value, T least, T most) {
    if (!value || (*value >= least && *value <= most)) return value;
    warn(name, formatted("is out of range, and counts as {}", std::clamp(*value, least, most)));
    return std::clamp(*value, least, most);
  }

  std::optional<std::int64_t> integer(const std::string& name, std::int64_t least, std::int64_t most) {
    const auto parse = [](std::string_view given) {
      return parse_integer(given.substr(given.starts_with('+') ? 1 : 0));
    };
    return clamped(name, parsed<std::int64_t>(name, "a whole number", parse), least, most);
  }

  std::optional<double> multiplier(const std::string& name) {
    const auto parse = [](std::string_view given) {
      double number = 0;
      const auto [end, error] = std::from_chars(given.begin(), given.end(), number);
      return error == std::errc{} && end == given.end() && std::isfinite(number) ? std::optional(number) : std::nullopt;
    };
    return clamped(name, parsed<double>(name, "a number", parse), 0.0, double{fork_cap});
  }

  std::optional<Duration> duration(const std::string& name) {
    return parsed<Duration>(name, "a duration", parse_duration);
  }

  std::string quantity(const std::string& name) {
    const auto parse = [](const std::string& given) {
      return model::parse_quantity(given).transform([&](auto) { return given; });
    };
    return parsed<std::string>(name, "a quantity", parse).value_or("");
  }

  /// Names in a warning each setting that is left and starts with one of these.
  void leave_out(std::initializer_list<std::string_view> starts, std::string_view reason) {
    std::erase_if(left_, [&](const auto& entry) {
      const bool matches =
          std::ranges::any_of(starts, [&](std::string_view start) { return entry.first.starts_with(start); });
      if (matches) warn(entry.first, formatted("is left out: {}", reason));
      return matches;
    });
  }

 private:
  ImportDraft* draft_;
  std::map<std::string, JsonView> left_;
  std::map<std::string, std::string> paths_;
};

std::optional<bool> parse_boolean(const std::string& text) {
  if (std::ranges::contains(std::array{"1", "t", "T", "true", "True", "TRUE"}, text)) return true;
  if (std::ranges::contains(std::array{"0", "f", "F", "false", "False", "FALSE"}, text)) return false;
  return std::nullopt;
}

/// Gives the settings to `settings`, and returns the names of all else.
std::vector<std::string> read_container(JsonView container, const std::string& path, Settings& settings) {
  std::vector<std::string> others;
  for (const auto& field : container.object()) {
    if (field.key() != "name" && field.key() != "env" && !is_blank(field.value())) others.emplace_back(field.key());
  }
  const JsonArray& env = container["env"].array();
  for (std::size_t index = 0; index < env.size(); ++index) {
    const std::string name = JsonView(env[index])["name"].string();
    if (name.starts_with(prefix)) {
      settings.add(env[index], formatted("{}.env[{}]", path, index));
    } else {
      others.push_back(name);
    }
  }
  return others;
}

Settings read_listener(ImportDraft& draft) {
  Settings settings(&draft);
  if (!draft.read_mapping("listenerTemplate", {"metadata", "spec"})) return settings;
  const JsonView spec = draft.value("listenerTemplate.spec");
  if (spec && !spec.json().is_object()) draft.refuse("listenerTemplate.spec", "must be a mapping");
  std::vector<std::string> others;
  if (!is_blank(draft.value("listenerTemplate.metadata"))) others.emplace_back("metadata");
  for (const auto& [key, value] : spec.object()) {
    if (key != "containers") others.emplace_back(key);
  }
  if (spec["containers"] && !spec["containers"].json().is_array())
    draft.refuse("listenerTemplate.spec.containers", "must be a list");
  const JsonArray& containers = spec["containers"].array();
  for (std::size_t index = 0; index < containers.size(); ++index) {
    const JsonView container(containers[index]);
    const std::string path = formatted("listenerTemplate.spec.containers[{}]", index);
    if (container["env"] && !container["env"].json().is_array()) draft.refuse(path + ".env", "must be a list");
    if (container["name"].view() == "listener") {
      others.append_range(read_container(container, path, settings));
    } else {
      others.push_back("the container " + container["name"].string());
    }
  }
  if (!others.empty())
    draft.warn("listenerTemplate",
               "Berth has no listener pod, so these are left out: " + printable(join(others, ", ")));
  return settings;
}

void import_reserve(ImportDraft& draft, Settings& settings) {
  draft.set("spec.reserve.spare", settings.integer("PROACTIVE_CAPACITY", 0, fork_cap).value_or(0));
  if (const auto most = settings.integer("MAX_BURST_CAPACITY", 0, no_cap); most > 0)
    draft.set("spec.reserve.max", *most);
  if (const auto timeout = settings.duration("PLACEHOLDER_TIMEOUT"))
    draft.set("spec.reserve.pendingTimeout",
              Json(*timeout <= 0s ? "0" : format_duration(std::max<Duration>(*timeout, 1s))));
  settings.leave_out({"REPORT_INTERVAL"}, "Berth tells GitHub of a change at once");
  settings.leave_out({"ENABLE_NODE_SCHEDULABILITY_CHECK"}, "Berth always checks a placeholder's node");
}

void import_shard(ImportDraft& draft, Settings& settings) {
  auto threshold = settings.integer("AGE_THRESHOLD_SECONDS", 0, no_cap);
  if (threshold > 0) {
    threshold = settings.clamped<std::int64_t>("AGE_THRESHOLD_SECONDS", threshold, 60, no_cap);
    const std::int64_t count = settings.integer("CLUSTER_COUNT", 1, no_cap).value_or(1);
    draft.set("spec.demand.shard.index", settings.integer("CLUSTER_INDEX", 0, count - 1).value_or(0));
    draft.set("spec.demand.shard.count", count);
    draft.set("spec.demand.shard.ageThreshold", Json(format_duration(std::chrono::seconds(*threshold))));
  }
  settings.leave_out({"CLUSTER_"}, "the fork shards only with an age threshold");
  if (const auto fresh = settings.multiplier("FRESH_MULTIPLIER"))
    draft.set("spec.demand.shard.freshMultiplier", *fresh);
  if (const auto aged = settings.multiplier("AGED_MULTIPLIER")) draft.set("spec.demand.shard.agedMultiplier", *aged);
}

/// The name of the Secret with the feed's token; empty if there is none.
std::string import_token(ImportDraft& draft, Settings& settings) {
  const std::string name = "HUD_API_TOKEN";
  const JsonView entry = settings.take(name);
  draft.trace("spec.demand.feed.secretName", settings.path(name));
  if (const JsonView source = entry["valueFrom"]["secretKeyRef"]) {
    if (source["key"].view() != "token")
      settings.warn(name, "has another key than token, which Berth reads only if it is the Secret's only key");
    if (source["optional"].boolean())
      settings.warn(name,
                    "is optional; if its Secret does not exist, remove demand.feed, or the feed counts as failing");
    return source["name"].string();
  }
  const std::string token = settings.text_of(name, entry);
  return token.empty() ? "" : draft.add_secret(settings.path(name), "feed", {{"token", token}});
}

void import_feed(ImportDraft& draft, Settings& settings) {
  const std::string secret = import_token(draft, settings);
  if (secret.empty()) {
    return settings.leave_out(
        {"HUD_", "CLUSTER_", "AGE_THRESHOLD", "FRESH_MULTIPLIER", "AGED_MULTIPLIER", "RECALCULATE_"},
        "without a token the fork reads no feed, and Berth probes for demand");
  }
  std::string url = settings.text("HUD_API_URL");
  const std::size_t host = url.contains("://") ? url.find("://") + 3 : 0;
  if (const std::size_t at = url.rfind('@', url.find_first_of("/?", host));
      at != std::string::npos && at >= host && !draft.options().with_secrets) {
    url.erase(host, at + 1 - host);
    settings.warn("HUD_API_URL", "has a user and password, which are left out without --show-secrets");
  }
  draft.trace("spec.demand.feed.url", settings.path("HUD_API_URL"));
  draft.set("spec.demand.feed.url", Json(url.empty() ? default_feed : url));
  draft.set("spec.demand.feed.secretName", Json(secret));
  if (const auto interval = settings.duration("RECALCULATE_INTERVAL"); interval >= 1s) {
    draft.set("spec.demand.feed.interval", Json(format_duration(*interval)));
  } else if (interval) {
    settings.warn("RECALCULATE_INTERVAL", "is left out: the feed's interval must be at least 1s");
  }
  if (const auto factor = settings.integer("HUD_FAILURE_MULTIPLIER", 1, fork_cap))
    draft.set("spec.demand.feed.failureMultiplier", *factor);
  if (const auto base = settings.integer("HUD_FAILURE_BASE_CAPACITY", 0, fork_cap))
    draft.set("spec.demand.feed.failureBase", *base);
  import_shard(draft, settings);
}

/// The fork has a pod's shape twice: in its template, and in settings for its placeholder. Berth has only the template,
/// so a setting fills in what that lacks, and gets a warning where it says otherwise.
class Side {
 public:
  Side(JsonObject* pod, std::string_view container, Settings* settings)
      : spec_(&object_at(*pod, "spec")), given_(*spec_), container_(container), settings_(settings) {}

  void request(const std::string& setting, std::string_view resource, const std::string& amount) {
    if (amount.empty()) return;
    const JsonView resources = given()["containers"].find("name", container_)["resources"];
    const JsonView own =
        resources["requests"][resource] ? resources["requests"][resource] : resources["limits"][resource];
    if (own) return expect(model::parse_quantity(own.scalar()) == model::parse_quantity(amount), setting);
    JsonArray& containers = array_at(*spec_, "containers");
    if (containers.empty()) containers.emplace_back(JsonObject{{"name", container_}});
    JsonObject* container = manifest::find_named(containers, container_);
    if (container == nullptr) return;
    object_at(object_at(*container, "resources"), "requests")[resource] = amount;
    // The API server takes a device only with a limit.
    if (resource == gpu) object_at(object_at(*container, "resources"), "limits")[resource] = amount;
  }

  void select(const std::string& setting, std::string_view key, const std::string& value) {
    const Json requirement = manifest::one_of(key, {value});
    if (!is_decided(setting, requirement, false)) object_at(*spec_, "nodeSelector")[key] = value;
  }

  void require(const std::string& setting, const Json& requirement) {
    if (!is_decided(setting, requirement, false))
      manifest::require_any(*spec_, JsonArray(1, JsonObject{{"matchExpressions", JsonArray(1, requirement)}}));
  }

  void prefer(const std::string& setting, const Json& requirement) {
    if (is_decided(setting, requirement, true)) return;
    const JsonObject term{{"matchExpressions", JsonArray(1, requirement)}};
    array_at(object_at(object_at(*spec_, "affinity"), "nodeAffinity"), preferred)
        .emplace_back(JsonObject{{"weight", 50}, {"preference", term}});
  }

  /// Without a value, any.
  void tolerate(std::string_view key, std::string_view value = {}) {
    if (given()["tolerations"].find("key", key)) return;
    JsonObject toleration{{"key", key}, {"operator", value.empty() ? "Exists" : "Equal"}};
    if (!value.empty()) toleration["value"] = value;
    toleration["effect"] = "NoSchedule";
    array_at(*spec_, "tolerations").emplace_back(std::move(toleration));
  }

  void schedule_with(const std::string& setting, const std::string& scheduler) {
    if (!scheduler.empty())
      expect(spec_->emplace("schedulerName", scheduler).first->value() == Json(scheduler), setting);
  }

  [[nodiscard]] bool has_priority() const { return !is_blank(given()["priorityClassName"]); }

 private:
  static constexpr std::string_view preferred = "preferredDuringSchedulingIgnoredDuringExecution";

  [[nodiscard]] JsonView given() const { return given_; }

  void expect(bool agrees, const std::string& setting) {
    if (!agrees && settings_->has(setting))
      settings_->warn(setting, "differs from the pod's own template, which wins: placeholders derive from it");
  }

  /// Whether the template has a rule of its own about the requirement's label.
  bool is_decided(const std::string& setting, JsonView requirement, bool counts_preferences) {
    const std::string_view key = requirement["key"].view();
    const JsonView affinity = given()["affinity"]["nodeAffinity"];
    JsonArray terms = affinity["requiredDuringSchedulingIgnoredDuringExecution"]["nodeSelectorTerms"].array();
    for (const JsonView term : affinity[preferred].array()) {
      if (counts_preferences) terms.push_back(term["preference"].json());
    }
    JsonArray own;
    if (const JsonView value = given()["nodeSelector"][key]) own.push_back(manifest::one_of(key, {value.scalar()}));
    for (const JsonView term : terms) {
      if (const JsonView rule = term["matchExpressions"].find("key", key)) own.push_back(rule.json());
    }
    if (!own.empty()) expect(std::ranges::contains(own, requirement.json()), setting);
    return !own.empty();
  }

  JsonObject* spec_;
  Json given_;
  std::string_view container_;
  Settings* settings_;
};

/// The fork's classes are fixed. They suit only pods with classes that outrank them.
void keep_class(ImportDraft& draft, const Side& side, std::string_view field, std::string_view name) {
  if (!side.has_priority()) return;
  draft.set(formatted("spec.reserve.{}", field), Json(name));
  draft.warn("listenerTemplate", formatted("reserve.{} is the fork's {}; keep that PriorityClass", field, name));
}

/// Gives the runner's fleet.
std::string import_runner_side(ImportDraft& draft, Settings& settings) {
  Side side(&draft.runner, model::runner_container, &settings);
  const std::string cpu = settings.quantity("RUNNER_CPU");
  const std::string memory = settings.quantity("RUNNER_MEMORY");
  side.request("RUNNER_CPU", "cpu", cpu.empty() ? "750m" : cpu);
  side.request("RUNNER_MEMORY", "memory", memory.empty() ? "512Mi" : memory);
  std::string fleet = settings.text("RUNNER_NODE_FLEET");
  if (fleet.empty()) {
    settings.warn("RUNNER_NODE_FLEET", "is not set, though the fork needs it; runners go where their template allows");
  } else {
    side.select("RUNNER_NODE_FLEET", fleet_label, fleet);
    side.tolerate(fleet_label, fleet);
    side.tolerate("instance-type");
  }
  keep_class(draft, side, "priorityClassName", "placeholder-runner");
  return fleet;
}

void import_workflow_side(ImportDraft& draft, Settings& settings, const std::string& runner_fleet) {
  Side side(&draft.workflow, model::job_container, &settings);
  side.request("WORKFLOW_CPU", "cpu", settings.quantity("WORKFLOW_CPU"));
  side.request("WORKFLOW_MEMORY", "memory", settings.quantity("WORKFLOW_MEMORY"));
  side.request("WORKFLOW_DISK", "ephemeral-storage", settings.quantity("WORKFLOW_DISK"));
  side.schedule_with("WORKFLOW_SCHEDULER_NAME", settings.text("WORKFLOW_SCHEDULER_NAME"));

  const std::string runner_class = settings.text("RUNNER_CLASS");
  const Json no_class{{"key", class_label}, {"operator", "DoesNotExist"}};
  side.require("RUNNER_CLASS", runner_class.empty() ? no_class : manifest::one_of(class_label, {runner_class}));
  if (const auto count = settings.integer("WORKFLOW_GPU", 0, no_cap); count > 0) {
    side.request("WORKFLOW_GPU", gpu, std::to_string(*count));
    side.require("WORKFLOW_GPU", manifest::one_of(gpu, {"true"}));
    side.tolerate(gpu);
  }
  if (const std::string fleet = settings.text("NODE_FLEET"); !fleet.empty()) {
    side.prefer("NODE_FLEET", manifest::one_of(fleet_label, {fleet}));
    side.tolerate(fleet_label, fleet);
    if (draft.mode == model::ContainerMode::kubernetes && !runner_fleet.empty() && fleet != runner_fleet)
      settings.warn("NODE_FLEET", "is not the runner's fleet, but in kubernetes mode both pods share a node");
  }
  side.tolerate("instance-type");
  keep_class(draft, side, "workflowPriorityClassName", "placeholder-workflow");
}

}  // namespace

void import_listener(ImportDraft& draft) {
  Settings settings = read_listener(draft);
  const auto enabled = settings.parsed<bool>("ENABLED", "true or false", parse_boolean);
  if (enabled != true) {
    if (enabled)
      settings.warn("ENABLED", "is false, but Berth always reserves room; the pool has its default spare of 1");
    return settings.leave_out({""}, "it has no effect unless CAPACITY_AWARE_ENABLED is true");
  }
  import_reserve(draft, settings);
  import_feed(draft, settings);
  const std::string runner_fleet = import_runner_side(draft, settings);
  if (draft.has_workflow_pods()) {
    import_workflow_side(draft, settings, runner_fleet);
  } else {
    settings.leave_out({"WORKFLOW_", "NODE_FLEET", "RUNNER_CLASS"}, "only the Kubernetes modes have a workflow pod");
  }
  settings.leave_out({""}, "it is not a known setting");
}

}  // namespace berth::migration
