// The REST endpoints that turn a personal token or an App's key into an admin token, and those that doctor reads.

#include "base/text.hpp"
#include "sandbox/web/endpoints.hpp"

namespace berth::sandbox {
namespace {

/// What lies between the two, if the text starts and ends with them.
std::optional<std::string_view> between(std::string_view text, std::string_view start, std::string_view end) {
  if (text.size() <= start.size() + end.size() || !text.starts_with(start) || !text.ends_with(end)) return std::nullopt;
  return text.substr(start.size(), text.size() - start.size() - end.size());
}

/// The scope that "orgs/O", "repos/O/R" or "enterprises/E" names.
std::optional<std::string> scope_of_resource(std::string_view resource) {
  const std::vector<std::string> parts = split(resource, '/');
  if (parts.size() == 2 && parts[0] == "orgs") return scope_of(parts[1]);
  if (parts.size() == 2 && parts[0] == "enterprises") return scope_of(resource);
  if (parts.size() == 3 && parts[0] == "repos" && lowercase(parts[1]) != "enterprises") {
    return scope_of(parts[1] + "/" + parts[2]);
  }
  return std::nullopt;
}

Answer created_token(const Call& call, const Grant& grant, std::string_view content_type, JsonObject body = {}) {
  if (auto typed = call.require_content_type(content_type); !typed) return std::unexpected(typed.error());
  if (!call.request.body.empty()) return call.breach("this request takes no body");
  body["token"] = call.github->credentials.issue(grant);
  body["expires_at"] = format_time(grant.expires_at);
  net::Response response = call.reply(body);
  response.status = 201;
  return response;
}

Answer installation_token(const Call& call, std::string_view installation) {
  if (const auto valid = call.github->credentials.check_app_jwt(call.token("Bearer"), net::now()); !valid) {
    return refuse(401, "", valid.error());
  }
  if (parse_integer(installation) != Credentials::installation_id) return refuse(404, "", "Not Found");
  const Time expiry = net::now() + call.github->broker.settings().installation_token_lifetime;
  const Settings& settings = call.github->broker.settings();
  JsonObject permissions{{"organization_self_hosted_runners", "write"}};
  if (settings.actions_permission) permissions["actions"] = settings.actions_write_permission ? "write" : "read";
  return created_token(call, {.kind = TokenKind::installation, .expires_at = expiry}, "application/vnd.github+json",
                       {{"permissions", permissions}});
}

Answer registration_token(const Call& call, const std::string& scope) {
  const auto grant = call.authenticate("Bearer", {TokenKind::personal, TokenKind::installation});
  if (!grant) return std::unexpected(grant.error());
  if (!call.github->broker.settings().runner_permission)
    return refuse(403, "", "Resource not accessible by personal access token");
  const Time expiry = net::now() + call.github->broker.settings().registration_token_lifetime;
  return created_token(call, {.kind = TokenKind::registration, .expires_at = expiry, .scope = scope},
                       "application/vnd.github.v3+json");
}

/// `rest` follows "/actions/runners": the list by name, or a version's last days.
Answer describe_runners(const Call& call, const std::string& scope, std::string_view rest) {
  const Broker& broker = call.github->broker;
  const Settings& settings = broker.settings();
  if (!settings.runner_permission) return refuse(403, "", "Resource not accessible by personal access token");
  if (const auto version = between(rest, "/deprecations/", "")) {
    const Json last_day = settings.runner_deprecates_at.empty() ? Json() : Json(settings.runner_deprecates_at);
    return net::json_response(
        200,
        {{"runner_version", *version}, {"registration_deprecates_at", nullptr}, {"runtime_deprecates_at", last_day}});
  }
  if (!rest.empty() || call.parameter("name").empty()) return call.breach("no such endpoint", 404);
  JsonArray runners;
  for (const auto& [id, runner] : broker.runners()) {
    if (runner.scope != scope || runner.name != call.parameter("name")) continue;
    runners.push_back({{"id", id},
                       {"name", runner.name},
                       {"status", runner.online ? "online" : "offline"},
                       {"busy", runner.job != 0},
                       {"version", runner.online ? Json(settings.runner_version) : Json()}});
  }
  return net::json_response(200, {{"total_count", runners.size()}, {"runners", runners}});
}

/// Runs, runners, the token's user, an organisation, or the runner groups of one or of an enterprise.
Answer describe(const Call& call, std::string_view path) {
  const auto grant = call.authenticate("Bearer", {TokenKind::personal, TokenKind::installation});
  if (!grant) return std::unexpected(grant.error());
  if (path.starts_with("repos/") && (path.contains("/actions/runs") || path.contains("/actions/jobs/")))
    return answer_runs(call, path.substr(6));
  constexpr std::string_view runners = "/actions/runners";
  if (const auto scope = path.contains(runners) ? scope_of_resource(path.substr(0, path.find(runners))) : std::nullopt)
    return describe_runners(call, *scope, path.substr(path.find(runners) + runners.size()));
  const Broker& broker = call.github->broker;
  if (path == "user") {
    if (grant->kind != TokenKind::personal) return refuse(403, "", "Resource not accessible by integration");
    net::Response response = net::json_response(200, {{"login", "acme-bot"}});
    response.headers["x-oauth-scopes"] = broker.settings().actions_write_permission ? "admin:org, repo" : "admin:org";
    return response;
  }
  if (path.starts_with("orgs/") && scope_of_resource(path))
    return net::json_response(200,
                              {{"login", path.substr(5)}, {"public_repos", broker.settings().public_repositories}});
  if (path.starts_with("repos/") || !between(path, "", "/actions/runner-groups").and_then(scope_of_resource))
    return call.breach("no such endpoint", 404);
  JsonArray groups;
  for (const RunnerGroup& group : broker.groups()) {
    groups.push_back({{"id", group.id},
                      {"name", group.name},
                      {"visibility", "all"},
                      {"default", group.id == 1},
                      {"allows_public_repositories", broker.settings().groups_allow_public}});
  }
  return net::json_response(200, {{"total_count", groups.size()}, {"runner_groups", groups}});
}

Answer admin_token(const Call& call) {
  const auto grant = call.authenticate("RemoteAuth", {TokenKind::registration});
  if (!grant) return std::unexpected(grant.error());
  if (auto typed = call.require_content_type("application/json"); !typed) return std::unexpected(typed.error());
  const Json body = parse_json(call.request.body).value_or(Json());
  if (JsonView(body)["runner_event"].view() != "register") return call.breach("runner_event must be \"register\"");
  const auto url = net::parse_url(JsonView(body)["url"].view());
  if (!url || scope_of(url->path) != grant->scope) {
    return call.breach("url must be the config URL that the registration token is for");
  }
  const Time expiry = net::now() + call.github->broker.settings().admin_token_lifetime;
  const std::string token =
      call.github->credentials.issue({.kind = TokenKind::admin, .expires_at = expiry, .scope = grant->scope});
  return call.reply(JsonObject{{"url", call.service_url(grant->scope)}, {"token", token}});
}

}  // namespace

Answer answer_rest(const Call& call) {
  const std::string_view path = std::string_view(call.request.path).substr(rest_prefix.size());
  if (call.request.method == "GET" || (path.starts_with("repos/") && path.ends_with("/rerun")))
    return describe(call, path);
  if (call.request.method != "POST") return call.breach("no such endpoint", 404);
  if (path == "actions/runner-registration") return admin_token(call);
  if (const auto installation = between(path, "app/installations/", "/access_tokens")) {
    return installation_token(call, *installation);
  }
  if (const auto scope = between(path, "", "/actions/runners/registration-token").and_then(scope_of_resource)) {
    return registration_token(call, *scope);
  }
  return call.breach("no such endpoint", 404);
}

}  // namespace berth::sandbox
