#include "bench/scaling/stage.hpp"

#include <algorithm>

#include <malloc.h>

#include "base/text.hpp"
#include "kube/watch.hpp"
#include "manifest/blueprint.hpp"

namespace berth::bench {
namespace {

using model::Phase;
using model::Role;

plan::Settings settings_of(const PoolOrder& order, const model::Key& key, int jobs) {
  // The ceiling leaves one slot to spare, as the nodes do.
  const JsonObject spec{{"github", JsonObject{{"url", "https://github.test/acme"}, {"secretName", "github"}}},
                        {"containerMode", "kubernetes-novolume"},
                        {"maxRunners", jobs + 1},
                        {"template", order.runner},
                        {"workflowTemplate", order.workflow}};
  const Json object{{"metadata", JsonObject{{"name", order.name}}}, {"spec", spec}};
  model::DecodedSpec decoded = model::decode_pool_spec(object);
  if (!decoded.errors.empty()) throw std::runtime_error(decoded.errors[0].path + ": " + decoded.errors[0].detail);
  const manifest::Blueprint blueprint = manifest::draw_blueprint(decoded.spec, {.key = key}, {});
  return {.spec = std::make_shared<const model::PoolSpec>(std::move(decoded.spec)),
          .shapes = {{blueprint.shape.id, blueprint.shape}},
          .shape = blueprint.shape.id,
          .revision = blueprint.revision};
}

model::Node node_of(JsonView body) {
  JsonObject amounts = body["resources"].object();
  for (const std::string_view name : {"cpu", "memory", "pods"}) amounts[name] = body[name].scalar();
  const Json allocatable = amounts;
  model::Node node{.name = body["name"].string(),
                   .labels = body["labels"].string_map(),
                   .allocatable = model::Resources::from_json(allocatable)};
  node.labels.emplace(model::label::os, "linux");
  return node;
}

double heap_mib() {
  const auto heap = ::mallinfo2();
  return static_cast<double>(heap.uordblks + heap.hblkhd) / (1024 * 1024);
}

void expect(bool condition, std::string_view what) {
  if (!condition) throw std::runtime_error(formatted("the decisions went another way than expected: {}", what));
}

}  // namespace

Stage::Stage(const FleetLayout& layout) {
  for (const Json& body : layout.nodes()) nodes_.push_back(node_of(body));
  std::ranges::sort(nodes_, {}, &model::Node::name);
  int runners = 0;
  for (const PoolLayout& laid : layout.pools) {
    const model::Key key{"ci", laid.order.name};
    const Pool& pool = pools_.emplace_back(key, settings_of(laid.order, key, laid.jobs), laid.jobs);
    for (int job = 0; job <= laid.jobs; ++job) {
      const bool spare = job == laid.jobs;
      const std::string name = formatted("{}-{}-{:05}", key.name, spare ? "slot" : "runner", job);
      model::Pod first = running_pod(pool, spare ? Role::runner_placeholder : Role::runner, name,
                                     layout.runner_nodes.node_name(runners++ / layout.runner_nodes.pods_per_node));
      model::Pod second = running_pod(pool, spare ? Role::workflow_placeholder : Role::workflow, name + "-workflow",
                                      laid.nodes.node_name(job / laid.nodes.pods_per_node));
      first.slot = second.slot = name;
      if (!spare) {
        first.rooms = {{second.node, second.requests}};
        first.job = formatted("\"build\" in pytorch/pytorch ({})", runners);
        first.container_started = first.has_finalizer = true;
        first.protection = second.protection = model::Protection::full;
        second.runner = name;
      }
      spare_nodes_[{key.name, true}] = first.node;
      spare_nodes_[{key.name, false}] = second.node;
      pods_[first.key] = first;
      pods_[second.key] = second;
    }
  }
}

model::Pod Stage::running_pod(const Pool& pool, Role role, const Name& name, const Name& node) const {
  const model::SlotShape& shape = pool.settings.shapes.at(pool.settings.shape);
  const model::PodShape& side = is_runner_side(role) ? shape.runner : shape.workflow;
  return {.key = {pool.key.space, name},
          .uid = name,
          .role = role,
          .pool = pool.key.name,
          .shape = shape.id,
          .revision = pool.settings.revision,
          .requests = side.requests,
          .limits = side.limits,
          .node = node,
          .phase = Phase::running,
          .created = now_,
          .started = now_};
}

void Stage::observe(const model::Pod& pod, bool adopted) {
  fleet_->observe(pod, adopted, now_);
  census_->observe({.key = pod.key, .node = pod.finished() ? Name() : pod.node, .requests = pod.requests}, now_);
}

void Stage::observe(const model::Node& node) {
  fleet_->observe(node, now_);
  census_->observe(model::Host{.node = node, .uid = node.name}, now_);
}

Cost Stage::restart() {
  const int page = kube::WatchOptions().page_size;
  fleet_.emplace(1);
  census_.emplace();
  const double heap_before = heap_mib();
  const double start = seconds();
  // The two lists come in side by side, a page at a time.
  auto node = nodes_.begin();
  auto pod = pods_.begin();
  while (node != nodes_.end() || pod != pods_.end()) {
    for (int item = 0; item < page && pod != pods_.end(); ++item) observe(pod++->second, true);
    for (int item = 0; item < page && node != nodes_.end(); ++item) observe(*node++);
    fleet_->take_changed();
  }
  for (const Pool& pool : pools_) {
    plan::Book& book = fleet_->book(pool.key);
    book.configure(pool.settings);
    book.hear({.statistics = model::Statistics{.assigned_jobs = pool.jobs, .running_jobs = pool.jobs}}, now_, now_);
    const plan::Plan plan = fleet_->plan(pool.key, false, now_, now_);
    expect(plan.actions.empty() && plan.offer.total == pool.jobs + 1, "a restart is to adopt all and write nothing");
  }
  return {.seconds = seconds() - start,
          .events = static_cast<int>(nodes_.size() + pods_.size()),
          .heap_mib = heap_mib() - heap_before};
}

void Stage::feed(const std::function<void()>& input, const std::optional<model::Key>& woken) {
  now_ += 1ms;
  const double start = seconds();
  input();
  std::set<model::Key> changed;
  for (const plan::Book* book : fleet_->take_changed()) changed.insert(book->state().key);
  if (woken) changed.insert(*woken);
  for (const model::Key& pool : changed) {
    for (plan::Action& action : fleet_->plan(pool, false, now_, now_).actions)
      actions_.emplace_back(pool, std::move(action));
  }
  cost_.seconds += seconds() - start;
  ++cost_.events;
}

void Stage::show(const model::Pod& pod) {
  pods_[pod.key] = pod;
  feed([&] { observe(pod, false); });
}

void Stage::remove(const model::Key& key) {
  feed([&] {
    fleet_->forget_pod(key, now_);
    census_->forget_pod(key, now_);
  });
  pods_.erase(key);
}

void Stage::tell(const Pool& pool, int running, std::optional<model::JobEvent> event) {
  const bool ended = event && event->kind == model::JobEvent::Kind::completed;
  model::JobNews news{.statistics =
                          model::Statistics{.assigned_jobs = pool.jobs + (ended ? 0 : 1), .running_jobs = running}};
  if (event) news.events.push_back(std::move(*event));
  feed([&] { fleet_->book(pool.key).hear(news, now_, now_); }, pool.key);
  settle();
}

void Stage::settle() {
  for (int steps = 0; !actions_.empty(); ++steps) {
    expect(steps < 1000, "the actions do not end");
    const auto [pool, action] = std::move(actions_.front());
    actions_.pop_front();
    carry_out(pool, action);
  }
}

void Stage::start(model::Pod pod, const std::string& node) {
  // An unpinned pod goes to the only room that is free, where the spare slot began.
  pod.node = node.empty() ? spare_nodes_.at({pod.pool, is_runner_side(pod.role)}) : node;
  show(pod);
  pod.phase = Phase::running;
  pod.started = now_;
  pod.container_started = pod.role == Role::runner;
  show(pod);
}

void Stage::create(const model::Key& pool, const plan::NewPod& fresh) {
  plan::Book& book = fleet_->book(pool);
  feed([&] { book.created(fresh, fresh.name, {}, now_); }, pool);
  model::Pod pod = book.state().pods.at(fresh.name).pod;
  pod.has_finalizer = fresh.role == Role::runner;
  if (fresh.role == Role::runner) newest_runner_ = pod.key;
  show(pod);
  start(pod, fresh.node);
}

void Stage::carry_out(const model::Key& pool, const plan::Action& action) {
  plan::Book& book = fleet_->book(pool);
  const auto finish = [&](const auto& done) { feed([&] { book.finished(done, {}, now_); }, pool); };
  const auto remove_all = [&](const std::vector<plan::Removal>& removals) {
    for (const plan::Removal& removal : removals) remove(removal.pod.key);
  };
  const auto swap = [&](const plan::Swap& it) {
    remove_all(it.predecessors);
    for (const plan::NewPod& fresh : it.successors) create(pool, fresh);
    finish(it);
  };
  const auto reserve = [&](const plan::Reserve& it) {
    create(pool, it.pod);
    finish(it);
  };
  const auto make_way = [&](const plan::MakeWay& it) {
    remove_all(it.predecessors);
    finish(it);
  };
  const auto mark = [&](const plan::Mark& it) {
    finish(it);
    if (pods_.contains(it.pod.key)) show(book.state().pods.at(it.pod.key.name).pod);
  };
  const auto steer = [&](const plan::Steer& it) {
    finish(it);
    model::Pod pod = pods_.at(it.pod.key);
    pod.gated = false;
    pod.pinned_to = it.node;
    show(pod);
    start(pod, it.node);
  };
  const auto retire = [&](const plan::Retire& it) {
    feed([&] { book.finished(it, {plan::Outcome::Kind::absent}, now_); }, pool);
    remove(it.runner.key);
  };
  std::visit(Overloaded{swap, reserve, make_way, mark, steer, retire, [&](const plan::Register& it) { finish(it); },
                        [&](const plan::Release& it) { remove(it.removal.pod.key); },
                        [](const auto&) { expect(false, "nothing is to stand in a pod's way"); }},
             action);
}

Cost Stage::run_job(std::size_t index) {
  using Kind = model::JobEvent::Kind;
  const Pool& pool = pools_.at(index);
  cost_ = {};
  newest_runner_ = {};
  tell(pool, pool.jobs, std::nullopt);
  expect(pods_.contains(newest_runner_), "an assigned job is to get a runner");
  const model::Key runner = newest_runner_;
  tell(pool, pool.jobs + 1, model::JobEvent{.kind = Kind::started, .runner_name = runner.name});

  model::Pod workflow = running_pod(pool, Role::workflow, runner.name + "-workflow", "");
  workflow.runner = runner.name;
  workflow.gated = true;
  workflow.phase = Phase::pending;
  workflow.started.reset();
  show(workflow);
  settle();
  expect(pods_.at(workflow.key).phase == Phase::running, "the workflow pod is to be steered");

  remove(workflow.key);
  tell(pool, pool.jobs, model::JobEvent{.kind = Kind::completed, .runner_name = runner.name});
  model::Pod ended = pods_.at(runner);
  ended.phase = Phase::succeeded;
  ended.exit_code = 0;
  show(ended);
  // The runner is retired by the decision after the one that gives up its room.
  feed([] {}, pool.key);
  settle();
  expect(std::ssize(fleet_->book(pool.key).state().pods) == 2L * (pool.jobs + 1) && !pods_.contains(runner),
         "the job's room is to be a slot again");
  return cost_;
}

void Stage::add_quota() {
  fleet_->observe(model::Quota{.key = {"ci", "all"}, .hard = {{"pods", 1'000'000 * model::one_unit}}});
  fleet_->take_changed();
}

Cost Stage::relabel(std::size_t index) {
  cost_ = {};
  const model::Node plain = fleet_->nodes().at(spare_nodes_.at({pools_.at(index).key.name, false}));
  model::Node labelled = plain;
  labelled.labels["example.com/changed"] = "true";
  for (const model::Node& node : {labelled, plain}) {
    feed([&] { observe(node); });
    settle();
  }
  return cost_;
}

}  // namespace berth::bench
