#pragma once

#include <functional>
#include <source_location>
#include <string>
#include <vector>

#include <gmock/gmock.h>
#include <sys/types.h>

#include "base/text.hpp"
#include "kube/watch.hpp"
#include "model/pod.hpp"
#include "net/process.hpp"

/// Waits for a condition, and ends the test if it does not come.
#define EVENTUALLY(...) ASSERT_TRUE(eventually([&] { return __VA_ARGS__; })) << "never came true: " #__VA_ARGS__

namespace berth::e2e {

using testing::HasSubstr;
using Words = std::vector<std::string>;

/// Long enough for the slowest case on a busy machine. A passing test never waits it out.
inline constexpr Duration patience = 120s;

bool eventually(const std::function<bool()>& condition);

Json yaml(std::string_view text);
/// The value at a path of keys such as "status.jobs.running".
JsonView at(const Json& value, std::string_view path);
/// Standard output and error together.
net::CommandOutput run(Words words);
/// The chart's objects for the namespace berth-system, or those of one template. Settings are as for helm's --set.
JsonArray render_chart(const std::string& release, const Words& settings = {}, const std::string& only = "",
                       const std::string& chart = "charts/berth");

/// What is under test: this build, or an earlier release.
struct Product {
  std::string program = "berth";
  std::string chart = "charts/berth";
  /// Those that not every release knows.
  Words flags{"--history-addr=127.0.0.1:0"};
};

/// A sandbox, and the real `berth run` on it under the chart's service account. Every test ends with a check that
/// Berth is alive, kept to GitHub's protocol and logged no secret.
class World : public testing::Test {
 protected:
  void TearDown() override;

  /// Starts the sandbox, installs Berth and stores the token in the Secret "github".
  void start_sandbox(Words switches = {}, bool github_tls = false);
  void start_berth(Words flags = {});
  void start(Words switches = {});
  /// Returns its exit code, or 128 plus the signal.
  int stop_berth(int signal);
  void signal_berth(int signal) const;
  /// From its next start Berth has the service account of another release of the chart, whose name must hold "berth".
  void use_chart_account(const std::string& release, const Words& settings = {});
  /// Writes a kubeconfig that Berth uses from its next start.
  void use_kubeconfig(std::string_view user, std::string_view cluster = "{}");

  // The sandbox.
  Json control(std::string_view path, std::string_view body = "{}");
  [[nodiscard]] std::string setting(std::string_view path) const { return at(env_, path).string(); }
  [[nodiscard]] std::string file(std::string_view name) const { return formatted("{}/{}", dir_, name); }
  void add_node(std::string_view name, int cpu, std::string_view more = "{}");
  void queue_jobs(std::string_view label, int count, std::string_view duration = "1h", std::string_view more = "{}");
  Json report();
  /// A figure from the report, such as "jobs.running"; -1 if it is not there.
  std::int64_t figure(std::string_view path);
  std::int64_t offer(std::string_view pool) { return figure(formatted("scaleSets.{}.advertised", pool)); }
  /// Ends after Berth has polled this many more times, having had the chance to offer something else.
  void let_polls_pass(std::string_view pool, int count);
  void expect_all_succeed(int jobs);
  void expect_nothing_left(std::string_view pool);

  // The cluster, as an administrator.
  net::CommandOutput kubectl(Words arguments);
  net::CommandOutput try_apply(const Json& object, Words flags = {});
  void apply(std::string_view object);
  /// A pool that uses the sandbox's GitHub, with `spec` laid over it.
  Json pool_object(std::string_view name, std::string_view spec);
  void apply_pool(std::string_view name, std::string_view spec = "{}");
  /// A pool whose runner requests this many CPUs.
  void apply_pool(std::string_view name, int cpu, std::string_view spec);
  /// The Secret in berth-system, with consent to the namespace default and to these URLs.
  void share_secret(std::string_view name, const StringMap& data, std::string_view urls);
  /// Later pools take their token from berth-system. A pool with container hooks calls for that by itself.
  void keep_secrets_apart() { keeps_secrets_apart_ = true; }
  void put_secret(std::string_view name, const StringMap& data);
  void patch(kube::Resource resource, std::string_view name, std::string_view merge_patch);
  void remove(kube::Resource resource, std::string_view name);
  /// Null if there is none.
  Json get(kube::Resource resource, std::string_view name);
  JsonArray list(kube::Resource resource, std::string_view label_selector = "");
  JsonArray pods(std::string_view pool, std::string_view role);
  std::vector<model::Pod> decoded(std::string_view pool, std::string_view role);
  Words names(const JsonArray& objects);
  std::int64_t status(std::string_view pool, std::string_view path, kube::Resource kind = kube::runner_pools);
  /// "False Reason: message", or nothing.
  std::string condition(std::string_view pool, std::string_view type, kube::Resource kind = kube::runner_pools);
  /// "Reason: message" of each Event, a line each.
  std::string events();
  /// An Event is written some time after what it tells of, so this waits for it.
  void expect_event(const testing::Matcher<std::string>& matcher);
  /// Calls back with every state of every pod, from now on.
  void observe_pods(std::function<void(JsonView)> on_pod);

  // Berth's own endpoints.
  net::Response request(std::string_view purpose, net::Request request);
  std::string url_of(std::string_view purpose);
  /// The sum of the samples whose line starts with `name` and holds `label`; -1 without any.
  double metric(std::string_view name, std::string_view label = "");
  std::string berth_log();

  Product product;

 private:
  std::string dir_;
  Json env_;
  pid_t berth_ = 0;
  bool keeps_secrets_apart_ = false;
  std::size_t log_start_ = 0;
  net::HttpClient http_;
  std::unique_ptr<kube::Client> admin_;
  std::unique_ptr<kube::Watch> watch_;
};

/// `patch` over `base`, as a JSON merge patch.
Json merged(Json base, const Json& patch);

}  // namespace berth::e2e
