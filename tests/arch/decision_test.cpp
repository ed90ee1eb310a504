// The pure parts: the decision, and the formats around it.
#include "base/encoding.hpp"
#include "tests/arch/support.hpp"

namespace berth::arch_test {
namespace {

using arch::ArchDecision;

/// "linux/amd64 linux/arm64", or "?" for a look-up that failed.
std::vector<model::ImagePlatforms> images_of(const Names& descriptions) {
  std::vector<model::ImagePlatforms> images;
  for (const std::string& text : descriptions) {
    auto& image = images.emplace_back(formatted("image{}", images.size()));
    for (const std::string& it : split(text, ' ')) {
      if (!it.empty()) image.platforms->push_back(platform(it));
    }
    if (text == "?") image.platforms = fail("down");
  }
  return images;
}

std::string summary(const ArchDecision& decision) {
  if (decision.outcome == ArchDecision::Outcome::impossible) return "deny";
  const arch::ArchRule& rule = decision.rule;
  std::string text = rule.pinned.empty() ? join(rule.allowed, ",") : "pin " + rule.pinned;
  if (!rule.weighted.empty()) text += formatted(" {}={}", rule.weighted, rule.weight);
  return text + (decision.warnings.empty() ? "" : " !");
}

std::string requiring(std::string_view terms) {
  return formatted(
      "spec: {{affinity: {{nodeAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: {{nodeSelectorTerms: "
      "[{}]}}}}}}}}",
      terms);
}

const std::string both = "linux/amd64 linux/arm64";
const std::string on_arm = "{matchExpressions: [{key: kubernetes.io/arch, operator: In, values: [arm64]}]}";
const std::string in_zone = "{matchExpressions: [{key: zone, operator: In, values: [a]}]}";
const std::string likes_arm = "metadata: {labels: {berth.dev/preferred-arch: arm64}}";

TEST(Decision, FollowsTheTable) {
  struct Case {
    std::string name;
    arch::ArchPolicy policy;
    std::string pod = "{}";
    Names images{both};
    std::string want;
  };
  const std::vector<Case> cases{
      {.name = "nothing stated", .want = "amd64,arm64 amd64=1"},
      {.name = "an arm64-only cluster", .policy = {.schedulable = {"arm64"}}, .want = "arm64"},
      {.name = "the flag pins", .policy = {.preferred = "arm64"}, .want = "pin arm64"},
      {.name = "or weighs", .policy = {.preferred = "arm64", .soft_preference = true}, .want = "amd64,arm64 arm64=50"},
      {.name = "an image lacks it", .policy = {.preferred = "arm64"}, .images = {both, "linux/amd64"}, .want = "amd64"},
      {.name = "the label beats the flag", .policy = {.preferred = "amd64"}, .pod = likes_arm, .want = "pin arm64"},
      {.name = "noe's label",
       .pod = "metadata: {labels: {arch.noe.adevinta.com/preferred: arm64}}",
       .want = "pin arm64"},
      {.name = "an unmet label warns", .pod = likes_arm, .images = {"linux/amd64"}, .want = "amd64 !"},
      {.name = "an unschedulable label is unset",
       .policy = {.schedulable = {"amd64"}, .preferred = "amd64"},
       .pod = likes_arm,
       .want = "pin amd64"},
      {.name = "nothing in common", .images = {"linux/amd64", "linux/arm64"}, .want = "deny"},
      {.name = "an empty index", .images = {""}, .want = "deny"},
      {.name = "all look-ups fail", .policy = {.preferred = "amd64"}, .images = {"?"}, .want = " !"},
      {.name = "one fails", .policy = {.preferred = "amd64"}, .images = {both, "?"}, .want = "amd64,arm64 !"},
      {.name = "the known ones conflict", .images = {"linux/amd64", "?", "linux/arm64"}, .want = "deny"},
      {.name = "another system's", .images = {"windows/amd64 linux/arm64"}, .want = "arm64"},
      {.name = "a blank system", .images = {"/arm64"}, .want = "arm64"},
      {.name = "a Windows pod", .pod = "spec: {os: {name: windows}}", .images = {"windows/amd64"}, .want = "amd64"},
      {.name = "one by affinity",
       .pod = requiring("{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [windows]}]}"),
       .images = {"windows/amd64"},
       .want = "amd64"},
      {.name = "WebAssembly", .images = {"wasip1/wasm", "linux/arm64"}, .want = "arm64"},
      {.name = "older variants", .images = {"linux/arm/v6 linux/arm/v7 linux/arm64/v8"}, .want = "arm,arm64"},
      {.name = "a stated CPU level",
       .policy = {.schedulable = {"amd64/v3", "arm64"}},
       .images = {"linux/amd64/v2 linux/arm64/v9"},
       .want = "amd64"},
      {.name = "above it", .policy = {.schedulable = {"amd64/v2"}}, .images = {"linux/amd64/v3"}, .want = "deny"},
      {.name = "an unstated level as a last resort", .images = {"linux/amd64/v3"}, .want = "amd64 !"},
      {.name = "a selector", .pod = "spec: {nodeSelector: {kubernetes.io/arch: s390x}}", .want = ""},
      {.name = "its beta form", .pod = "spec: {nodeSelector: {beta.kubernetes.io/arch: s390x}}", .want = ""},
      {.name = "every term chooses", .pod = requiring(on_arm + ", {}"), .want = ""},
      {.name = "one term chooses",
       .policy = {.preferred = "amd64"},
       .pod = requiring(on_arm + "," + in_zone),
       .want = "amd64,arm64"},
      {.name = "a weight of its own",
       .policy = {.preferred = "amd64"},
       .pod = "spec: {affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{preference: " +
              on_arm + "}]}}}",
       .want = "amd64,arm64"},
      {.name = "a DaemonSet's pod",
       .policy = {.preferred = "amd64"},
       .pod = "metadata: {labels: {berth.dev/preferred-arch: arm64}, ownerReferences: [{kind: DaemonSet}]}",
       .want = "amd64,arm64"},
      {.name = "a pod that names its node",
       .policy = {.preferred = "amd64"},
       .pod = requiring("{matchFields: [{key: metadata.name, operator: In, values: [a]}]}"),
       .want = "amd64,arm64"},
  };
  for (const Case& it : cases) {
    const Json pod = yaml(it.pod);
    EXPECT_EQ(summary(arch::decide_architecture(it.policy, arch::read_pod(pod, it.policy), images_of(it.images))),
              it.want)
        << it.name;
  }
}

TEST(Decision, APoolHasOnlyItsOwnPreference) {
  const arch::ArchPolicy policy{.schedulable = {"amd64", "arm64"}, .preferred = "amd64"};
  const auto decide = [&](std::string preference) {
    return arch::decide_architecture(policy, arch::read_pool({}, std::move(preference)), images_of({both}));
  };
  EXPECT_EQ(summary(decide("")), "amd64,arm64");
  EXPECT_EQ(summary(decide("arm64")), "pin arm64");
  EXPECT_EQ(summary(decide("s390x")), "amd64,arm64");
  EXPECT_EQ(decide("s390x").ignored_preference, "s390x");
}

TEST(Decision, ReadsEachImageOnceWithInitContainers) {
  const Json pod = yaml("spec: {initContainers: [{image: a}], containers: [{image: b}, {image: a}, {}]}");
  EXPECT_THAT(arch::read_pod(pod, {}).images, ElementsAre("a", "b"));
}

TEST(Decision, ATermThatMatchesNothingStaysSo) {
  Json pod = yaml(requiring("{}, " + in_zone));
  arch::apply_architecture({.rule = {.allowed = {"arm64"}}}, pod.at("spec").as_object());
  EXPECT_EQ(terms_of(pod.at("spec")), " | zone In a & arch In arm64");
}

TEST(Decision, UndoingARecordedRuleLeavesWhatTheAuthorWrote) {
  const std::vector<arch::ArchRule> rules{{.allowed = {"arm64"}},
                                          {.allowed = {"amd64", "arm64"}, .pinned = "arm64"},
                                          {.allowed = {"amd64", "arm64"}, .weighted = "amd64", .weight = 1}};
  const Names pods{"spec: {}", "spec: {nodeSelector: {a: b}}", requiring(on_arm + ",{}," + in_zone)};
  for (const std::string& text : pods) {
    for (const arch::ArchRule& rule : rules) {
      const Json original = merged(yaml(text), yaml("metadata: {name: p}"));
      Json pod = original;
      arch::apply_and_record({.rule = rule}, pod.as_object());
      EXPECT_NE(pod.at("spec"), original.at("spec"));
      EXPECT_TRUE(arch::undo_recorded(pod.as_object()));
      EXPECT_EQ(pod, original);
    }
  }
}

TEST(Decision, OnlyASureAnswerMakesAMisfit) {
  auto images = images_of({both, "?", "linux/arm64"});
  EXPECT_EQ(arch::find_misfit(images, platform("linux/amd64")), "image2 has linux/arm64");
  EXPECT_EQ(arch::find_misfit(images, platform("linux/arm64")), std::nullopt);
  EXPECT_EQ(arch::find_misfit(images, {}), std::nullopt);
  images[2].stale = true;
  EXPECT_EQ(arch::find_misfit(images, platform("linux/amd64")), std::nullopt);
}

TEST(Reference, IsNormalisedAsRuntimesDo) {
  const std::string digest = "sha256:" + std::string(64, 'a');
  const StringMap cases{{"app", "docker.io/library/app:latest"},
                        {"app:5000", "docker.io/library/app:5000"},
                        {"team/app:V1.2_x", "docker.io/team/app:V1.2_x"},
                        {"index.docker.io/app", "docker.io/library/app:latest"},
                        {"localhost/app", "localhost/app:latest"},
                        {"Registry/app", "registry/app:latest"},
                        {"[::1]:5000/a__b/c--d.e", "[::1]:5000/a__b/c--d.e:latest"},
                        {"r.invalid:5000/app:1@" + digest, "r.invalid:5000/app@" + digest}};
  for (const auto& [text, want] : cases)
    EXPECT_EQ(registry::parse_reference(text).transform(&registry::Reference::text), want);
}

TEST(Reference, ABadOneNamesItsFault) {
  const StringMap cases{{"", "each part"},
                        {"team/App", "lower case"},
                        {"r.invalid/../other", "each part"},
                        {"r.invalid/a//b", "each part"},
                        {"r.invalid/a?x=1", "each part"},
                        {"app:", "the tag"},
                        {"app:-1", "the tag"},
                        {"app@sha256:abc", "the digest"},
                        {"user@r.invalid/app", "the digest"},
                        {"r.invalid:99999/app", "is not a host"},
                        {"r.invalid#/app", "is not a host"},
                        {"https://r.invalid/app", "scheme"},
                        {std::string(256, 'a'), "longer than 255"}};
  for (const auto& [text, want] : cases)
    EXPECT_THAT(registry::parse_reference(text).error_or(""), HasSubstr(want)) << text;
}

TEST(Reference, MatchesPatternsAsTheKubeletDoes) {
  const auto matches = [](std::string_view pattern, std::string_view image) {
    return registry::matches(pattern, registry::parse_reference(image).value());
  };
  EXPECT_TRUE(matches("https://index.docker.io/v1/", "app"));
  EXPECT_TRUE(matches("*.dkr.*.invalid", "1.dkr.eu.invalid/app"));
  EXPECT_TRUE(matches("r.invalid:5000/team", "r.invalid:5000/team/app"));
  EXPECT_TRUE(matches("[::1]:5000", "[::1]:5000/app"));
  EXPECT_FALSE(matches("*.invalid", "a.b.invalid/app"));
  EXPECT_FALSE(matches("r.invalid", "r.invalid:5000/app"));
  EXPECT_FALSE(matches("r.invalid", "r.invalid.other.invalid/app"));
  EXPECT_FALSE(matches("r.invalid", "other.invalid/r.invalid/app"));
  EXPECT_FALSE(matches("r.invalid/team", "r.invalid/teams/app"));
  EXPECT_FALSE(matches("", "app"));
}

TEST(Protocol, ReadsChallenges) {
  const auto read = [](std::string_view header) -> std::string {
    const auto it = registry::parse_challenge(header);
    if (!it) return "none";
    return formatted("{}|{}|{}", it->scheme == registry::Challenge::Scheme::bearer ? "bearer" : "basic", it->realm,
                     it->service);
  };
  EXPECT_EQ(read(R"(Bearer realm="https://a/t",scope="repository:x:pull,push",service="s")"), "bearer|https://a/t|s");
  EXPECT_EQ(read(R"(bearer Service=s , REALM = "a\"b")"), R"(bearer|a"b|s)");
  EXPECT_EQ(read(R"(Basic realm="x", Bearer realm="y", Other realm="z")"), "bearer|y|");
  EXPECT_EQ(read(R"(Basic realm="unclosed)"), "basic|unclosed|");
  EXPECT_EQ(read("Negotiate abc=="), "none");
  EXPECT_EQ(read("=,=\""), "none");
}

TEST(Protocol, RefusesLinkLocalAddressesInEverySpelling) {
  for (const char* host : {"169.254.169.254", "169.254.0.1.", "2852039166", "0xa9fea9fe", "0251.0376.1.1",
                           "169.16689662", "[fe80::1]", "[FEBF::1]", "[::ffff:169.254.169.254]", "[::ffff:a9fe:a9fe]",
                           "[64:ff9b::a9fe:a9fe]", "[fd00:ec2::254]", "100.100.100.200", "Metadata.Google.Internal"}) {
    // Not even a listing as insecure opens one.
    const auto url = net::parse_url(formatted("http://{}/x", host)).value();
    EXPECT_THAT(registry::check_destination(url, {host}).error_or(""), HasSubstr("link-local")) << host;
  }
  EXPECT_TRUE(registry::is_link_local("fe80::1%eth0"));
  for (const char* url : {"https://%31%36%39.254.169.254/", "https://r.invalid@169.254.169.254/"})
    EXPECT_FALSE(registry::check_destination(net::parse_url(url).value(), {})) << url;
  for (const char* host : {"169.253.0.1", "10.0.0.1", "[::1]", "[fec0::1]", "169.254.example.invalid"})
    EXPECT_FALSE(registry::is_link_local(host)) << host;
}

TEST(Protocol, AllowsPlainHttpOnlyToListedHosts) {
  const auto allows = [](std::string_view url) {
    return registry::check_destination(net::parse_url(url).value(), {"a.invalid", "b.invalid:5000"}).has_value();
  };
  EXPECT_TRUE(allows("https://c.invalid/"));
  EXPECT_TRUE(allows("http://A.invalid:80/"));
  EXPECT_TRUE(allows("http://b.invalid:5000/"));
  EXPECT_FALSE(allows("http://a.invalid:5000/"));
  EXPECT_FALSE(allows("http://localhost/"));
}

TEST(Protocol, ResolvesRedirectsAndTellsOriginsApart) {
  const net::Url base = net::parse_url("https://a.invalid/v2/x/blobs/1").value();
  const auto lead = [&](std::string_view location) {
    const auto url = registry::resolve_location(base, location);
    return url ? formatted("{} {}", net::to_text(*url), registry::same_origin(base, *url) ? "same" : "other")
               : "invalid";
  };
  EXPECT_EQ(lead("/y?s=1"), "https://a.invalid/y?s=1 same");
  EXPECT_EQ(lead("2"), "https://a.invalid/v2/x/blobs/2 same");
  EXPECT_EQ(lead("https://A.invalid:443/y"), "https://A.invalid:443/y same");
  EXPECT_EQ(lead("//cdn.a.invalid/y"), "https://cdn.a.invalid/y other");
  EXPECT_EQ(lead("https://a.invalid:8443/y"), "https://a.invalid:8443/y other");
  EXPECT_EQ(lead("http://a.invalid/y"), "http://a.invalid/y other");
  EXPECT_EQ(lead("ftp://a.invalid/y"), "invalid");
  EXPECT_EQ(lead(""), "invalid");
}

}  // namespace
}  // namespace berth::arch_test
