#include "history/query.hpp"

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace berth::history {
namespace {

constexpr auto text_filters = std::to_array<std::pair<std::string_view, std::string Query::*>>({
    {"cluster", &Query::cluster},
    {"namespace", &Query::space},
    {"pool", &Query::pool},
    {"repository", &Query::repository},
    {"runner", &Query::runner},
    {"jobId", &Query::job},
    {"text", &Query::text},
    {"outcome", &Query::outcome},
    {"cause", &Query::cause},
    {"cursor", &Query::cursor},
});

template <class T>
JsonArray encode_all(const std::vector<T>& items) {
  JsonArray list;
  list.reserve(items.size());
  for (const T& item : items) list.emplace_back(encode(item));
  return list;
}

template <class T>
std::vector<T> decode_all(JsonView list, T (*decode)(JsonView)) {
  std::vector<T> items;
  items.reserve(list.array().size());
  for (const JsonView item : list.array()) items.push_back(decode(item));
  return items;
}

}  // namespace

bool Query::covers(const std::string& whole_name) const {
  const PoolName name(whole_name);
  return (cluster.empty() || cluster == name.cluster) && (space.empty() || space == name.space) &&
         (pool.empty() || pool == name.name) && (!allowed || std::ranges::contains(*allowed, whole_name));
}

JsonObject encode(const Query& query) {
  JsonObject object{{"run", query.run}, {"onlyOpen", query.only_open}, {"limit", query.limit}};
  object["by"] = to_json(query.by);
  for (const auto& [key, text] : text_filters) object[key] = query.*text;
  if (query.allowed) object["allowed"] = to_json(*query.allowed);
  if (query.since) object["since"] = format_precise_time(*query.since);
  if (query.until) object["until"] = format_precise_time(*query.until);
  return object;
}

Query decode_query(JsonView object) {
  Query query{.since = parse_time(object["since"].view()),
              .until = parse_time(object["until"].view()),
              .run = object["run"].integer(),
              .only_open = object["onlyOpen"].boolean(),
              .limit = std::clamp<std::int64_t>(object["limit"].integer(Query().limit), 1, Query::most_records),
              .by = object["by"].strings()};
  for (const auto& [key, text] : text_filters) query.*text = printable(object[key].view(), 300);
  if (object["allowed"]) query.allowed = object["allowed"].strings();
  return query;
}

JsonObject encode(const Page& page) {
  JsonObject object{{"cursor", page.cursor}};
  object["records"] = encode_all(page.records);
  return object;
}

Page decode_page(JsonView object) {
  return {decode_all(object["records"], decode_record), object["cursor"].string()};
}

JsonObject encode(const Usage& usage) {
  JsonObject object{{"from", format_time(usage.from)}, {"to", format_time(usage.to)}, {"partial", usage.is_partial}};
  object["charges"] = encode_all(usage.charges);
  return object;
}

Usage decode_usage(JsonView object) {
  return {parse_time(object["from"].view()).value_or(Time()), parse_time(object["to"].view()).value_or(Time()),
          decode_all(object["charges"], decode_charge), object["partial"].boolean()};
}

JsonObject encode(const Batch& batch) {
  JsonObject object{{"writer", batch.writer}, {"sequence", batch.sequence}};
  object["records"] = encode_all(batch.records);
  object["idle"] = encode_all(batch.idle);
  object["charts"] = batch.charts;
  return object;
}

Batch decode_batch(JsonView object) {
  return {object["writer"].string(), object["sequence"].integer(), decode_all(object["records"], decode_record),
          decode_all(object["idle"], decode_charge), object["charts"].object()};
}

}  // namespace berth::history
