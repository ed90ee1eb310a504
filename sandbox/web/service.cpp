// The Actions service's endpoints: runner groups, scale sets, sessions and runners.

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "sandbox/web/endpoints.hpp"
#include "sandbox/web/keys.hpp"
#include "sandbox/web/wire.hpp"

namespace berth::sandbox {
namespace {

constexpr std::size_t max_label_length = 255;
constexpr std::size_t max_runner_name_length = 64;

/// A call that has passed the checks that all these endpoints share.
struct ServiceCall : Call {
  Grant grant;
  Json body;
  /// The path's {set}, and its {id}.
  const ScaleSet* set = nullptr;
  std::string id;

  [[nodiscard]] Broker& broker() const { return github->broker; }
  [[nodiscard]] JsonView field(std::string_view name) const { return JsonView(body).any_case(name); }
  [[nodiscard]] JsonObject describe(const ScaleSet& each) const {
    return wire::scale_set(broker(), each, service_url(each.scope));
  }
};

Answer no_content(const Outcome<>& outcome) {
  if (!outcome) return std::unexpected(outcome.error());
  return net::Response{.status = 204};
}

Answer list_groups(const ServiceCall& call) {
  const std::string wanted = lowercase(call.parameter("groupName"));
  JsonArray found;
  for (const RunnerGroup& group : call.broker().groups()) {
    if (!wanted.empty() && lowercase(group.name) != wanted) continue;
    found.push_back(JsonObject{{"id", group.id}, {"name", group.name}, {"size", 0}, {"isDefaultGroup", group.id == 1}});
  }
  return call.reply(wire::list(std::move(found)));
}

Answer list_sets(const ServiceCall& call) {
  const auto group = parse_integer(call.parameter("runnerGroupId"));
  if (!group) return call.breach("runnerGroupId must be a number");
  const std::string wanted = lowercase(call.parameter("name"));
  JsonArray found;
  for (const auto& [id, set] : call.broker().scale_sets()) {
    if (set.scope != call.grant.scope || set.spec.group != group) continue;
    if (wanted.empty() || lowercase(set.spec.name) == wanted) found.push_back(call.describe(set));
  }
  return call.reply(wire::list(std::move(found)));
}

/// The spec with the body's fields laid over it.
Outcome<ScaleSetSpec> read_spec(const ServiceCall& call, ScaleSetSpec spec) {
  if (!call.body.is_object()) return call.breach("the body must be a JSON object");
  for (const auto& member : call.body.get_object()) {
    constexpr auto known =
        std::to_array<std::string_view>({"id", "name", "runnergroupid", "runnergroupname", "labels", "runnersetting",
                                         "createdon", "runnerjitconfigurl", "statistics"});
    if (!std::ranges::contains(known, lowercase(member.key()))) {
      return call.breach(formatted("a scale set has no field {}", printable(member.key(), 60)));
    }
  }
  spec.name = call.field("name").string(spec.name);
  if (const JsonView group = call.field("runnerGroupId")) spec.group = group.integer();
  if (spec.name.empty() || spec.group == 0) return call.breach("name and a numeric runnerGroupId are required");
  spec.disable_update = call.field("RunnerSetting").any_case("disableUpdate").boolean(spec.disable_update);
  if (call.field("labels")) spec.labels.clear();
  for (const JsonView label : call.field("labels").array()) {
    const std::string name = label.any_case("name").string();
    if (name.empty() || name.size() > max_label_length || label.any_case("type").view().empty()) {
      return call.breach("each label needs a type, and a name of 1 to 255 characters");
    }
    spec.labels.push_back(name);
  }
  return spec;
}

Answer create_set(const ServiceCall& call) {
  const auto spec = read_spec(call, {.group = 0});
  if (!spec) return std::unexpected(spec.error());
  const auto id = call.broker().create_scale_set(call.grant.scope, *spec, net::now());
  if (!id) return std::unexpected(id.error());
  return call.reply(call.describe(*call.broker().scale_set(*id)));
}

Answer get_set(const ServiceCall& call) {
  return call.reply(call.describe(*call.set));
}

Answer update_set(const ServiceCall& call) {
  const auto spec = read_spec(call, call.set->spec);
  if (!spec) return std::unexpected(spec.error());
  const auto updated = call.broker().update_scale_set(call.set->id, *spec, net::now());
  return updated ? get_set(call) : std::unexpected(updated.error());
}

Answer delete_set(const ServiceCall& call) {
  if (!call.set->running.empty()) {
    call.broker().note_violation(formatted("the scale set {} was deleted while it ran jobs", call.set->spec.name));
  }
  call.broker().delete_scale_set(call.set->id, net::now());
  return no_content({});
}

Answer session_reply(const ServiceCall& call, const Outcome<>& outcome) {
  if (!outcome) return std::unexpected(outcome.error());
  const ScaleSet& set = *call.set;
  if (!set.session) return refuse(404, "RunnerAdminException", "The session lapsed at once.");
  const std::string token =
      call.github->credentials.issue({.kind = TokenKind::queue,
                                      .expires_at = net::now() + call.broker().settings().queue_token_lifetime,
                                      .scope = set.scope,
                                      .scale_set = set.id,
                                      .session = set.session->id});
  const std::string queue_url = formatted("{}{}{}/messages?sessionId={}&api-version={}", call.github->origin,
                                          queue_prefix, set.id, set.session->id, api_version);
  const bool has_statistics = call.request.method == "POST" || call.broker().settings().refresh_has_statistics;
  return call.reply(
      JsonObject{{"sessionId", set.session->id},
                 {"ownerName", set.session->owner},
                 {"runnerScaleSet", call.describe(set)},
                 {"messageQueueUrl", queue_url},
                 {"messageQueueAccessToken", token},
                 {"statistics", has_statistics ? Json(wire::statistics(call.broker().statistics(set))) : Json()}});
}

Answer open_session(const ServiceCall& call) {
  const std::string owner = call.field("ownerName").string();
  if (owner.empty()) return call.breach("ownerName is required");
  return session_reply(call, call.broker().open_session(call.set->id, as_uuid(random_token()), owner, net::now()));
}

Answer refresh_session(const ServiceCall& call) {
  return session_reply(call, call.broker().refresh_session(call.set->id, call.id, net::now()));
}

Answer close_session(const ServiceCall& call) {
  return no_content(call.broker().close_session(call.set->id, call.id, net::now()));
}

Answer acquirable_jobs(const ServiceCall& call) {
  if (call.set->offered.empty()) return no_content({});
  JsonArray jobs;
  for (const Id id : call.set->offered) jobs.push_back(wire::item(call.broker().job(id), call.acquire_url(*call.set)));
  return call.reply(wire::list(std::move(jobs)));
}

Answer acquire_jobs(const ServiceCall& call) {
  if (call.grant.scale_set != call.set->id) return call.breach("the queue token is for another scale set", 401);
  if (!call.broker().has_session(call.set->id, call.grant.session)) {
    return refuse(401, "InvalidTokenException", "The token's session has ended.");
  }
  if (call.broker().settings().job_flow == "direct" && call.set->offered.empty()) {
    return refuse(404, "NotFoundException", "Jobs are assigned directly.");
  }
  std::vector<Id> ids;
  for (const JsonView id : JsonView(call.body).array()) ids.push_back(id.integer());
  if (!call.body.is_array() || std::ranges::contains(ids, 0)) {
    return call.breach("the body must be an array of runner request IDs");
  }
  const std::vector<Id> won = call.broker().acquire(call.set->id, ids, net::now());
  return call.reply(wire::list(JsonArray(won.begin(), won.end())));
}

Answer generate_jit_config(const ServiceCall& call) {
  const std::string name = call.field("name").string();
  if (name.empty() || name.size() > max_runner_name_length) return call.breach("name must have 1 to 64 characters");
  const auto id = call.broker().register_runner(call.set->id, name, net::now());
  if (!id) return std::unexpected(id.error());
  const Runner& runner = *call.broker().runner(*id);
  return call.reply(JsonObject{{"runner", wire::runner(runner)},
                               {"encodedJITConfig", call.github->credentials.issue_jit_config(runner)}});
}

Answer list_runners(const ServiceCall& call) {
  const std::string_view wanted = call.parameter("agentName");
  JsonArray found;
  for (const auto& [id, runner] : call.broker().runners()) {
    if (runner.scope == call.grant.scope && (wanted.empty() || runner.name == wanted)) {
      found.push_back(wire::runner(runner));
    }
  }
  return call.reply(wire::list(std::move(found)));
}

Answer get_or_remove_runner(const ServiceCall& call) {
  const auto id = parse_integer(call.id);
  if (!id) return call.breach("a runner's ID must be a number");
  const Runner* runner = call.broker().runner(*id);
  // ARC removes every runner after its job, when it has gone by itself, and tries again for ever unless it gets 204.
  if (runner == nullptr && *id > 0 && call.request.method == "DELETE") return no_content({});
  if (runner == nullptr || runner->scope != call.grant.scope) {
    return refuse(404, "AgentNotFoundException", formatted("No runner has the ID {}.", *id));
  }
  if (call.request.method == "GET") return call.reply(wire::runner(*runner));
  return no_content(call.broker().remove_runner(*id, net::now()));
}

struct Route {
  std::string_view method;
  std::string_view pattern;
  Answer (*answer)(const ServiceCall&);
  /// Besides api-version.
  std::array<std::string_view, 2> parameters;
  TokenKind token = TokenKind::admin;
};

constexpr auto routes = std::to_array<Route>({
    {"GET", "runtime/runnergroups", list_groups, {"groupName"}},
    {"GET", "runtime/runnerscalesets", list_sets, {"runnerGroupId", "name"}},
    {"POST", "runtime/runnerscalesets", create_set},
    {"GET", "runtime/runnerscalesets/{set}", get_set},
    {"PATCH", "runtime/runnerscalesets/{set}", update_set},
    {"DELETE", "runtime/runnerscalesets/{set}", delete_set},
    {"POST", "runtime/runnerscalesets/{set}/sessions", open_session},
    {"PATCH", "runtime/runnerscalesets/{set}/sessions/{id}", refresh_session},
    {"DELETE", "runtime/runnerscalesets/{set}/sessions/{id}", close_session},
    {"GET", "runtime/runnerscalesets/{set}/acquirablejobs", acquirable_jobs},
    {"POST", "runtime/runnerscalesets/{set}/acquirejobs", acquire_jobs, {}, TokenKind::queue},
    {"POST", "runtime/runnerscalesets/{set}/generatejitconfig", generate_jit_config},
    {"GET", "distributedtask/pools/0/agents", list_runners, {"agentName"}},
    {"GET", "distributedtask/pools/0/agents/{id}", get_or_remove_runner},
    {"DELETE", "distributedtask/pools/0/agents/{id}", get_or_remove_runner},
});

/// The values of the pattern's placeholders, if the path fits it.
std::optional<StringMap> match(std::string_view pattern, const std::vector<std::string>& path) {
  const std::vector<std::string> expected = split(formatted("{{tenant}}/_apis/{}", pattern), '/');
  if (expected.size() != path.size()) return std::nullopt;
  StringMap values;
  for (std::size_t i = 0; i < path.size(); ++i) {
    if (expected[i].starts_with('{')) {
      values[expected[i]] = path[i];
    } else if (expected[i] != path[i]) {
      return std::nullopt;
    }
  }
  return values;
}

Outcome<> check_form(const Call& call, const Route& route) {
  if (call.parameter("api-version") != api_version) return call.breach("api-version must be 6.0-preview");
  for (const auto& [name, value] : call.request.query) {
    if (name != "api-version" && !std::ranges::contains(route.parameters, name)) {
      return call.breach(formatted("unknown parameter {}", printable(name, 60)));
    }
  }
  const Json agent = parse_json(call.header("user-agent")).value_or(Json());
  // Older clients send plain text and are served, so this is only noted.
  if (!agent.is_object()) call.github->broker.note_violation("the User-Agent header is not a JSON object");
  return call.require_content_type("application/json");
}

Answer answer_route(const Call& call, const Route& route, const StringMap& values) {
  const auto grant = call.authenticate("Bearer", {route.token});
  if (!grant) return std::unexpected(grant.error());
  if (!(call.github->origin + call.request.path).starts_with(call.service_url(grant->scope))) {
    return call.breach("the token is for another organisation, repository or enterprise", 401);
  }
  if (const auto form = check_form(call, route); !form) return std::unexpected(form.error());
  auto body = call.request.body.empty() ? Json() : parse_json(call.request.body);
  if (!body) return call.breach("the body is not JSON");

  ServiceCall checked{call, *grant, std::move(*body), nullptr, std::string(net::value_of(values, "{id}"))};
  if (values.contains("{set}")) {
    checked.set = call.github->broker.scale_set(parse_integer(values.at("{set}")).value_or(0));
    if (checked.set == nullptr || checked.set->scope != grant->scope) {
      return refuse(404, "RunnerScaleSetNotFoundException", "The scale set was not found.");
    }
  }
  return route.answer(checked);
}

}  // namespace

Answer answer_service(const Call& call) {
  std::vector<std::string> path = split(call.request.path.substr(service_prefix.size()), '/');
  if (!path.empty() && path.back().empty()) path.pop_back();
  for (const Route& route : routes) {
    if (route.method != call.request.method) continue;
    if (const auto values = match(route.pattern, path)) return answer_route(call, route, *values);
  }
  return call.breach("no such endpoint", 404);
}

}  // namespace berth::sandbox
