// The webhook's answers, its certificates, and the commands around it.
#include "admission/certificates.hpp"
#include "admission/evictor.hpp"
#include "base/yaml.hpp"
#include "tests/arch/support.hpp"

namespace berth::arch_test {
namespace {

class Webhook : public Rig {
 protected:
  static Json daemon_set(const Json& pod) { return JsonObject{{"spec", JsonObject{{"template", pod}}}}; }
  Json update(const Json& old_object, const Json& object) {
    return admitted(object, formatted("{{kind: {{group: apps, kind: DaemonSet}}, operation: UPDATE, oldObject: {}}}",
                                      to_text(old_object)));
  }

  std::string both = registry.put_platforms("both:1", {"linux/amd64", "linux/arm64"});
  std::string arm = registry.put_platforms("arm:1", {"linux/arm64"});
};

TEST_F(Webhook, ASecondCallChangesNothing) {
  policy.match_node_labels = {"team"};
  for (const char* more :
       {"{}", "metadata: {annotations: {a: b}, labels: {team: red, berth.dev/preferred-arch: arm64}}"}) {
    const Json once = admitted(pod({both}, more));
    EXPECT_NE(once, pod({both}, more));
    EXPECT_EQ(review(once), yaml("{allowed: true, uid: u1}"));
  }
}

TEST_F(Webhook, ASidecarThatALaterWebhookAddsUndoesThePin) {
  policy.preferred = "amd64";
  const Json pinned = admitted(pod({both}));
  EXPECT_EQ(pinned.at("spec").at("nodeSelector"), yaml("kubernetes.io/arch: amd64"));
  const Json again = admitted(merged(pinned, pod({both, arm})));
  EXPECT_FALSE(JsonView(again)["spec"]["nodeSelector"]);
  EXPECT_EQ(terms_of(again.at("spec")), "arch In arm64");
}

TEST_F(Webhook, LeavesAloneWhatIsNotItsBusinessAndLooksNothingUp) {
  reach = {.namespaces = {"ci", "kube-system", "berth", "old"}, .excluded = {"old"}, .own_namespace = "berth"};
  for (const char* request :
       {"namespace: kube-system", "namespace: berth", "namespace: old", "namespace: unlisted", "operation: UPDATE",
        "operation: DELETE", "subResource: binding", "kind: {kind: Service}"}) {
    EXPECT_EQ(admitted(pod({arm}), request), pod({arm})) << request;
  }
  for (const char* more :
       {"spec: {nodeName: a}", "spec: {nodeSelector: {kubernetes.io/arch: amd64}}",
        "metadata: {labels: {berth.dev/pool: linux}}", "metadata: {labels: {berth.dev/ignore-arch: ''}}"}) {
    EXPECT_EQ(admitted(pod({arm}, more)), pod({arm}, more)) << more;
  }
  EXPECT_THAT(registry.requests, IsEmpty());
}

TEST_F(Webhook, ADaemonSetsRestrictionFollowsItsImages) {
  policy.preferred = "arm64";
  const auto terms = [](const Json& object) { return terms_of(JsonView(object)["spec"]["template"]["spec"]); };
  const Json first = admitted(daemon_set(pod({arm})), "kind: {group: apps, kind: DaemonSet}");
  EXPECT_EQ(terms(first), "arch In arm64");
  const Json second = update(first, merged(first, daemon_set(pod({both}))));
  EXPECT_EQ(terms(second), "arch In amd64,arm64");
  EXPECT_EQ(terms(update(first, merged(first, daemon_set(pod({registry.image("unknown:1")}))))), "");
  const Json untouched = daemon_set(pod({arm}));
  EXPECT_EQ(update(untouched, untouched), untouched) << "an edit outside the template must start no rollout";
}

TEST_F(Webhook, ADaemonSetKeepsItsRestrictionThroughAFailedLookUp) {
  Json decided = pod({registry.image("unknown:1")});
  arch::apply_and_record({.rule = {.allowed = {"arm64"}}}, decided.as_object());
  const Json edited = daemon_set(merged(decided, yaml("spec: {hostPID: true}")));
  EXPECT_EQ(update(daemon_set(decided), edited), edited);
}

TEST_F(Webhook, AdmitsWithAWarningWhenTheRegistryIsSlowAndKnowsBetterNextTime) {
  deadline = 50ms;
  registry.stalled = true;
  const Json response = review(pod({arm}));
  EXPECT_EQ(response.at("allowed"), true);
  EXPECT_FALSE(JsonView(response)["patch"]);
  EXPECT_THAT(to_text(response.at("warnings")), HasSubstr("the registry has not answered in time"));
  registry.stalled = false;
  EXPECT_TRUE(eventually([&] { return admitted(pod({arm})) != pod({arm}); }));
  EXPECT_EQ(registry.count("GET"), 1);
}

TEST_F(Webhook, ADenialDoesNotOutlastATagThatWasPushedAgain) {
  const std::string image = registry.put_platforms("app:1", {"linux/amd64"});
  EXPECT_EQ(review(pod({image, arm})).at("allowed"), false);
  registry.put_platforms("app:1", {"linux/amd64", "linux/arm64"});
  ASSERT_GT(options.cache_lifetime, 1min);
  EXPECT_TRUE(eventually([&] { return review(pod({image, arm})).at("allowed") == true; }));
}

TEST_F(Webhook, ASlowApiServerLeavesTimeForTheRegistry) {
  deadline = 1s;
  cluster.stalled = true;
  EXPECT_TRUE(eventually([&] { return admitted(pod({arm})) != pod({arm}); }));
}

TEST_F(Webhook, ItsPatienceStaysWithinTheApiServersTimeOut) {
  EXPECT_EQ(admission::patience_for("10s", 3s), 3s);
  EXPECT_EQ(admission::patience_for("10s", 1min), 8500ms);
  EXPECT_EQ(admission::patience_for("1s", 3s), 250ms);
  EXPECT_EQ(admission::patience_for("", 3s), 3s);
}

TEST_F(Webhook, ADryRunGetsTheSameAnswerAndLeavesNoTrace) {
  const Json owned =
      pod({arm, "Not An Image"}, "metadata: {ownerReferences: [{kind: Job, name: j, uid: '1', controller: true}]}");
  const Json dry = review(owned, "dryRun: true");
  EXPECT_THAT(to_text(dry.at("warnings")), HasSubstr("Not An Image: not a valid image name"));
  EXPECT_THAT(metrics.render(), Not(HasSubstr("noe_hook_")));

  EXPECT_EQ(review(owned, "namespace: real"), dry);
  EXPECT_EQ(review(owned, "namespace: real"), dry);
  ASSERT_TRUE(eventually([&] { return cluster.count("POST /api/v1/namespaces/real/events") > 0; }));
  EXPECT_EQ(cluster.count("POST"), 1);
  EXPECT_THAT(metrics.render(), HasSubstr(R"(arch_selector_injected_total{namespace="real",selector="affinity"} 2)"));
}

TEST_F(Webhook, AMalformedReviewGetsAClearError) {
  const auto with = [](std::string_view request) {
    return to_text(yaml(formatted("{{apiVersion: admission.k8s.io/v1, kind: AdmissionReview, request: {}}}", request)));
  };
  const StringMap cases{{"", "not valid JSON"},
                        {std::string(5000, '['), "not valid JSON"},
                        {"[]", "not an object"},
                        {"{}", "not an AdmissionReview"},
                        {with("7"), "no request.uid"},
                        {with("{uid: u}"), "no request.kind.kind"},
                        {with("{uid: u, kind: {kind: Pod}, operation: CREATE, object: {spec: 1}}"), "no pod spec"}};
  for (const auto& [body, want] : cases) {
    const net::Response response = post(body);
    EXPECT_EQ(response.status, 400);
    EXPECT_THAT(response.body, HasSubstr(want));
  }
}

TEST_F(Webhook, FieldsOfTheWrongTypeDoNoHarm) {
  for (const char* more :
       {"spec: {affinity: 3, nodeSelector: [], imagePullSecrets: x}", "metadata: {annotations: {berth.dev/arch: '{'}}",
        "{metadata: {annotations: {berth.dev/arch: '{}'}}, spec: {affinity: {nodeAffinity: "
        "{requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [1, {matchExpressions: 2}]}}}}}"}) {
    EXPECT_EQ(review(pod({arm}, more)).at("allowed"), true) << more;
  }
}

TEST_F(Webhook, PodAuthorsCannotMakeSeriesWithoutEnd) {
  for (int image = 0; image < 1500; ++image) metrics.count({"errors", "Errors."}, {{"image", std::to_string(image)}});
  EXPECT_THAT(metrics.render(), HasSubstr(R"(errors{image="other"} 500)"));
}

TEST_F(Webhook, EvictionSparesWhatWouldNotBeHelpedByIt) {
  const Json bound =
      pod({arm}, "{spec: {nodeName: a}, metadata: {namespace: ci, ownerReferences: [{kind: Job, controller: true}]}}");
  for (const char* more :
       {"status: {conditions: [{type: Ready, status: 'True'}]}", "status: {phase: Failed}",
        "metadata: {ownerReferences: []}", "metadata: {ownerReferences: [{kind: DaemonSet, controller: true}]}",
        "metadata: {ownerReferences: [{kind: Node, controller: true}]}", "metadata: {namespace: kube-system}",
        "metadata: {deletionTimestamp: now}", "metadata: {labels: {berth.dev/pool: linux}}",
        "spec: {nodeSelector: {kubernetes.io/arch: amd64}}"}) {
    const Json spared = merged(bound, yaml(more));
    EXPECT_FALSE(admission::suspect_of(spared, reach, policy)) << more;
  }
  Json pinned_by_berth = bound;
  arch::apply_and_record({.rule = {.allowed = {"amd64"}, .pinned = "amd64"}}, pinned_by_berth.as_object());
  EXPECT_TRUE(admission::suspect_of(pinned_by_berth, reach, policy));
}

using Step = admission::RotationStep::Kind;

TEST(Rotation, ACertificateIsTrustedBeforeItIsServedAndAfter) {
  const Time start = *parse_time("2030-01-01T00:00:00Z");
  admission::RotationInput input{.hosts = {"berth.ci.svc", "::1"}, .lifetime = 24h, .now = start};
  admission::Certificates kept;
  const auto advance = [&](Duration since_start, bool published) {
    input.now = start + since_start;
    input.published = published;
    const Step step = admission::next_rotation_step(kept, input).kind;
    const Json secret{{"data", admission::encode_certificates(admission::take_step(step, kept, input).value())}};
    kept = admission::decode_certificates(secret);
    return step;
  };
  EXPECT_EQ(advance(0h, false), Step::replace);
  const net::KeyPair first = kept.current;
  EXPECT_EQ(advance(15h, true), Step::wait);
  EXPECT_EQ(advance(16h, true), Step::prepare_next);
  const net::KeyPair second = kept.next;
  EXPECT_EQ(kept.current, first);
  EXPECT_THAT(kept.bundle(), HasSubstr(second.certificate));
  EXPECT_EQ(advance(18h, true), Step::wait);
  EXPECT_EQ(advance(20h, false), Step::wait);
  EXPECT_EQ(advance(20h, true), Step::promote_next);
  EXPECT_EQ(kept.current, second);
  EXPECT_THAT(kept.bundle(), HasSubstr(first.certificate));

  EXPECT_EQ(advance(100h, true), Step::replace) << "expired";
  input.hosts.emplace_back("10.0.0.1");
  EXPECT_EQ(advance(100h, true), Step::replace) << "another host";
  kept.current.key = first.key;
  EXPECT_EQ(advance(100h, true), Step::replace) << "the wrong key";
  EXPECT_EQ(advance(100h, true), Step::wait);
}

TEST(Rotation, TheHostsAreThoseOfTheConfiguration) {
  const Json configuration = yaml(
      "webhooks: [{clientConfig: {url: 'https://[::1]:8443/mutate'}}, {clientConfig: {service: {name: b, namespace: "
      "c}}}]");
  EXPECT_THAT(admission::hosts_of(configuration), ElementsAre("::1", "b.c.svc"));
}

class Command : public Webhook {
 protected:
  static net::CommandOutput berth(Names words, bool with_errors = true) {
    words.insert(words.begin(), "berth");
    return net::run_until_done(net::run_command({.words = std::move(words),
                                                 .errors = with_errors ? net::Errors::captured : net::Errors::shown}))
        .value();
  }
  net::CommandOutput arch(Names words, bool with_errors = true) {
    words.insert(words.begin(), {"arch", "--insecure-registries", registry.host(), "--docker-config", folder.path(),
                                 "--containerd-config", folder.path()});
    return berth(std::move(words), with_errors);
  }
};

TEST_F(Command, ArchPrintsPlatformsAndTheDecision) {
  const auto json = arch({"-o", "json", "--cluster-schedulable-archs=", "--preferred-arch", "arm64", both}, false);
  EXPECT_EQ(json.exit_code, 0);
  EXPECT_EQ(yaml(json.text),
            yaml(formatted("{{images: [{{image: '{}', platforms: [linux/amd64, linux/arm64]}}], common: "
                           "[amd64, arm64], chosen: arm64, pinned: true, warnings: []}}",
                           both)));
  const auto table = arch({both, arm});
  EXPECT_EQ(table.exit_code, 0);
  EXPECT_THAT(table.text, HasSubstr(arm + "   linux/arm64\n\nA pod of these images is restricted to arm64.\n"));
}

TEST_F(Command, ArchFailsWithNothingInCommonOrAnImageUnknown) {
  const auto denied = arch({"-o", "json", "--cluster-schedulable-archs", "amd64,s390x", both, arm});
  EXPECT_EQ(denied.exit_code, 1);
  EXPECT_THAT(denied.text, HasSubstr(R"("common":[],"chosen":null)"));
  EXPECT_THAT(denied.text, HasSubstr(arm + " has linux/arm64"));
  const auto unknown = arch({"-o", "json", both, registry.image("missing:1")});
  EXPECT_EQ(unknown.exit_code, 1);
  EXPECT_THAT(unknown.text, HasSubstr(R"("common":[],"chosen":null)"));
  EXPECT_THAT(unknown.text, HasSubstr("answered 404 (NAME_UNKNOWN)"));
}

TEST_F(Command, BadUsageIsExitCode2WithTheCause) {
  const std::string absent = folder.path() + "/absent";
  const std::vector<std::pair<net::CommandOutput, std::string>> cases{
      {berth({"run", "--kubeconfig", absent, "--preferred-arch=arm64", "--cluster-schedulable-archs=amd64"}),
       "--preferred-arch=arm64 is not in --cluster-schedulable-archs=amd64"},
      {berth({"run", "--kubeconfig", absent, "--components=runners"}), "not one of pools, arch"},
      {berth({"install", "--print", "--components=arch"}), "needs --webhook-url"},
      {berth({"install", "--print", "--webhook-url=http://127.0.0.1"}), "https"},
      {arch({}), "IMAGE is required"},
      {arch({registry.image("App")}), "must be in lower case"},
      {arch({"--preferred-arch=x86_64", both}), "write amd64"},
      {arch({"--registry-proxies=mirror", both}), "not PATTERN=HOST"},
      {arch({"--registry-ca", options.paths.docker_config, both}), "not a certificate"},
      {arch({"--docker-config", absent, both}), "cannot read " + absent},
      {arch({"--pull-secrets=a", both}), "need --namespace"}};
  for (const auto& [output, want] : cases) {
    EXPECT_EQ(output.exit_code, 2) << output.text;
    EXPECT_THAT(output.text, HasSubstr(want));
  }
}

TEST_F(Command, InstallPrintsAWebhookThatFailsOpen) {
  const auto printed = berth({"install", "--print", "--components=arch", "--webhook-url=https://127.0.0.1:1"});
  const auto objects = parse_yaml_documents(printed.text).value();
  ASSERT_EQ(objects.size(), 2U);
  const JsonView webhook = objects[1].at("webhooks").at(0);
  EXPECT_EQ(webhook["failurePolicy"].view(), "Ignore");
  EXPECT_EQ(webhook["clientConfig"]["url"].view(), "https://127.0.0.1:1/mutate");
  EXPECT_THAT(to_text(webhook["namespaceSelector"].json()), HasSubstr(R"(["kube-system","berth-system"])"));
}

}  // namespace
}  // namespace berth::arch_test
