#include "bench/burst/bare.hpp"

#include "base/text.hpp"
#include "bench/support/pod_tally.hpp"
#include "manifest/objects.hpp"

namespace berth::bench {
namespace {

constexpr auto briefly = kube::Client::Echo::metadata;
/// About the size of the stand-in's.
constexpr std::size_t jit_config_bytes = 4000;

std::string error_of(const kube::Answer& answer) {
  return answer ? "" : answer.error().message;
}

class BareClient {
 public:
  BareClient(Sandbox* sandbox, const PoolOrder& pool)
      : client_(must(kube::load_kubeconfig({sandbox->file("kubeconfig")}, ""))),
        owner_{.key = {std::string(pool_namespace), pool.name}} {
    // The pods need their owners, and the priority class.
    run_program({"berth", "install", "--kubeconfig=" + sandbox->file("kubeconfig")});
    apply_pool(*sandbox, pool.name, JsonObject{{"template", pool.runner}});
    const Json object = sandbox->list(kube::runner_pools).at(0);
    owner_.uid = JsonView(object)["metadata"]["uid"].string();
    const Json account = must(net::run_until_done(client_.create(kube::service_accounts.collection(pool_namespace),
                                                                 manifest::service_account(owner_, {}, false))));
    owner_.account_uid = JsonView(account)["metadata"]["uid"].string();
    blueprint_ = manifest::draw_blueprint(model::decode_pool_spec(object).spec, owner_, {});
  }

  net::Task<std::string> reserve(int index) {
    const kube::Answer made = co_await create({.name = formatted("slot-{}", index), .lifetime = 1h});
    co_return error_of(made);
  }

  net::Task<std::string> hand_over(model::Pod slot) {
    const kube::Answer removed = co_await client_.remove(kube::pods.object(slot.key), {slot.uid, true}, briefly);
    // A neighbour's runner may have preempted it.
    if (!removed && !removed.error().not_found()) co_return error_of(removed);
    const std::string name = "runner-" + slot.key.name;
    const kube::Answer runner = co_await create(
        {.name = name, .role = model::Role::runner, .node = slot.node, .protection = model::Protection::budget});
    if (!runner) co_return error_of(runner);
    const plan::PodRef ref{{slot.key.space, name}, JsonView(*runner)["metadata"]["uid"].string(), owner_.key.name};
    const StringMap data{{"jitToken", std::string(jit_config_bytes, 'x')}};
    const kube::Answer secret = co_await client_.create(kube::secrets.collection(pool_namespace),
                                                        manifest::runner_secret(ref, {}, data), briefly);
    co_return error_of(secret);
  }

 private:
  net::Task<kube::Answer> create(const plan::NewPod& pod) {
    return client_.create(kube::pods.collection(pool_namespace),
                          manifest::make_pod(blueprint_, owner_, pod, blueprint_.revision), briefly);
  }

  kube::Client client_;
  manifest::Owner owner_;
  manifest::Blueprint blueprint_;
};

}  // namespace

double time_bare_client(Sandbox& sandbox, const PoolOrder& pool, int jobs) {
  constexpr int width = kube::Client::max_concurrent_requests;
  BareClient client(&sandbox, pool);
  // GitHub did not issue these JIT configs, so the runners must not try them and exit.
  sandbox.control("/runner-faults", JsonObject{{"kind", "never-register"}});
  {
    int secured = 0;
    const PodTally placeholders(sandbox, "", [&](const std::string&) { ++secured; });
    run_all(jobs, width, [&](int index) { return client.reserve(index); });
    await("the placeholders to run", [&] { return secured == jobs; });
  }
  std::vector<model::Pod> slots;
  for (const Json& pod : sandbox.list(kube::pods)) slots.push_back(model::decode_pod(pod));
  const PodTally runners(sandbox, formatted("{}=runner", model::label::role));
  pause(2s);

  const double start = seconds();
  run_all(jobs, width, [&](int index) { return client.hand_over(slots.at(index)); });
  await("the runners to be bound", [&] { return std::ssize(runners.bindings()) >= jobs; });
  return runners.bindings()[jobs - 1] - start;
}

}  // namespace berth::bench
