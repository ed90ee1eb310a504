// What pods and registries say: image references and authentication challenges.
#include <regex>

#include "base/text.hpp"
#include "registry/protocol.hpp"
#include "registry/reference.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace berth::fuzz {
namespace {

using registry::Challenge;

/// The grammar of the distribution project, which container runtimes use.
bool is_reference(const std::string& text) {
  static const std::string label = "[a-zA-Z0-9](?:[a-zA-Z0-9-]*[a-zA-Z0-9])?";
  static const std::string part = "[a-z0-9]+(?:(?:[._]|__|-+)[a-z0-9]+)*";
  static const std::regex grammar(formatted(
      R"((?:(?:{0}(?:\.{0})*|\[[a-fA-F0-9:]+\])(?::\d+)?/)?{1}(?:/{1})*(?::\w[\w.-]*)?(?:@sha(?:256|512):[a-f0-9]+)?)",
      label, part));
  return std::regex_match(text, grammar);
}

bool check_reference(const std::string& input, Random& /*random*/) {
  const auto image = registry::parse_reference(input);
  if (!image) {
    EXPECT_TRUE(is_one_line(image.error()));
    EXPECT_THAT(image.error(),
                testing::ContainsRegex("^not a valid image name: .*(scheme|digest|host|tag|repository)"));
    return false;
  }
  EXPECT_TRUE(input.size() > 400 || is_reference(input));
  // A first part without a dot or a port is a host only by its capitals, which the normal form has lost.
  if (image->host.find_first_of(".:") != std::string::npos || image->host == "localhost") {
    EXPECT_EQ(registry::parse_reference(image->text()), image);
  }
  // The parts go into an address as they are, and must not change its meaning.
  const std::string path = formatted("/v2/{}/manifests/{}", image->repository, image->version);
  if (const auto url = net::parse_url(formatted("https://{}{}", image->api_host(), path))) {
    EXPECT_EQ(url->authority, image->api_host());
    EXPECT_EQ(url->path, path);
  }
  EXPECT_FALSE(path.contains("/.") || path.contains("//"));
  return true;
}

std::string in_quotes(std::string_view value) {
  std::string text = "\"";
  for (const char byte : value) text += byte == '"' || byte == '\\' ? std::string{'\\', byte} : std::string{byte};
  return text + "\"";
}

std::string header_of(const std::optional<Challenge>& challenge) {
  if (!challenge) return "none";
  return formatted("{} realm={},service={}, scope={}",
                   challenge->scheme == Challenge::Scheme::bearer ? "Bearer" : "Basic", in_quotes(challenge->realm),
                   in_quotes(challenge->service), in_quotes(challenge->scope));
}

bool check_challenge(const std::string& input, Random& /*random*/) {
  // Nothing inside quotes can pass for another parameter or scheme.
  const std::string nested = header_of(Challenge{.realm = "r", .service = input, .scope = "s"});
  EXPECT_EQ(header_of(registry::parse_challenge(nested)), nested);

  const auto challenge = registry::parse_challenge(input);
  if (!challenge) return false;
  const bool is_bearer = challenge->scheme == Challenge::Scheme::bearer;
  EXPECT_THAT(lowercase(input), testing::HasSubstr(is_bearer ? "bearer" : "basic"));
  EXPECT_EQ(header_of(registry::parse_challenge(header_of(challenge))), header_of(challenge));
  EXPECT_EQ(header_of(registry::parse_challenge(R"(Digest realm="other", )" + input)), header_of(challenge));
  if (is_bearer) {
    EXPECT_EQ(header_of(registry::parse_challenge(R"(Basic realm="other", )" + input)), header_of(challenge));
  }
  return true;
}

TEST(Fuzz, ImageReferences) {
  run({.samples = {"nginx", "team/app:1.2-rc_3", "registry.example:5000/a/b__c/d--e:latest", "localhost/app",
                   "[::1]:5000/app", "Registry.Example/app:v1@sha256:" + std::string(64, 'a')},
       .words = {"/", ":", "@", ".", "..", "_", "-", "a", "Z", "0", "[", "]", "://", "?", "#", "%2e", " ", "localhost"},
       .check = check_reference});
}

TEST(Fuzz, Challenges) {
  run({.samples = {R"(Bearer realm="https://auth.example/token",service="registry",scope="repository:a/b:pull,push")",
                   R"(Basic realm="say \"hi\"", charset=UTF-8)", "Negotiate, basic realm=a, BEARER realm = b, error=c"},
       .words = {"\"", "\\", ",", "=", " ", "\t", "Bearer ", "Basic ", "realm=", "scope=", "service="},
       .check = check_challenge});
}

}  // namespace
}  // namespace berth::fuzz
