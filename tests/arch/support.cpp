#include "tests/arch/support.hpp"

#include <algorithm>
#include <cstdlib>
#include <filesystem>

#include "base/encoding.hpp"
#include "base/yaml.hpp"
#include "net/files.hpp"

namespace berth::arch_test {
namespace {

net::Task<> sleep_for(Duration delay) {
  co_await net::sleep(delay);
}

std::string digest_of(std::string_view text) {
  return "sha256:" + to_hex(sha256(text));
}

std::string_view repository_of(std::string_view name) {
  return name.substr(0, name.find(':'));
}

JsonObject platform_json(std::string_view text) {
  const model::Platform it = platform(text);
  return {{"os", it.os}, {"architecture", it.architecture}, {"variant", it.variant}};
}

void apply_change(Json& object, JsonView change) {
  const std::string path = change["path"].string();
  const auto last = path.rfind('/');
  std::string key = path.substr(last + 1);
  if (const auto escape = key.find("~1"); escape != std::string::npos) key.replace(escape, 2, "/");
  JsonObject& parent = object.at_pointer(path.substr(0, last)).as_object();
  if (change["op"].view() == "add") {
    parent[key] = change["value"].json();
  } else {
    EXPECT_EQ(parent.erase(key), 1U) << "the patch removes " << path << ", which is not there";
  }
}

}  // namespace

Json yaml(std::string_view text) {
  const auto parsed = parse_yaml(text);
  EXPECT_TRUE(parsed) << parsed.error() << " in " << text;
  return parsed.value_or(Json());
}

model::Platform platform(std::string_view text) {
  Names parts = split(text, '/');
  parts.resize(3);
  return {parts[0], parts[1], parts[2]};
}

void pause(Duration delay) {
  net::run_until_done(sleep_for(delay));
}

bool eventually(const std::function<bool()>& condition) {
  for (const Time deadline = net::now() + 1min; net::now() < deadline; pause(5ms)) {
    if (condition()) return true;
  }
  return false;
}

Json merged(Json base, const Json& patch) {
  if (!base.is_object() || !patch.is_object()) return patch;
  for (const auto& [key, value] : patch.get_object()) base.get_object()[key] = merged(base.get_object()[key], value);
  return base;
}

std::string terms_of(JsonView pod_spec) {
  Names terms;
  const JsonView required = pod_spec["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"];
  for (const JsonView term : required["nodeSelectorTerms"].array()) {
    Names parts;
    for (const char* kind : {"matchFields", "matchExpressions"}) {
      for (const JsonView it : term[kind].array()) {
        const std::string_view key = it["key"].view() == model::label::arch ? "arch" : it["key"].view();
        parts.push_back(formatted("{} {} {}", key, it["operator"].view(), join(it["values"].strings(), ",")));
      }
    }
    terms.push_back(join(parts, " & "));
  }
  return join(terms, " | ");
}

Folder::Folder() : path_((std::filesystem::temp_directory_path() / "berth-arch.XXXXXX").string()) {
  EXPECT_NE(::mkdtemp(path_.data()), nullptr);
}

Folder::~Folder() {
  std::filesystem::remove_all(path_);
}

std::string Folder::write(std::string_view name, std::string_view text) {
  const std::filesystem::path file = formatted("{}/{}", path_, name);
  std::filesystem::create_directories(file.parent_path());
  EXPECT_TRUE(net::write_file(file, text));
  if (text.starts_with("#!")) std::filesystem::permissions(file, std::filesystem::perms::owner_all);
  return file;
}

FakeRegistry::FakeRegistry(net::KeyPair tls)
    : server_(net::HttpServer::listen({.certificate = std::move(tls.certificate), .key = std::move(tls.key)},
                                      std::bind_front(&FakeRegistry::answer, this))
                  .value()) {}

JsonObject FakeRegistry::put(std::string_view name, const Json& manifest) {
  const std::string text = to_text(manifest);
  const std::string_view repository = repository_of(name);
  content[formatted("/v2/{}/manifests/{}", repository, digest_of(text))] = text;
  if (name.contains(':'))
    content[formatted("/v2/{}/manifests/{}", repository, name.substr(repository.size() + 1))] = text;
  return {{"mediaType", JsonView(manifest)["mediaType"].view()}, {"digest", digest_of(text)}};
}

JsonObject FakeRegistry::put_image(std::string_view name, std::string_view platform) {
  const std::string config = to_text(Json(platform_json(platform)));
  content[formatted("/v2/{}/blobs/{}", repository_of(name), digest_of(config))] = config;
  const JsonObject descriptor{{"mediaType", "application/vnd.oci.image.config.v1+json"}, {"digest", digest_of(config)}};
  return put(name, {{"mediaType", "application/vnd.oci.image.manifest.v1+json"}, {"config", descriptor}});
}

JsonObject FakeRegistry::put_index(std::string_view name, const JsonArray& entries) {
  return put(name, {{"mediaType", "application/vnd.oci.image.index.v1+json"}, {"manifests", entries}});
}

std::string FakeRegistry::put_platforms(std::string_view name, const Names& platforms) {
  JsonArray entries;
  for (const std::string& it : platforms) {
    JsonObject entry = put_image(repository_of(name), it);
    entry["platform"] = platform_json(it);
    entries.emplace_back(std::move(entry));
  }
  put_index(name, entries);
  return image(name);
}

int FakeRegistry::count(std::string_view start) const {
  return static_cast<int>(std::ranges::count_if(
      requests, [&](const net::ServerRequest& it) { return (it.method + " " + it.path).starts_with(start); }));
}

std::string FakeRegistry::secrets_seen() const {
  std::string seen;
  for (const net::ServerRequest& it : requests) seen.append(net::value_of(it.headers, "authorization")).append(it.body);
  return seen;
}

net::Response FakeRegistry::issue_token(const net::ServerRequest& request) const {
  const StringMap fields = request.method == "POST" ? net::parse_query(request.body) : request.query;
  const bool known = login.empty() || net::value_of(fields, "refresh_token") == login ||
                     net::value_of(request.headers, "authorization") == "Basic " + to_base64(login);
  if (!known || net::value_of(fields, "service") != "fake") return {.status = 401};
  return net::json_response(200, JsonObject{{token_field, formatted("{}+{}", host(), net::value_of(fields, "scope"))}});
}

net::Task<net::Response> FakeRegistry::answer(net::ServerRequest request) {
  requests.push_back(request);
  while (stalled) co_await net::sleep(5ms);
  if (auto response = fault ? fault(request) : std::nullopt) co_return std::move(*response);
  if (request.path == "/token") co_return issue_token(request);

  const std::string_view given = net::value_of(request.headers, "authorization");
  if (auth == Auth::basic && given != "Basic " + to_base64(login))
    co_return net::Response{.status = 401, .headers = {{"www-authenticate", "Basic realm=\"fake\""}}};
  const std::string repository = request.path.substr(4, request.path.rfind('/', request.path.rfind('/') - 1) - 4);
  if (auth == Auth::bearer && given != formatted("Bearer {}+repository:{}:pull", host(), repository)) {
    const std::string where = realm.empty() ? formatted("http://{}/token", host()) : realm;
    co_return net::Response{.status = 401,
                            .headers = {{"www-authenticate", formatted(R"(Bearer realm="{}",service="fake")", where)}}};
  }
  const auto found = content.find(request.path);
  if (found == content.end()) co_return net::Response{.status = 404, .body = R"({"errors":[{"code":"NAME_UNKNOWN"}]})"};
  co_return net::Response{.headers = {{"docker-content-digest", digest_of(found->second)}}, .body = found->second};
}

Rig::Rig() : client_({.server = "http://" + cluster.host()}), notices_(&client_) {
  options.client.insecure_hosts = {registry.host()};
  // Named, so that no test reads the machine's own.
  options.paths.docker_config = folder.write("config.json", "{}");
  options.paths.containerd_config = folder.path();
}

admission::Resolver& Rig::resolver() {
  if (!resolver_) {
    options.files = registry::read_credential_files(options.paths).value();
    resolver_ = std::make_unique<admission::Resolver>(policy, options, &client_, &metrics);
  }
  return *resolver_;
}

model::ImagePlatforms Rig::answer(std::string image, arch::ArchSubject subject, std::string space) {
  subject.images = {std::move(image)};
  return net::run_until_done(resolver().look_up(std::move(space), std::move(subject), net::now() + deadline)).at(0);
}

std::string Rig::platforms(std::string image, arch::ArchSubject subject, std::string space) {
  const auto found = answer(std::move(image), std::move(subject), std::move(space)).platforms;
  return found ? arch::describe(*found) : "error: " + found.error();
}

arch::ArchSubject Rig::with_secret(std::string_view space, std::string_view server, std::string_view entry) {
  const std::string name = formatted("pull-{}", cluster.content.size());
  const std::string config = to_text(yaml(formatted("auths: {{'{}': {}}}", server, entry)));
  cluster.content[kube::secrets.object({std::string(space), name})] = to_text(yaml(
      formatted("{{metadata: {{name: {}}}, type: kubernetes.io/dockerconfigjson, data: {{.dockerconfigjson: {}}}}}",
                name, to_base64(config))));
  return {.pull_secrets = {name}};
}

net::Response Rig::post(std::string body, StringMap query) {
  admission::Webhook webhook(reach, deadline, &resolver(), &notices_, &metrics);
  return net::run_until_done(
      webhook.answer({.method = "POST", .path = "/mutate", .query = std::move(query), .body = std::move(body)}));
}

Json Rig::review(const Json& object, std::string_view request) {
  Json body = yaml("{apiVersion: admission.k8s.io/v1, kind: AdmissionReview}");
  JsonObject& fields = object_at(body.as_object(), "request");
  fields = merged(yaml("{uid: u1, kind: {kind: Pod}, operation: CREATE, namespace: ci}"), yaml(request)).as_object();
  fields["object"] = object;
  const net::Response response = post(to_text(body));
  EXPECT_EQ(response.status, 200) << response.body;
  const Json reply = parse_json(response.body).value_or(Json());
  EXPECT_EQ(JsonView(reply)["response"]["uid"].view(), "u1");
  return JsonView(reply)["response"].json();
}

Json Rig::admitted(const Json& object, std::string_view request) {
  const Json response = review(object, request);
  EXPECT_TRUE(JsonView(response)["allowed"].boolean()) << to_text(response);
  const Json patch = parse_json(from_base64(JsonView(response)["patch"].view()).value()).value_or(Json());
  Json patched = object;
  for (const JsonView change : JsonView(patch).array()) apply_change(patched, change);
  return patched;
}

Json Rig::pod(const Names& images, std::string_view more) {
  JsonObject object;
  JsonArray& containers = array_at(object_at(object, "spec"), "containers");
  for (const std::string& image : images) containers.emplace_back(JsonObject{{"image", image}});
  return merged(object, yaml(more));
}

}  // namespace berth::arch_test
