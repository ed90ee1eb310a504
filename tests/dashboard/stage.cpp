#include "tests/dashboard/stage.hpp"

#include "base/text.hpp"
#include "base/yaml.hpp"
#include "manifest/blueprint.hpp"

namespace berth::dashboard {
namespace {

model::Resources resources(std::string_view text) {
  const Json list = yaml(text);
  return model::Resources::from_json(list);
}

}  // namespace

Json yaml(std::string_view text) {
  return parse_yaml(text).value();
}

Json status_of(std::string_view fields, const std::vector<std::string>& conditions) {
  Json status = yaml(fields);
  JsonArray& list = array_at(status.as_object(), "conditions");
  for (const std::string& condition : conditions) {
    const std::vector<std::string> words = split(condition, ' ');
    list.push_back({{"type", words.at(0)},
                    {"status", words.at(1)},
                    {"reason", words.at(2)},
                    {"message", join({words.begin() + 3, words.end()}, " ")}});
  }
  if (!JsonView(status)["conditions"].find("type", "Ready"))
    list.push_back({{"type", "Ready"}, {"status", "True"}, {"reason", "Ready"}, {"message", "taking jobs"}});
  return status;
}

void Stage::add_pool(const std::string& name, std::string_view spec) {
  const bool has_workers = name.ends_with("/workers");
  const model::Key key{"ci", name.substr(0, name.find('/'))};
  Json pool{{"metadata", JsonObject{{"name", key.name}}}, {"spec", yaml(spec)}};
  if (has_workers) {
    pool.at("spec").as_object()["image"] = "localhost/worker:1";
  } else {
    pool.at("spec").as_object()["github"] = yaml("{url: 'https://github.test/acme', secretName: github}");
  }
  const model::DecodedSpec decoded = (has_workers ? model::decode_worker_spec : model::decode_pool_spec)(pool);
  for (const model::FieldError& error : decoded.errors) ADD_FAILURE() << error.path << ": " << error.detail;
  const model::SlotShape shape =
      manifest::draw_blueprint(decoded.spec, {.key = key, .has_workers = has_workers}, {}).shape;
  fleet.book({"ci", name})
      .configure({.spec = std::make_shared<const model::PoolSpec>(decoded.spec),
                  .shapes = {{shape.id, shape}},
                  .shape = shape.id});
}

void Stage::add_node(model::Node node) {
  static const model::Resources usual = resources("{cpu: 16, memory: 64Gi, pods: 110}");
  for (const auto& [name, amount] : usual.entries()) {
    if (!node.allocatable.has(name)) node.allocatable.set(name, amount);
  }
  node.labels.emplace("kubernetes.io/os", "linux");
  fleet.observe(std::move(node), now);
}

model::Pod Stage::add_pod(const std::string& pool, model::Role role, const std::string& node, const std::string& job) {
  const plan::Settings& settings = fleet.book({"ci", pool}).state().settings;
  const model::SlotShape& shape = settings.shapes.at(settings.shape);
  const std::string name = formatted("{}-{}", pool.substr(0, pool.find('/')), ++pods_);
  model::Pod pod{
      .key = {"ci", name},
      .uid = name,
      .role = role,
      .pool = pool,
      .shape = shape.id,
      .job = job,
      .requests = (is_runner_side(role) ? shape.runner : shape.workflow).requests,
      .node = node,
      .unschedulable = model::Refusal(node.empty() ? formatted("0/{} nodes are available.", fleet.nodes().size()) : ""),
      .phase = node.empty() ? model::Phase::pending : model::Phase::running,
      .created = now};
  fleet.observe(pod, true, now);
  return pod;
}

void Stage::add_foreign_pod(const std::string& node, std::string_view requests) {
  fleet.observe({.key = {"other", std::to_string(++pods_)}, .requests = resources(requests), .node = node}, true, now);
}

void Stage::report(const std::string& pool, std::string_view fields, const std::vector<std::string>& conditions) {
  const Json status = status_of(fields, conditions);
  board.reported({"ci", pool}, status);
}

void Stage::decide(const std::string& pool, const plan::Action& action, const plan::Outcome& outcome) {
  board.performed({"ci", pool}, action, outcome);
}

Json Stage::state(StringMap query) const {
  const net::Response response = board.answer(
      {.method = "GET", .path = "/api/state", .query = std::move(query), .headers = {{"host", "localhost"}}});
  return parse_json(response.body).value();
}

}  // namespace berth::dashboard
