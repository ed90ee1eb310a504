#pragma once

#include <gmock/gmock.h>

#include "admission/webhook.hpp"
#include "base/text.hpp"
#include "net/crypto.hpp"
#include "net/process.hpp"

namespace berth::arch_test {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;
using Names = std::vector<std::string>;

Json yaml(std::string_view text);
/// "linux/arm/v7".
model::Platform platform(std::string_view text);
void pause(Duration delay);
/// Runs the loop until the condition holds; false after a minute.
bool eventually(const std::function<bool()>& condition);

/// Removed at the end of the test.
class Folder {
 public:
  Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;
  ~Folder();

  [[nodiscard]] const std::string& path() const { return path_; }
  /// Gives the file's path. A text that starts with "#!" is made executable.
  std::string write(std::string_view name, std::string_view text);

 private:
  std::string path_;
};

/// A registry on loopback that can be made to misbehave.
class FakeRegistry {
 public:
  enum class Auth { none, basic, bearer };

  explicit FakeRegistry(net::KeyPair tls = {});

  [[nodiscard]] std::string host() const { return formatted("127.0.0.1:{}", server_->port()); }
  [[nodiscard]] std::string image(std::string_view name) const { return formatted("{}/{}", host(), name); }

  /// Each takes "repository:tag", and gives the descriptor of what it stored.
  JsonObject put(std::string_view name, const Json& manifest);
  JsonObject put_image(std::string_view name, std::string_view platform);
  JsonObject put_index(std::string_view name, const JsonArray& entries);
  /// An index of these platforms. Gives the image's name.
  std::string put_platforms(std::string_view name, const Names& platforms);

  /// How many requests began so: "GET /v2/app/manifests/1".
  [[nodiscard]] int count(std::string_view start) const;
  /// Every Authorization header and body that arrived.
  [[nodiscard]] std::string secrets_seen() const;

  Auth auth = Auth::none;
  /// "user:password" that it demands. Empty: tokens are for anybody.
  std::string login;
  std::string token_field = "token";
  /// Empty for its own.
  std::string realm;
  /// While set, requests wait.
  bool stalled = false;
  /// May answer in the registry's place.
  std::function<std::optional<net::Response>(const net::ServerRequest&)> fault;
  /// By path.
  StringMap content;
  std::vector<net::ServerRequest> requests;

 private:
  net::Task<net::Response> answer(net::ServerRequest request);
  [[nodiscard]] net::Response issue_token(const net::ServerRequest& request) const;

  std::unique_ptr<net::HttpServer> server_;
};

/// The real resolver and webhook, between a fake registry and an API server that serves `objects`.
class Rig : public testing::Test {
 protected:
  Rig();

  /// Made at its first use, from `policy` and `options`.
  admission::Resolver& resolver();
  model::ImagePlatforms answer(std::string image, arch::ArchSubject subject = {}, std::string space = "ci");
  /// The platforms in words, or "error: " and the message.
  std::string platforms(std::string image, arch::ArchSubject subject = {}, std::string space = "ci");
  /// Stores a pull secret for one server, and gives a subject that names it.
  arch::ArchSubject with_secret(std::string_view space, std::string_view server, std::string_view entry);

  net::Response post(std::string body, StringMap query = {});
  /// The review's response. `request` is laid over that of a pod's creation in the namespace "ci".
  Json review(const Json& object, std::string_view request = "{}");
  /// The object after the webhook's patch.
  Json admitted(const Json& object, std::string_view request = "{}");
  static Json pod(const Names& images, std::string_view more = "{}");

  Folder folder;
  FakeRegistry registry;
  FakeRegistry cluster;
  arch::ArchPolicy policy;
  registry::CatalogOptions options;
  admission::Reach reach;
  Duration deadline = 60s;
  registry::Metrics metrics;

 private:
  kube::Client client_;
  admission::Notices notices_;
  std::unique_ptr<admission::Resolver> resolver_;
};

/// `patch` over `base`, as a JSON merge patch.
Json merged(Json base, const Json& patch);
/// The required terms in short: "zone In a & arch In amd64,arm64 | …".
std::string terms_of(JsonView pod_spec);

}  // namespace berth::arch_test
