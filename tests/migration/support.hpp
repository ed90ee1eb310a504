#pragma once

#include <gmock/gmock.h>

#include "base/json.hpp"
#include "base/text.hpp"

namespace berth::migration {

using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

Json yaml(std::string_view text);
/// The value at a path of keys and indices, such as "spec.template.spec.containers.0".
JsonView at(const Json& value, std::string_view path);
/// Whether `whole` has all that `part` has. Lists must be as long, and null stands for absent.
bool includes(JsonView whole, JsonView part);

struct Outcome {
  int exit_code = 0;
  std::string output;
  std::string errors;

  [[nodiscard]] std::vector<Json> objects() const;
  /// The last object.
  [[nodiscard]] Json pool() const;
};

/// Runs the real `berth import`, which holds every pool that it prints to the CRD.
class Import : public testing::Test {
 protected:
  /// The least that the chart takes.
  static constexpr std::string_view minimal =
      "{githubConfigUrl: 'https://github.example/acme', githubConfigSecret: github, template: {spec: {containers: "
      "[{name: runner, image: 'r.example/runner:1', resources: {requests: {cpu: 1}}}]}}}";

  void SetUp() override;
  void TearDown() override;

  /// The texts become the files 1.yaml, 2.yaml and so on.
  Outcome import_files(const Words& texts, const Words& flags = {"--name", "linux"});
  /// These values over the minimal ones.
  Outcome import_over(std::string_view values, Words flags = {});
  void write(std::string_view path, std::string_view text);
  /// What Helm makes of the chart berth-pools, or says about these values.
  Outcome render_pools(std::string_view values);

 private:
  std::string folder_;
};

}  // namespace berth::migration
