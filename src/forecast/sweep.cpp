#include "forecast/sweep.hpp"

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.hpp"
#include "base/time.hpp"
#include "model/names.hpp"
#include "model/schema.hpp"

namespace berth::forecast {
namespace {

struct Setting {
  std::string_view name;
  /// Below `spec`. One in `placement` stands for the same in `workflowPlacement` too.
  std::string_view path;
  bool is_duration = false;
  std::string_view kind = "RunnerPool";
};

constexpr std::array<Setting, 12> settings{{{"spare", "reserve.spare"},
                                            {"reserve.max", "reserve.max"},
                                            {"floor", "reserve.floor"},
                                            {"maxProbe", "reserve.maxProbe"},
                                            {"shrinkDelay", "reserve.shrinkDelay", true},
                                            {"minRunners", "minRunners"},
                                            {"maxRunners", "maxRunners"},
                                            {"burst.maxRunners", "placement.burst.maxRunners"},
                                            {"scaleUpDelay", "placement.scaleUpDelay", true},
                                            {"emptyFor", "scaleDown.emptyFor", true, "NodeGroup"},
                                            {"minSize", "minSize", false, "NodeGroup"},
                                            {"maxSize", "maxSize", false, "NodeGroup"}}};
constexpr std::int64_t largest_value = 2'000'000'000;

struct Value {
  std::string text;
  /// A count, milliseconds or a percentage. Unset removes the field.
  std::optional<std::int64_t> amount;
  bool is_percent = false;
};

/// An object, and a path in it.
using Field = std::pair<std::size_t, std::string>;

struct Range {
  std::string text;
  const Setting* setting = nullptr;
  std::vector<Field> fields;
  std::vector<Value> values;
};

JsonView at(JsonView object, std::string_view path) {
  for (const std::string& key : split(path, '.')) object = object[key];
  return object;
}

model::Key key_of(JsonView object) {
  return {object["metadata"]["namespace"].string(), object["metadata"]["name"].string()};
}

Result<const Setting*> find_setting(std::string_view name) {
  const std::string wanted = lowercase(name.starts_with("spec.") ? name.substr(5) : name);
  for (const Setting& setting : settings) {
    if (lowercase(setting.name) == wanted || lowercase(setting.path) == wanted) return &setting;
  }
  const std::string hint = model::suggestion(name, setting_names());
  return fail(formatted("\"{}\" cannot be swept{}", printable(name, 40),
                        hint.empty() ? "; these can: " + join(setting_names(), ", ") : hint));
}

/// `owner` is empty for every object that has the setting.
std::vector<Field> fields_of(const Setting& setting, std::string_view owner, const std::vector<Json>& objects) {
  constexpr std::string_view placement = "placement.";
  std::vector<Field> fields;
  for (std::size_t index = 0; index < objects.size(); ++index) {
    const JsonView object = objects[index];
    const model::Key key = key_of(object);
    if (object["kind"].view() != setting.kind || (!owner.empty() && owner != key.name && owner != key.text())) continue;
    if (!setting.path.starts_with(placement)) {
      fields.emplace_back(index, formatted("spec.{}", setting.path));
      continue;
    }
    for (const std::string_view side : {"placement", "workflowPlacement"}) {
      const JsonView given = object["spec"][side];
      if (setting.path.contains("burst") ? static_cast<bool>(given["burst"]) : given || side == "placement")
        fields.emplace_back(index, formatted("spec.{}.{}", side, setting.path.substr(placement.size())));
    }
  }
  return fields;
}

Result<std::int64_t> parse_amount(std::string_view text, const Setting& setting) {
  text = trim(text);
  std::optional<std::int64_t> amount = parse_integer(text);
  if (setting.is_duration) {
    const auto duration = parse_duration(text);
    if (!duration) return fail(duration.error());
    amount = duration->count();
  }
  if (!amount) return fail(formatted("\"{}\" is not a whole number", printable(text, 40)));
  if (*amount < 0 || *amount > largest_value)
    return fail(formatted("{} is {}", printable(text, 40), *amount < 0 ? "negative" : "too large"));
  return *amount;
}

Json to_field(std::int64_t amount, const Setting& setting) {
  return setting.is_duration ? Json(format_duration(Duration(amount))) : Json(amount);
}

/// "4", "none", "150%", "0..8" or "0..8/2".
Result<std::vector<Value>> parse_values(std::string_view text, const Setting& setting) {
  if (text == "none") return std::vector{Value{"none"}};
  if (text.ends_with('%')) {
    const auto percent = parse_integer(text.substr(0, text.size() - 1));
    if (!percent || *percent < 0 || *percent > 100'000)
      return fail(formatted("\"{}\" is not a percentage such as 150%", printable(text, 40)));
    return std::vector{Value{std::string(text), percent, true}};
  }
  const std::size_t dots = text.find("..");
  const std::size_t slash = dots == std::string_view::npos ? dots : text.find('/', dots);
  const auto first = parse_amount(text.substr(0, dots), setting);
  const auto last =
      dots == std::string_view::npos ? first : parse_amount(text.substr(0, slash).substr(dots + 2), setting);
  const auto step = slash != std::string_view::npos ? parse_amount(text.substr(slash + 1), setting)
                                                    : Result<std::int64_t>(setting.is_duration ? 60'000 : 1);
  for (const auto* part : {&first, &last, &step}) {
    if (!*part) return fail(part->error());
  }
  if (*last < *first || *step == 0) return fail(formatted("{} does not count upwards", printable(text, 40)));
  std::vector<Value> values;
  for (std::int64_t amount = *first; amount <= *last && values.size() <= max_combinations; amount += *step) {
    const Json field = to_field(amount, setting);
    values.push_back({JsonView(field).scalar(), amount});
  }
  return values;
}

Result<Range> parse_range(std::string_view text, const std::vector<Json>& objects) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos) return fail("is not a range such as spare=0..8 or burst:emptyFor=1m,10m");
  const std::string_view name = trim(text.substr(0, equals));
  const std::size_t colon = name.find(':');
  const std::string_view owner = colon == std::string_view::npos ? "" : name.substr(0, colon);
  const auto setting = find_setting(colon == std::string_view::npos ? name : name.substr(colon + 1));
  if (!setting) return fail(setting.error());

  Range range{std::string(text), *setting, fields_of(**setting, owner, objects)};
  if (range.fields.empty())
    return fail(formatted("there is no {}{}{}", range.setting->kind,
                          owner.empty() ? "" : formatted(" named \"{}\"", printable(owner, 70)),
                          range.setting->path.contains("burst") ? " with burst" : ""));
  for (const std::string& part : split(text.substr(equals + 1), ',')) {
    auto values = parse_values(trim(part), *range.setting);
    if (!values) return fail(values.error());
    for (Value& value : *values) {
      if (range.values.size() <= max_combinations && !std::ranges::contains(range.values, value.text, &Value::text))
        range.values.push_back(std::move(value));
    }
  }
  return range;
}

Result<Json> resolve(const Value& value, const Setting& setting, JsonView object, const std::string& path) {
  if (!value.amount) return Json();
  if (!value.is_percent) return to_field(*value.amount, setting);
  const auto present = parse_amount(at(object, path).scalar(), setting);
  if (!present) return fail(formatted("{} does not set {}, so it has no {}", key_of(object).text(), path, value.text));
  return to_field(((*present * *value.amount) + 50) / 100, setting);
}

void put(JsonObject& patch, std::string_view path, Json value) {
  if (const std::size_t dot = path.find('.'); dot != std::string_view::npos) {
    put(object_at(patch, path.substr(0, dot)), path.substr(dot + 1), std::move(value));
  } else {
    patch[path] = std::move(value);
  }
}

/// The last range counts fastest.
Result<Combination> nth_combination(std::size_t number, std::size_t count, const std::vector<Range>& ranges,
                                    const std::vector<Json>& objects) {
  Combination combination;
  std::map<std::size_t, JsonObject> patches;
  for (const Range& range : ranges) {
    count /= range.values.size();
    const Value& value = range.values[number / count % range.values.size()];
    combination.values.push_back(value.text);
    for (const auto& [object, path] : range.fields) {
      auto field = resolve(value, *range.setting, objects[object], path);
      if (!field) return fail(formatted("{}: {}", printable(range.text, 80), field.error()));
      put(patches[object], path, std::move(*field));
    }
  }
  for (auto& [object, body] : patches) combination.patches.push_back({object, std::move(body)});
  return combination;
}

std::string shell_flag(std::string_view flag, const std::string& value) {
  if (value.empty()) return {};
  const bool is_plain = value.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789-./") == std::string::npos;
  return formatted(" {} {}", flag, is_plain ? value : "'" + join(split(printable(value, 4096), '\''), R"('\'')") + "'");
}

}  // namespace

std::vector<std::string> setting_names() {
  std::vector<std::string> names;
  names.reserve(settings.size());
  for (const Setting& setting : settings) names.emplace_back(setting.name);
  return names;
}

std::vector<std::string> usual_ranges(const std::vector<Json>& objects) {
  const auto applies = [&](std::string_view name) { return !fields_of(**find_setting(name), "", objects).empty(); };
  std::vector<std::string> ranges{"spare=0,1,2,4,8,16"};
  std::int64_t largest = 0;
  for (const Json& object : objects) largest = std::max(largest, at(object, "spec.reserve.spare").integer());
  for (std::int64_t spare = 16; spare <= std::min<std::int64_t>(largest, 4096); spare *= 2)
    ranges.front() += formatted(",{}", spare * 2);
  // The earlier value wins a tie, and a limit that is never reached should stay.
  if (applies("burst.maxRunners")) ranges.emplace_back("burst.maxRunners=100%,50%,200%");
  if (applies("emptyFor")) ranges.insert(ranges.end(), {"scaleUpDelay=0s,2m", "emptyFor=1m,5m,15m"});
  return ranges;
}

Result<std::vector<Combination>> combine(const std::vector<std::string>& ranges, const std::vector<Json>& objects) {
  std::vector<Range> parsed;
  std::set<Field> taken;
  std::size_t count = 1;
  for (const std::string& text : ranges) {
    auto range = parse_range(text, objects);
    if (!range) return fail(formatted("{}: {}", printable(text, 80), range.error()));
    for (const Field& field : range->fields) {
      if (!taken.insert(field).second)
        return fail(formatted("{}: an earlier range sets {} of {}", printable(text, 80), field.second,
                              key_of(objects[field.first]).text()));
    }
    count *= range->values.size();
    if (count > max_combinations)
      return fail(
          formatted("the ranges make more than {} combinations; take fewer values or larger steps", max_combinations));
    parsed.push_back(std::move(*range));
  }
  std::vector<Combination> combinations;
  for (std::size_t number = 0; number < count; ++number) {
    auto combination = nth_combination(number, count, parsed, objects);
    if (!combination) return fail(combination.error());
    combinations.push_back(std::move(*combination));
  }
  return combinations;
}

Json patched(Json object, const JsonObject& patch) {
  JsonObject& fields = object.is_object() ? object.get_object() : object.emplace_object();
  for (const auto& [key, value] : patch) {
    if (value.is_null()) {
      fields.erase(key);
    } else {
      Json& field = fields[key];
      field = value.is_object() ? patched(field, value.get_object()) : value;
    }
  }
  return object;
}

bool is_overridden(JsonView object, const JsonObject& patch) {
  const Json body = patch;
  return std::ranges::any_of(at(object, "spec.reserve.schedules").array(), [&](JsonView schedule) {
    return (schedule["spare"] && at(body, "spec.reserve.spare")) ||
           (schedule["minRunners"] && at(body, "spec.minRunners"));
  });
}

std::string patch_command(JsonView object, const JsonObject& patch, const Destination& destination) {
  // A name has been checked by now.
  const model::Key key = key_of(object);
  const std::string_view kind = object["kind"].view();
  const std::string space = key.space.empty() && kind != "NodeGroup" ? destination.space : key.space.text();
  return formatted("kubectl patch {} {}{}{}{} --type merge -p '{}'", lowercase(kind), key.name, shell_flag("-n", space),
                   shell_flag("--kubeconfig", destination.kubeconfig), shell_flag("--context", destination.context),
                   join(split(to_text(patch), '\''), R"('\'')"));
}

}  // namespace berth::forecast
