// Requests against what the metrics API has shown.

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "forecast/advice/advice.hpp"
#include "manifest/blueprint.hpp"
#include "manifest/container_modes.hpp"
#include "manifest/templates.hpp"
#include "model/names.hpp"
#include "model/platform.hpp"

namespace berth::forecast {
namespace {

using history::Record;
using model::Milli;
using model::Resources;

constexpr Milli cpu_step = 50;
constexpr Milli memory_step = (Milli{64} << 20U) * model::one_unit;
constexpr std::size_t most_moves = 3;

struct Side {
  std::string_view role;
  std::string_view field;
  std::string_view main_container;

  /// Steps' pods are made from the workflow's template.
  [[nodiscard]] bool makes(std::string_view pod_role) const { return (pod_role == "runner") == (role == "runner"); }
};
constexpr std::array sides{Side{"runner", "template", model::runner_container},
                           Side{"workflow", "workflowTemplate", model::job_container}};

/// Use is sampled, so a true peak may be higher.
Milli with_margin(Milli peak, std::string_view resource) {
  const Milli step = resource == "cpu" ? cpu_step : memory_step;
  return std::max<Milli>(2, (peak + (peak / 4) + step - 1) / step) * step;
}

bool is_much_less(Milli amount, Milli than) {
  return amount <= than / 10 * 7;
}

std::string in_words(Milli amount, std::string_view resource) {
  constexpr Milli mebibyte = (Milli{1} << 20U) * model::one_unit;
  return model::format_quantity(resource == "cpu" ? amount : (amount + mebibyte - 1) / mebibyte * mebibyte);
}

bool ran_out_of_memory(const Record& record) {
  return record.fate() != nullptr && record.fate()->cause == model::Cause::out_of_memory;
}

struct Use {
  /// Sorted.
  std::vector<Milli> peaks;
  /// Out of memory, with no less than it has now.
  std::int64_t kills = 0;

  [[nodiscard]] Milli at(std::size_t percent) const { return peaks[((peaks.size() * percent) + 99) / 100 - 1]; }
};

/// `has` is the larger of the container's request and its limit.
Use use_of(const Studied& pool, const Side& side, const std::string& container, std::string_view resource, Milli has) {
  Use use;
  for (const Record* record : pool.records) {
    std::optional<Milli> highest;
    for (const history::PodRecord& pod : record->pods) {
      if (const auto peak = pod.peaks.find(container); side.makes(pod.role) && peak != pod.peaks.end())
        highest = std::max(highest.value_or(0), peak->second[resource]);
    }
    if (highest) use.peaks.push_back(*highest);
    if (resource != "memory" || !ran_out_of_memory(*record)) continue;
    const history::Mishap& kill = *record->fate();
    if (side.makes(kill.role) && kill.container == container && kill.memory >= has) ++use.kills;
  }
  std::ranges::sort(use.peaks);
  return use;
}

/// What it should request instead, and why.
std::optional<std::pair<Milli, std::string>> judge(const Use& use, std::size_t jobs, std::string_view resource,
                                                   Milli request, Milli limit) {
  if (use.kills >= 2 && std::cmp_greater_equal(use.kills * 100, jobs) && std::max(request, limit) > 0) {
    return std::pair(
        with_margin(std::max(request, limit) / 5 * 6, resource),
        formatted("{} of {} ran out of memory.", use.kills, counted(static_cast<std::int64_t>(jobs), "job")));
  }
  if (use.peaks.size() < least_jobs) return std::nullopt;
  // A job that lacks CPU is only slower.
  const Milli needed = with_margin(use.at(resource == "cpu" ? 95 : 100), resource);
  const bool is_short = resource == "cpu" ? is_much_less(request, use.at(50)) : use.at(95) > request;
  if (!is_short && (use.kills > 0 || !is_much_less(needed, request))) return std::nullopt;
  return std::pair(needed, formatted("Over {}, its peak {} was {} at the median, {} at p95 and {} at most.",
                                     counted(std::ssize(use.peaks), "job"), resource, in_words(use.at(50), resource),
                                     in_words(use.at(95), resource), in_words(use.at(100), resource)));
}

/// Changes the container, and gives the advice without its patch.
std::optional<Advice> resize(const Studied& pool, const Side& side, JsonView made, JsonObject& container) {
  const std::string name = JsonView(container["name"]).string();
  // With what Berth or the namespace has filled in.
  const JsonView ordinary = made["spec"]["containers"].find("name", name);
  const JsonView given = (ordinary ? ordinary : made["spec"]["initContainers"].find("name", name))["resources"];
  const Resources limits = Resources::from_json(given["limits"]);
  const Resources requests = Resources::from_json(given["requests"]);
  Advice advice{.kind = Advice::Kind::requests_too_large};
  std::vector<std::string> changes;
  std::vector<std::string> evidence;
  for (const std::string_view resource : {"cpu", "memory"}) {
    const Milli request = requests.has(resource) ? requests[resource] : limits[resource];
    const Use use = use_of(pool, side, name, resource, std::max(request, limits[resource]));
    const auto verdict = judge(use, pool.records.size(), resource, request, limits[resource]);
    JsonObject& resources = object_at(container, "resources");
    if (request > 0) object_at(resources, "requests")[resource] = model::format_quantity(request);
    if (!verdict) continue;
    const std::string amount = model::format_quantity(verdict->first);
    object_at(resources, "requests")[resource] = amount;
    // A limit never falls, since a peak between two samples would then kill the job.
    const bool raises_limit = limits.has(resource) && limits[resource] < verdict->first;
    if (raises_limit) object_at(resources, "limits")[resource] = amount;
    if (verdict->first > request) advice.kind = Advice::Kind::requests_too_small;
    changes.push_back(formatted("{} {} instead of {}{}", resource, amount, model::format_quantity(request),
                                raises_limit ? " with that as its limit" : ""));
    evidence.push_back(verdict->second);
  }
  if (changes.empty()) return std::nullopt;
  advice.summary = formatted("Have the container {} request {}.", name, join(changes, ", and "));
  advice.evidence = join(evidence, " ");
  return advice;
}

/// A pod's `containers` and `initContainers`, with those that Berth would add by itself.
JsonObject containers_of(const Studied& pool, const Side& side) {
  const JsonView spec = pool.object["spec"][side.field]["spec"];
  JsonObject lists{{"containers", spec["containers"].array()}, {"initContainers", spec["initContainers"].array()}};
  const auto add = [&](std::string_view list, std::string_view name) {
    if (!spec["containers"].find("name", name) && !spec["initContainers"].find("name", name))
      array_at(lists, list).emplace_back(JsonObject{{"name", name}});
  };
  add("containers", side.main_container);
  if (side.role == "runner" && pool.pool->spec->container_mode == model::ContainerMode::dind)
    add("initContainers", manifest::docker_daemon);
  return lists;
}

Resources room_of(const model::SlotShape& shape) {
  return shape.runner.requests + shape.workflow.requests.times(shape.workflow_pods);
}

/// Whether a job could tell the two apart by anything but their size.
bool is_alike(const Studied& left, const Studied& right) {
  const auto traits = [](const Studied& pool) {
    const JsonView pod = pool.object["spec"]["template"]["spec"];
    return std::tuple(pool.pool->spec->github.scope.identity(), pool.pool->spec->github.runner_group,
                      pool.pool->spec->container_mode, pool.pool->shape.image, pod["serviceAccountName"].string(),
                      pod["nodeSelector"][model::label::arch].string(), pod["nodeSelector"][model::label::os].string(),
                      room_of(pool.pool->shape).without("cpu").without("memory").entries());
  };
  return left.pool->key.space == right.pool->key.space && traits(left) == traits(right) && !right.pool->spec->paused;
}

bool fits(const std::vector<const Record*>& runs, const model::SlotShape& shape) {
  const auto pod_fits = [&](const history::PodRecord& pod) {
    const Resources& room = (pod.role == "runner" ? shape.runner : shape.workflow).requests;
    return pod.peaks.empty() || (with_margin(pod.peak().cpu(), "cpu") <= room.cpu() &&
                                 with_margin(pod.peak().memory(), "memory") <= room.memory());
  };
  return std::ranges::all_of(
      runs, [&](const Record* run) { return !ran_out_of_memory(*run) && std::ranges::all_of(run->pods, pod_fits); });
}

std::optional<Advice> move_for(std::span<const Studied> pools, std::size_t from,
                               const std::vector<const Record*>& runs) {
  const Studied job{.records = runs};
  if (job.measured() < least_runs) return std::nullopt;
  std::optional<std::size_t> best;
  const Resources present = room_of(pools[from].pool->shape);
  for (std::size_t to = 0; to < pools.size(); ++to) {
    const Resources room = room_of(pools[to].pool->shape);
    const bool is_smaller = is_much_less(room.cpu(), present.cpu()) && room.memory() <= present.memory();
    if (is_smaller && !pools[to].pool->spec->workers && is_alike(pools[from], pools[to]) &&
        fits(runs, pools[to].pool->shape) && (!best || room.cpu() < room_of(pools[*best].pool->shape).cpu()))
      best = to;
  }
  if (!best) return std::nullopt;
  Resources peak;
  for (const Record* run : runs) {
    Resources sum;
    for (const history::PodRecord& pod : run->pods) sum += pod.peak();
    peak.raise_to(sum);
  }
  const Record& sample = *runs.back();
  const model::PoolSpec& target = *pools[*best].pool->spec;
  const Resources room = room_of(pools[*best].pool->shape);
  return Advice{.kind = Advice::Kind::smaller_pool,
                .pool = from,
                .summary = formatted("Run \"{}\" of {} in {} on {}.", sample.name, sample.workflow(), sample.repository,
                                     pools[*best].pool->key.text()),
                .evidence = formatted("In {} it used at most cpu {} and memory {}. That pool has cpu {} and memory {}.",
                                      counted(static_cast<std::int64_t>(job.measured()), "run"),
                                      in_words(peak.cpu(), "cpu"), in_words(peak.memory(), "memory"),
                                      in_words(room.cpu(), "cpu"), in_words(room.memory(), "memory")),
                .moved = runs,
                .to = *best,
                .edit = formatted("-    runs-on: {}\n+    runs-on: {}", pools[from].pool->spec->github.scale_set_name,
                                  target.github.scale_set_name)};
}

}  // namespace

std::size_t Studied::measured() const {
  return static_cast<std::size_t>(std::ranges::count_if(records, [](const Record* record) {
    return std::ranges::any_of(record->pods, [](const history::PodRecord& pod) { return !pod.peaks.empty(); });
  }));
}

std::vector<Advice> advise_on_requests(std::span<const Studied> pools, std::size_t index) {
  const Studied& pool = pools[index];
  const manifest::Blueprint blueprint = manifest::draw_blueprint(*pool.pool->spec, {.key = pool.pool->key}, {});
  std::vector<Advice> all;
  for (const Side& side : sides) {
    if (side.role == "workflow" && !pool.pool->spec->has_workflow_pods()) continue;
    const JsonView made = side.role == "runner" ? blueprint.runner : blueprint.workflow_sample;
    // Then the main container would lose its default once another has requests.
    const bool is_sized_by_default = manifest::lacks_requests(pool.object["spec"][side.field]);
    // A merge patch replaces a whole list, so all its containers change in one.
    std::optional<Advice> whole;
    JsonObject changed;
    for (auto& [field, list] : containers_of(pool, side)) {
      for (Json& container : list.as_array()) {
        JsonObject resized = container.as_object();
        const auto advice = resize(pool, side, made, resized);
        if (!advice && !(is_sized_by_default && container.at("name").as_string() == side.main_container)) continue;
        container = std::move(resized);
        changed[field] = list;
        if (!advice) continue;
        whole = !whole ? *advice
                       : Advice{std::max(whole->kind, advice->kind), 0, whole->summary + " " + advice->summary,
                                whole->evidence + " " + advice->evidence};
      }
    }
    if (!whole) continue;
    whole->pool = index;
    object_at(object_at(whole->patch, "spec"), side.field)["spec"] = std::move(changed);
    all.push_back(std::move(*whole));
  }
  return all;
}

std::vector<Advice> advise_on_moves(std::span<const Studied> pools, std::size_t pool) {
  std::map<std::array<std::string, 3>, std::vector<const Record*>> jobs;
  for (const Record* record : pools[pool].records)
    jobs[{record->repository, record->workflow(), record->name}].push_back(record);
  std::vector<Advice> all;
  for (const auto& [name, runs] : jobs) {
    if (auto advice = move_for(pools, pool, runs)) all.push_back(std::move(*advice));
  }
  std::ranges::stable_sort(all, std::greater(), [](const Advice& advice) {
    Duration sum{};
    for (const Record* run : advice.moved) sum += run->ran().value_or(0s);
    return sum;
  });
  all.resize(std::min(all.size(), most_moves));
  return all;
}

}  // namespace berth::forecast
