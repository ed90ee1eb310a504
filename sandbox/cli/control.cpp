// The control API.

#include <algorithm>
#include <variant>

#include "base/text.hpp"
#include "sandbox/cli/fields.hpp"
#include "sandbox/cli/world.hpp"
#include "sandbox/node/worker.hpp"

namespace berth::sandbox {
namespace {

using Reply = Result<JsonObject>;

Reply done(const Result<>& result = {}) {
  return result.transform([] { return JsonObject(); });
}

Reply report(const World* world, JsonView /*body*/) {
  JsonObject all = world->github->broker.report();
  all["github"] = JsonObject{{"requests", world->github->requests},
                             {"faultsInjected", world->github->faults_injected},
                             {"countedReadings", world->github->counted_readings},
                             {"unchangedReadings", world->github->unchanged_readings}};
  all["kubelet"] = JsonObject{{"rejectedPods", world->cluster->rejected_pods()}};
  all["machines"] = world->machines->report();
  all["webhooks"] = world->webhooks->report();
  all["feed"] = world->feed->report();
  all["proxy"] = JsonObject{{"requests", world->proxy->carried}, {"refused", world->proxy->refused}};
  return all;
}

Reply reset_peaks(const World* world, JsonView /*body*/) {
  world->github->broker.reset_peaks();
  return done();
}

Reply change_settings(const World* world, JsonView body) {
  Broker& broker = world->github->broker;
  auto changed = with_changes(broker.settings(), body.string_map());
  if (!changed) return fail(changed.error());
  broker.configure(std::move(*changed), net::now());
  return to_json(describe(broker.settings()));
}

Result<std::string> scope_in(JsonView body, std::string_view fallback) {
  if (body["scope"].view().empty()) return std::string(fallback);
  if (auto scope = scope_of(body["scope"].view())) return *scope;
  return fail("scope must be ORGANISATION, OWNER/REPOSITORY or enterprises/NAME");
}

Reply queue_jobs(const World* world, JsonView body) {
  const auto scope = scope_in(body, "");
  if (!scope) return fail(scope.error());
  JobSpec spec{.labels = body["labels"].strings(),
               .scope = *scope,
               .duration = duration_in(body["duration"], 1s),
               .container = body["container"].boolean(),
               .steps = body["steps"].integer(),
               .services = body["services"].integer(),
               .name = body["name"].string(),
               .fails = body["fails"].boolean()};
  if (!body["label"].view().empty()) spec.labels.push_back(body["label"].string());
  if (spec.labels.empty()) return fail("a job needs a label");
  if (!spec.container && spec.steps + spec.services > 0) return fail("only a container job has steps and services");
  const std::int64_t count = body["count"].integer(1);
  const Id first = world->github->broker.queue_jobs(spec, count, net::now());
  return JsonObject{{"firstId", first}, {"count", count}};
}

Reply cancel_jobs(const World* world, JsonView body) {
  Broker& broker = world->github->broker;
  std::int64_t count = 0;
  // Newest first, or GitHub would assign each next job only to have it canceled.
  for (Id id = std::ssize(broker.jobs()); id > 0 && count < body["count"].integer(max_field_number); --id) {
    const bool chosen = body["id"].integer(id) == id &&
                        (!body["label"] || std::ranges::contains(broker.job(id).spec.labels, body["label"].view()));
    if (chosen && broker.cancel_job(id, net::now())) ++count;
  }
  return JsonObject{{"count", count}};
}

Reply finish_jobs(const World* world, JsonView /*body*/) {
  return JsonObject{{"count", world->github->broker.hurry_jobs()}};
}

Reply list_runners(const World* world, JsonView /*body*/) {
  JsonArray runners;
  for (const auto& [id, runner] : world->github->broker.runners()) {
    runners.push_back(JsonObject{{"id", id},
                                 {"name", runner.name},
                                 {"scaleSetId", runner.scale_set},
                                 {"online", runner.online},
                                 {"busy", runner.job != 0}});
  }
  return JsonObject{{"runners", std::move(runners)}};
}

Reply add_fault(const World* world, JsonView body) {
  Fault fault{.method = body["method"].string(),
              .path_part = body["path"].string(),
              .times = body["times"].optional_integer(),
              .delay = duration_in(body["delay"], 0s),
              .after_handling = body["afterHandling"].boolean() || body["truncate"].boolean(),
              .truncate = body["truncate"].boolean()};
  if (body["drop"].boolean()) {
    fault.response = {.status = 0};
  } else if (body["status"] || body["body"] || body["headers"]) {
    const std::int64_t status = body["status"].integer(200);
    if (status < 200 || status > 599) return fail("status must be from 200 to 599");
    const Json& content = body["body"].json();
    fault.response =
        content.is_structured() ? net::json_response(0, content) : net::text_response(0, body["body"].scalar());
    fault.response->status = static_cast<int>(status);
    for (const auto& [name, value] : body["headers"].string_map()) fault.response->headers[lowercase(name)] = value;
  } else if (!body["delay"] && !fault.truncate) {
    return fail("a fault needs a status, a body, drop, truncate or a delay");
  }
  world->github->faults.push_back(std::move(fault));
  return done();
}

Reply clear_faults(const World* world, JsonView /*body*/) {
  world->github->faults.clear();
  return done();
}

Reply expire_tokens(const World* world, JsonView body) {
  const std::map<std::string_view, TokenKind> kinds{{"personal", TokenKind::personal},
                                                    {"installation", TokenKind::installation},
                                                    {"registration", TokenKind::registration},
                                                    {"admin", TokenKind::admin},
                                                    {"queue", TokenKind::queue}};
  const std::string_view wanted = body["kind"].view();
  if (wanted != "all" && !kinds.contains(wanted)) {
    return fail("kind must be personal, installation, registration, admin, queue or all");
  }
  for (const auto& [name, kind] : kinds) {
    if (wanted == "all" || wanted == name) world->github->credentials.expire(kind);
  }
  return done();
}

Reply rotate_token(const World* world, JsonView /*body*/) {
  world->github->credentials.rotate_personal_token();
  return JsonObject{{"token", world->github->credentials.personal_token()}};
}

Reply add_group(const World* world, JsonView body) {
  return JsonObject{{"id", world->github->broker.add_group(body["name"].string())}};
}

Reply add_scale_set(const World* world, JsonView body) {
  const auto scope = scope_in(body, default_scope);
  if (!scope) return fail(scope.error());
  const ScaleSetSpec spec{
      .name = body["name"].string(), .group = body["runnerGroupId"].integer(1), .labels = body["labels"].strings()};
  const auto id = world->github->broker.create_scale_set(*scope, spec, net::now());
  if (!id) return fail(id.error().message);
  return JsonObject{{"id", *id}};
}

Result<const ScaleSet*> named_scale_set(const World* world, JsonView body) {
  for (const auto& [id, set] : world->github->broker.scale_sets()) {
    if (body["name"].view() == set.spec.name || body["name"].view() == formatted("{}#{}", set.spec.name, id))
      return &set;
  }
  return fail(formatted("there is no scale set named \"{}\"", printable(body["name"].view(), 80)));
}

Reply delete_scale_set(const World* world, JsonView body) {
  const auto set = named_scale_set(world, body);
  if (!set) return fail(set.error());
  world->github->broker.delete_scale_set((*set)->id, net::now());
  return done();
}

Reply drop_session(const World* world, JsonView body) {
  const auto set = named_scale_set(world, body);
  if (!set) return fail(set.error());
  const std::string session = (*set)->session.value_or(Session()).id;
  return done(world->github->broker.close_session((*set)->id, session, net::now()).transform_error([](const Refusal&) {
    return std::string("the scale set has no session");
  }));
}

Reply crash_pod(const World* world, JsonView body) {
  PodWorker* worker = world->cluster->worker(body["namespace"].string("default"), body["name"].string());
  const std::string reason = body["reason"].string();
  const auto code = static_cast<int>(body["exitCode"].integer(reason == "OOMKilled" ? 137 : 1));
  if (worker != nullptr && (reason == "Evicted" ? worker->evict() : worker->crash(code, reason))) return done();
  return fail(formatted("the pod \"{}\" is not running on a simulated node", printable(body["name"].view(), 80)));
}

Reply set_runner_fault(const World* world, JsonView body) {
  using Kind = RunnerFault::Kind;
  const std::map<std::string_view, Kind> kinds{
      {"", Kind::none}, {"exit", Kind::exit}, {"never-register", Kind::never_register}, {"linger", Kind::linger}};
  if (!kinds.contains(body["kind"].view())) return fail("kind must be exit, never-register or linger");
  world->cluster->set_runner_fault({.kind = kinds.at(body["kind"].view()),
                                    .exit_code = static_cast<int>(body["exitCode"].integer(1)),
                                    .times = body["times"].optional_integer()});
  return done();
}

Reply set_node_fault(const World* world, JsonView body) {
  const std::map<std::string_view, NodeFault> kinds{
      {"none", NodeFault::none}, {"pull", NodeFault::pull}, {"crash", NodeFault::crash}};
  if (!kinds.contains(body["kind"].view())) return fail("kind must be pull, crash or none");
  return done(world->cluster->set_fault(body["name"].string(), kinds.at(body["kind"].view())));
}

Reply shut_down(const World* world, JsonView /*body*/) {
  world->shut_down();
  return done();
}

NodeSpec node_in(JsonView body) {
  NodeSpec spec{.name = body["name"].string(),
                .allocatable = body["resources"].string_map(),
                .labels = body["labels"].string_map(),
                .taints = body["taints"].strings(),
                .provider_id = body["providerID"].string()};
  for (const char* name : {"cpu", "memory", "pods"}) {
    if (body[name]) spec.allocatable[name] = body[name].scalar();
  }
  return spec;
}

net::Task<Reply> add_node(const World* world, JsonView body) {
  co_return done(co_await world->cluster->add_node(node_in(body)));
}

net::Task<Reply> add_machine_deployment(const World* world, JsonView body) {
  co_return done(co_await world->machines->add(node_in(body), duration_in(body["bootTime"], 5s)));
}

Reply set_boot_time(const World* world, JsonView body) {
  return done(world->machines->set_boot_time(body["name"].string(), duration_in(body["bootTime"], {})));
}

net::Task<Reply> lose_node(const World* world, JsonView body) {
  co_return done(co_await world->cluster->set_lost(body["name"].string(), true));
}

net::Task<Reply> restore_node(const World* world, JsonView body) {
  co_return done(co_await world->cluster->set_lost(body["name"].string(), false));
}

net::Task<Reply> remove_node(const World* world, JsonView body) {
  co_return done(co_await world->cluster->remove_node(body["name"].string()));
}

net::Task<Reply> list_pools(const World* world, JsonView /*body*/) {
  const ApiReply list = co_await world->cluster->api().send("GET", "/apis/berth.dev/v1alpha1/runnerpools");
  JsonArray pools;
  for (const JsonView pool : list.view()["items"].array()) {
    const std::string_view name = pool["metadata"]["name"].view();
    pools.push_back(JsonObject{{"name", name},
                               {"scaleSet", pool["spec"]["github"]["scaleSetName"].string(name)},
                               {"reserved", pool["status"]["reserved"].integer()}});
  }
  co_return JsonObject{{"pools", std::move(pools)}};
}

Reply kill_api_server(const World* world, JsonView /*body*/) {
  return done(world->control_plane->kill_api_server());
}

Reply start_api_server(const World* world, JsonView /*body*/) {
  return done(world->control_plane->start_api_server());
}

net::Task<Reply> compact_etcd(const World* world, JsonView /*body*/) {
  const auto revision = co_await world->control_plane->compact();
  co_return revision.transform([](std::int64_t oldest) { return JsonObject{{"revision", oldest}}; });
}

struct Operation {
  std::string_view route;
  std::variant<Reply (*)(const World*, JsonView), net::Task<Reply> (*)(const World*, JsonView)> act;
  std::vector<Field> fields;
};

std::vector<Field> node_fields(std::vector<Field> more = {}) {
  using enum FieldType;
  more.insert(more.begin(), {{"name", text, true},
                             {"cpu", quantity, true},
                             {"memory", quantity, true},
                             {"pods", number},
                             {"resources", map},
                             {"labels", map},
                             {"taints", texts}});
  return more;
}

const std::vector<Operation>& operations() {
  using enum FieldType;
  constexpr Field name{"name", text, true};
  static const std::vector<Operation> all{
      {"GET /report", report},
      {"GET /pools", list_pools},
      {"GET /runners", list_runners},
      {"GET /settings", change_settings},
      {"POST /settings", change_settings},
      {"POST /peaks/reset", reset_peaks},
      {"POST /jobs",
       queue_jobs,
       {{"label"},
        {"labels", texts},
        {"count", count},
        {"duration", duration},
        {"container", boolean},
        {"steps", number},
        {"services", number},
        {"name"},
        {"fails", boolean},
        {"scope"}}},
      {"POST /jobs/cancel", cancel_jobs, {{"id", count}, {"label"}, {"count", count}}},
      {"POST /jobs/finish", finish_jobs},
      {"POST /faults",
       add_fault,
       {{"method"},
        {"path"},
        {"times", count},
        {"status", number},
        {"headers", map},
        {"body", any},
        {"drop", boolean},
        {"truncate", boolean},
        {"delay", duration},
        {"afterHandling", boolean}}},
      {"POST /faults/clear", clear_faults},
      {"POST /tokens/expire", expire_tokens, {{"kind", text, true}}},
      {"POST /tokens/rotate", rotate_token},
      {"POST /runner-groups", add_group, {name}},
      {"POST /scale-sets", add_scale_set, {name, {"runnerGroupId", count}, {"labels", texts}, {"scope"}}},
      {"POST /scale-sets/delete", delete_scale_set, {name}},
      {"POST /scale-sets/drop-session", drop_session, {name}},
      {"POST /pods/crash", crash_pod, {name, {"namespace"}, {"exitCode", number}, {"reason"}}},
      {"POST /runner-faults", set_runner_fault, {{"kind", text, true}, {"exitCode", number}, {"times", count}}},
      {"POST /runner-faults/clear", set_runner_fault},
      {"POST /nodes", add_node, node_fields({{"providerID", text}})},
      {"POST /nodes/fault", set_node_fault, {name, {"kind", text, true}}},
      {"POST /nodes/lose", lose_node, {name}},
      {"POST /nodes/restore", restore_node, {name}},
      {"POST /nodes/remove", remove_node, {name}},
      {"POST /machine-deployments", add_machine_deployment, node_fields({{"bootTime", duration}})},
      {"POST /machine-deployments/boot-time", set_boot_time, {name, {"bootTime", duration, true}}},
      {"POST /api-server/kill", kill_api_server},
      {"POST /api-server/start", start_api_server},
      {"POST /etcd/compact", compact_etcd},
      {"POST /shutdown", shut_down},
  };
  return all;
}

net::Response error(int status, const std::string& message) {
  return net::json_response(status, JsonObject{{"error", message}});
}

}  // namespace

net::Task<net::Response> handle_control(const World* world, net::ServerRequest request) {
  const std::string route = request.method + " " + request.path;
  const auto operation = std::ranges::find(operations(), route, &Operation::route);
  if (operation == operations().end()) co_return error(404, "no such operation: " + printable(route, 100));
  const Json body = parse_json(request.body.empty() ? "{}" : request.body).value_or(Json());
  if (!body.is_object()) co_return error(400, "the body must be a JSON object");
  // The switches check their own names.
  const Result<> checked = route == "POST /settings" ? Result<>() : check_fields(body, operation->fields);
  if (!checked) co_return error(400, checked.error());

  Reply reply;
  if (operation->act.index() == 0) {
    reply = std::get<0>(operation->act)(world, body);
  } else {
    reply = co_await std::get<1>(operation->act)(world, body);
  }
  co_return reply ? net::json_response(200, *reply) : error(400, reply.error());
}

}  // namespace berth::sandbox
