// A pool with container hooks is imported with its credentials out of its jobs' reach.
#include <format>

#include "tests/migration/support.hpp"

namespace berth::migration {
namespace {

using testing::HasSubstr;
using testing::Not;

TEST_F(Import, SecretsThatAreWrittenOutMoveWithTheirConsent) {
  const Outcome outcome =
      import_over(R"({containerMode: {type: kubernetes-novolume}, githubConfigSecret: {github_token: abc},
      proxy: {https: {url: 'http://ann:pw@proxy.example:3128'}}})",
                  {"-n", "ci", "--show-secrets", "--secret-namespace=vault"});
  const std::vector<Json> objects = outcome.objects();
  ASSERT_EQ(objects.size(), 3U) << outcome.errors;
  EXPECT_EQ(at(objects[0], "metadata").json(), yaml(R"({name: ci-linux-github, namespace: vault,
      annotations: {berth.dev/for-namespaces: ci, berth.dev/for-url: 'https://github.example/acme'}})"));
  EXPECT_EQ(at(objects[1], "metadata.annotations")["berth.dev/for-url"].view(), "http://proxy.example:3128");
  const Json github =
      yaml("{secretName: ci-linux-github, secretNamespace: vault, proxy: {https: {secretName: ci-linux-https-proxy}}}");
  EXPECT_TRUE(includes(at(objects[2], "spec.github"), github)) << outcome.output;
}

TEST_F(Import, CredentialsThatAreNotPrintedAreNeverToBePutBesideTheHooks) {
  const Outcome outcome = import_over(
      "{containerMode: {type: kubernetes-novolume}, githubConfigSecret: {github_token: abc}}", {"-n", "ci"});
  EXPECT_THAT(outcome.errors,
              HasSubstr("kubectl -n berth-system create secret generic ci-linux-github --from-file=github_token"));
  EXPECT_THAT(outcome.errors, Not(testing::ContainsRegex("-n ci |Secret linux-github|abc")));
}

TEST_F(Import, ANeighbourOfHooksMovesTooAndAPoolElsewhereDoesNot) {
  constexpr std::string_view set = R"({{apiVersion: actions.github.com/v1alpha1, kind: AutoscalingRunnerSet,
      metadata: {{name: {0}, namespace: {1}}}, spec: {{githubConfigUrl: 'https://github.example/{0}', githubConfigSecret: github,
      template: {{spec: {{containers: [{{name: runner, env: [{{name: ACTIONS_RUNNER_CONTAINER_HOOKS, value: '{2}'}}]}}]}}}}}}}})";
  const Outcome outcome =
      import_files({std::format(set, "plain", "ci", ""), std::format(set, "hooks", "ci", "/home/runner/k8s/index.js"),
                    std::format(set, "apart", "web", "")},
                   {});
  Words spaces;
  for (const Json& pool : outcome.objects()) spaces.push_back(at(pool, "spec.github.secretNamespace").string());
  EXPECT_EQ(spaces, (Words{"berth-system", "berth-system", ""}));
  EXPECT_THAT(outcome.errors, HasSubstr("kubectl -n ci get secret github"));
  EXPECT_THAT(outcome.errors, HasSubstr("https://github.example/hooks,https://github.example/plain"));
  EXPECT_THAT(outcome.errors, Not(HasSubstr("kubectl -n web")));
}

TEST_F(Import, ASetWithoutHooksMovesWhenANamespaceIsNamed) {
  const Outcome outcome = import_over("{}", {"-n", "ci", "--secret-namespace=vault"});
  EXPECT_EQ(at(outcome.objects().back(), "spec.github.secretNamespace").view(), "vault");
}

}  // namespace
}  // namespace berth::migration
