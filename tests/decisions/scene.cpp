#include "tests/decisions/scene.hpp"

#include "base/text.hpp"
#include "base/yaml.hpp"

namespace berth::decisions {

Json yaml(std::string_view text) {
  return parse_yaml(text).value();
}

model::PoolSpec spec_of(std::string_view spec) {
  Json pool = yaml("{metadata: {name: linux}}");
  JsonObject& fields = (pool.as_object()["spec"] = yaml(spec)).as_object();
  object_at(fields, "github").emplace("url", "https://github.test/acme");
  object_at(fields, "github").emplace("secretName", "github");
  model::DecodedSpec decoded = model::decode_pool_spec(pool);
  for (const model::FieldError& error : decoded.errors) ADD_FAILURE() << error.path << ": " << error.detail;
  return std::move(decoded.spec);
}

manifest::Blueprint blueprint_of(std::string_view spec) {
  return manifest::draw_blueprint(spec_of(spec), {.key = {"ci", "linux"}}, {});
}

Scene::Scene(std::string_view spec) {
  add_node({.name = "a"});
  configure(spec);
  hear(0, 0);
}

void Scene::configure(std::string_view spec, const std::string& pool) {
  const manifest::Blueprint blueprint = blueprint_of(spec);
  plan::Settings settings = book(pool).state().settings;
  settings.spec = std::make_shared<const model::PoolSpec>(spec_of(spec));
  settings.shapes[blueprint.shape.id] = blueprint.shape;
  settings.shape = blueprint.shape.id;
  settings.revision = blueprint.revision;
  book(pool).configure(std::move(settings));
}

void Scene::add_node(model::Node node, std::string_view allocatable) {
  const Json usual = yaml(allocatable);
  node.allocatable = model::Resources::from_json(usual);
  node.labels.emplace(model::label::os, "linux");
  fleet->observe(std::move(node), now);
}

void Scene::add(const PodSketch& sketch) {
  const plan::Settings& settings = book(sketch.pool).state().settings;
  const model::SlotShape& shape = settings.shapes.at(settings.shape);
  const bool is_runner = sketch.role == Role::runner;
  const bool started = !sketch.node.empty() && sketch.phase != Phase::pending;
  model::Pod& pod = pods_[sketch.name] = {
      .key = {"ci", sketch.name},
      .uid = sketch.name,
      .role = sketch.role,
      .pool = sketch.pool,
      .slot = sketch.slot,
      .shape = shape.id,
      .revision = settings.revision,
      .runner = is_runner ? "" : sketch.serves,
      .job = is_runner ? sketch.serves : "",
      .protection = sketch.serves.empty() ? (is_runner ? model::Protection::budget : model::Protection::none)
                                          : model::Protection::full,
      .requests = (is_runner || sketch.role == Role::runner_placeholder ? shape.runner : shape.workflow).requests,
      .node = sketch.node,
      .unschedulable = model::Refusal(sketch.node.empty() ? "0/1 nodes are available" : ""),
      .phase = started ? sketch.phase : Phase::pending,
      .created = now,
      .started = started ? std::optional(now) : std::nullopt,
      .container_started = is_runner && started};
  fleet->observe(pod, false, now);
}

void Scene::put(const model::Pod& pod, bool adopted) {
  fleet->observe(pods_[pod.key.name] = pod, adopted, now);
}

void Scene::add_slots(int count) {
  for (int slot = 1; slot <= count; ++slot) add({.name = formatted("s{}", slot)});
}

void Scene::change(const std::string& name, const std::function<void(model::Pod&)>& edit) {
  edit(pods_.at(name));
  fleet->observe(pods_.at(name), false, now);
}

void Scene::show(const std::string& name) {
  model::Pod pod = book().state().pods.at(name).pod;
  pod.created = now;
  put(pod);
}

void Scene::finish(const std::string& runner) {
  change(runner, [](model::Pod& pod) {
    pod.phase = Phase::succeeded;
    pod.exit_code = 0;
  });
}

void Scene::remove(const std::string& name) {
  pods_.erase(name);
  fleet->forget_pod({"ci", name}, now);
}

void Scene::hear(int assigned, int running, const std::string& pool) {
  book(pool).hear({.statistics = model::Statistics{.assigned_jobs = assigned, .running_jobs = running}}, now, now);
}

void Scene::carry_out(const std::vector<plan::Removal>& removals, Words& done) {
  for (const plan::Removal& removal : removals) {
    done.push_back(formatted("delete {} ({})", removal.pod.key.name, to_text(removal.why)));
    remove(removal.pod.key.name);
  }
}

void Scene::crowd(int cpus) {
  fleet->observe({.key = {"other", "crowd"}, .requests = {{"cpu", cpus * model::one_unit}}, .node = "a"}, false, now);
}

void Scene::restart() {
  const auto old = std::exchange(fleet, std::make_unique<plan::Fleet>(2));
  for (const auto& [name, node] : old->nodes()) fleet->observe(node, now);
  for (const auto& [node, use] : old->ledger().foreign_use())
    fleet->observe({.key = {"other", node}, .requests = use, .node = node}, true, now);
  for (const auto& [name, pod] : pods_) fleet->observe(pod, true, now);
  for (const auto& [key, known] : old->books()) {
    fleet->book(key).configure(known.state().settings);
    fleet->book(key).hear({.statistics = known.state().statistics}, now, now);
  }
}

void Scene::schedule(const std::string& name) {
  change(name, [&](model::Pod& pod) {
    if (pod.gated) return;
    if (pod.pinned_to.empty() || pod.purpose == model::Purpose::beacon) {
      pod.unschedulable = model::Refusal("0/1 nodes are available");
      return;
    }
    pod.node = pod.pinned_to;
    pod.phase = Phase::running;
    pod.started = now;
    pod.container_started = pod.role == Role::runner;
  });
}

void Scene::create(const plan::NewPod& fresh, const std::string& pool, Words& done) {
  done.push_back(
      formatted("create {}{}{}{}", fresh.gated ? "gated " : "",
                fresh.scout ? "scout" : (fresh.purpose == model::Purpose::claim ? "claim" : to_text(fresh.role)),
                fresh.node.empty() ? "" : " on ", fresh.node));
  made.push_back(fresh);
  book(pool).created(fresh, fresh.name, {}, now);
  model::Pod& pod = pods_[fresh.name] = book(pool).state().pods.at(fresh.name).pod;
  pod.lifetime = fresh.lifetime;
  pod.created = now;
  schedule(fresh.name);
}

void Scene::carry_out(const plan::Action& action, const std::string& pool, Words& done) {
  const auto finish = [&](const auto& it) { book(pool).finished(it, {}, now); };
  const auto swap = [&](const plan::Swap& it) {
    if (it.order != plan::Swap::Order::guarded) carry_out(it.predecessors, done);
    for (const plan::NewPod& fresh : it.successors) create(fresh, pool, done);
    if (it.order != plan::Swap::Order::direct) done.emplace_back("nominate");
    if (it.order == plan::Swap::Order::guarded) carry_out(it.predecessors, done);
    finish(it);
  };
  const auto reserve = [&](const plan::Reserve& it) {
    create(it.pod, pool, done);
    finish(it);
  };
  const auto retire = [&](const plan::Retire& it) {
    done.push_back(formatted("retire {} ({})", it.runner.key.name, to_text(it.fate.reason())));
    book(pool).finished(it, {runners_are_busy ? plan::Outcome::Kind::busy : plan::Outcome::Kind::done}, now);
    if (!runners_are_busy) remove(it.runner.key.name);
  };
  const auto steer = [&](const plan::Steer& it) {
    done.push_back(formatted("ungate {}{}{}", it.pod.key.name, it.node.empty() ? "" : " on ", it.node));
    finish(it);
  };
  const auto ungate = [&](const plan::Ungate& it) {
    done.emplace_back("ungate");
    finish(it);
    pods_.at(it.pod.key.name).gated = false;
    schedule(it.pod.key.name);
  };
  const auto acquire = [&](const plan::Acquire& it) {
    done.push_back(formatted("acquire {}", it.requests.size()));
    book(pool).acquired(it, static_cast<int>(it.requests.size()), now);
  };
  const auto make_way = [&](const plan::MakeWay& it) {
    if (it.nomination) pods_.at(it.pod.key.name).nominated_to = *it.nomination;
    if (it.nomination && pods_.at(it.pod.key.name).purpose != model::Purpose::beacon) done.emplace_back("nominate");
    carry_out(it.predecessors, done);
    if (it.tolerate_removal) done.push_back("let in " + it.pod.key.name);
    finish(it);
  };
  const auto mark = [&](const plan::Mark& it) {
    plan::show(it, pods_.at(it.pod.key.name));
    finish(it);
  };
  std::visit(
      Overloaded{swap, reserve, retire, steer, ungate, acquire, make_way, mark,
                 [&](const plan::Release& it) { carry_out(std::vector(1, it.removal), done); },
                 [&](const plan::Register& it) { book(pool).finished(it, std::exchange(next_registration, {}), now); }},
      action);
}

namespace {

/// The running total must be what a count from scratch gives, whatever a test has done.
void expect_true_quota_use(plan::Fleet& fleet) {
  plan::QuotaUse left = fleet.quota_use_in("ci");
  for (const auto& [pool, book] : fleet.books()) {
    const plan::QuotaUse use = plan::quota_use(book.state());
    left.charged -= use.charged;
    left.committed -= use.committed;
  }
  for (const model::Resources& difference : {left.charged, left.committed}) {
    for (const auto& [name, amount] : difference.entries()) EXPECT_EQ(amount, 0) << name;
  }
}

}  // namespace

Words Scene::settle(const std::string& pool) {
  Words done;
  for (int round = 0; round < 100; ++round) {
    expect_true_quota_use(*fleet);
    last = decide(pool);
    expect_true_quota_use(*fleet);
    if (last.actions.empty() && last.dropped_promises.empty()) return done;
    for (const plan::Action& action : last.actions) carry_out(action, pool, done);
  }
  ADD_FAILURE() << "the plans never end: " << join(done, ", ");
  return done;
}

Words Scene::after(Duration delay, const std::string& pool) {
  now += delay;
  return settle(pool);
}

}  // namespace berth::decisions
