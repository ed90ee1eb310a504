// `berth take-over`: ends an AutoscalingRunnerSet and keeps its scale set.
//
// ARC deletes the scale set that an annotation names, once the set's EphemeralRunnerSets have gone. It puts that
// annotation back for as long as the set is not being deleted. So those are held while the set is deleted and then
// loses its annotation. Each step can be repeated.

#include <algorithm>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/input/import_input.hpp"
#include "cli/migration/arc_resources.hpp"
#include "cli/output.hpp"
#include "kube/watch.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

constexpr std::string_view id_annotation = "runner-scale-set-id";
constexpr std::string_view hold_finalizer = "berth.dev/take-over";
constexpr Duration look_spacing = 250ms;
/// ARC reads the set from a cache.
constexpr Duration arc_cache_lag = 2s;

struct TakeOverSettings {
  kube::ConfigChoice cluster;
  std::string set;
  std::string space = "default";
  Duration timeout = 2min;
};

class TakeOver {
 public:
  TakeOver(kube::Client* client, const TakeOverSettings& settings)
      : client_(client), key_{settings.space, settings.set}, timeout_(settings.timeout) {}

  net::Task<Result<>> run() {
    const kube::Answer set = co_await client_->get(runner_sets.object(key_));
    if (!set && set.error().not_found()) co_return fail("there is no AutoscalingRunnerSet " + key_.text());
    if (!set) co_return fail(set.error().message);
    set_ = *set;
    if (!metadata()["deletionTimestamp"]) {
      if (auto ready = co_await await_pool("Accepted"); !ready)
        co_return fail(ready.error() + "; ARC goes on as before");
    }
    if (auto ended = co_await end_set(); !ended) co_return fail(ended.error() + "; run this again to carry on");
    print(formatted("ARC has let go of {}, and finishes the jobs that it has.\n", key_.text()));
    if (auto connected = co_await await_pool("Connected"); !connected) co_return connected;
    print(formatted("RunnerPool {} takes the jobs now. You can uninstall the release.\n", pool_));
    co_return Result<>();
  }

 private:
  [[nodiscard]] JsonView metadata() const { return JsonView(set_)["metadata"]; }

  [[nodiscard]] bool is_successor(JsonView pool) const {
    const JsonView spec = JsonView(set_)["spec"];
    const JsonView adopted = pool["status"]["scaleSet"];
    const JsonView id = metadata()["annotations"][id_annotation];
    return lowercase(adopted["name"].view()) == lowercase(spec["runnerScaleSetName"].string(key_.name)) &&
           adopted["id"].integer() != 0 && (!id || id.view() == adopted["id"].scalar());
  }

  /// Until a pool has the scale set, and that condition.
  net::Task<Result<>> await_pool(std::string type) {
    for (const Time deadline = net::now() + timeout_;; co_await net::sleep(look_spacing)) {
      const auto pools = co_await list_all(client_, kube::runner_pools.collection(key_.space));
      if (!pools) co_return fail(pools.error().message);
      const auto* pool = std::ranges::find_if(*pools, [&](JsonView it) { return is_successor(it); });
      if (pool == pools->end() && net::now() >= deadline) {
        co_return fail(
            formatted("no RunnerPool in {0} has adopted the scale set. Apply the output of `berth import -n "
                      "{0} {1}`, or see `berth status`",
                      key_.space, key_.name));
      }
      if (pool == pools->end()) continue;
      pool_ = kube::key_of(*pool).text();
      const JsonView condition = JsonView(*pool)["status"]["conditions"].find("type", type);
      if (condition["status"].view() == "True") co_return Result<>();
      if (net::now() >= deadline)
        co_return fail(
            formatted("RunnerPool {} is not {}: {}", pool_, type, printable(condition["message"].view(), 500)));
    }
  }

  /// Gives how many there are.
  net::Task<Result<int>> hold_runner_sets(bool is_held) {
    for (const Time deadline = net::now() + timeout_;; co_await net::sleep(20ms)) {
      const auto all = co_await list_all(client_, ephemeral_sets.collection(key_.space));
      if (!all) co_return fail(all.error().message);
      int count = 0;
      kube::Answer answer;
      for (const JsonView object : *all) {
        if (!answer || !object["metadata"]["ownerReferences"].find("uid", metadata()["uid"].view())) continue;
        // One that is on its way out can get no finalizer.
        if (is_held && object["metadata"]["deletionTimestamp"]) continue;
        ++count;
        answer = co_await set_finalizer(object, is_held);
      }
      if (answer) co_return count;
      if ((!answer.error().conflict() && !answer.error().not_found()) || net::now() >= deadline)
        co_return fail(answer.error().message);
    }
  }

  net::Task<kube::Answer> set_finalizer(JsonView object, bool is_held) {
    std::vector<std::string> finalizers = object["metadata"]["finalizers"].strings();
    std::erase(finalizers, hold_finalizer);
    if (is_held) finalizers.emplace_back(hold_finalizer);
    const JsonObject metadata{{"resourceVersion", object["metadata"]["resourceVersion"].view()},
                              {"finalizers", to_json(finalizers)}};
    return client_->merge_patch(ephemeral_sets.object(kube::key_of(object)), JsonObject{{"metadata", metadata}});
  }

  net::Task<Result<>> end_set() {
    const std::string uid = metadata()["uid"].string();
    if (!metadata()["deletionTimestamp"]) {
      const auto held = co_await hold_runner_sets(true);
      if (!held) co_return fail(held.error());
      if (*held == 0) co_return fail("ARC has made no EphemeralRunnerSet for it yet");
      const kube::Answer deleted = co_await client_->remove(runner_sets.object(key_), {.uid = uid});
      if (!deleted) co_return fail(deleted.error().message);
    }
    JsonObject annotations;
    annotations[id_annotation] = nullptr;
    const Json patch = JsonObject{{"metadata", JsonObject{{"uid", uid}, {"annotations", annotations}}}};
    const kube::Answer disowned = co_await client_->merge_patch(runner_sets.object(key_), patch);
    if (!disowned && !disowned.error().not_found()) co_return fail(disowned.error().message);
    co_await net::sleep(arc_cache_lag);
    co_return (co_await hold_runner_sets(false)).transform([](int) {});
  }

  kube::Client* client_;
  model::Key key_;
  Duration timeout_;
  Json set_;
  std::string pool_;
};

ExitCode take_over(const TakeOverSettings& settings) {
  auto cluster = kube::load_config(settings.cluster);
  if (!cluster) return complain(bad_usage, cluster.error());
  kube::Client client(std::move(*cluster));
  TakeOver work(&client, settings);
  const Result<> done = net::run_until_done(work.run());
  return done ? success : complain(failure, done.error());
}

}  // namespace

Command take_over_command() {
  const auto settings = std::make_shared<TakeOverSettings>();
  Command command{.name = "take-over",
                  .summary = "Delete an AutoscalingRunnerSet, and leave its scale set to the pool that has adopted it",
                  .action = [settings] { return take_over(*settings); }};
  Flag set = text_flag("SET", "", "The AutoscalingRunnerSet's name", &settings->set);
  set.required = true;
  command.add(std::move(set));
  command.add(namespace_flag("-n,--namespace", "Its namespace, and the pool's", &settings->space));
  command.add(duration_flag("--timeout", "How long to wait for the pool, before and after", 100ms, &settings->timeout));
  add_cluster_flags(command, &settings->cluster);
  return command;
}

}  // namespace berth::cli
