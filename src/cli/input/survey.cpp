#include "cli/input/survey.hpp"

#include <algorithm>
#include <cstdio>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/input/object_check.hpp"
#include "cli/input/source_file.hpp"
#include "kube/client.hpp"
#include "kube/watch.hpp"
#include "manifest/architecture.hpp"
#include "manifest/defaults.hpp"

namespace berth::cli {
namespace {

using Errors = std::vector<model::FieldError>;

constexpr std::size_t max_mistakes_shown = 1000;

/// A node that somebody typed has no conditions, and is meant to work.
model::Node read_node(JsonView object) {
  model::Node node = model::decode_node(object);
  node.ready |= !object["status"]["conditions"];
  if (!object["status"]["allocatable"])
    node.allocatable = model::Resources::from_json(object["status"]["capacity"]).of_node();
  return node;
}

Json with_kind(std::string_view kind, JsonView object) {
  JsonObject copy = object.object();
  copy["kind"] = kind;
  return copy;
}

class Surveyor {
 public:
  /// Takes one object of a known kind, and returns what is wrong with it.
  Errors add(std::string_view kind, JsonView object) {
    Errors errors = check_object(kind, object);
    if (!errors.empty()) return errors;
    if (kind == "RunnerPool" || kind == "WorkerPool") return add_pool(kind, object);
    if (kind == "NodeGroup") return add_group(object);
    if (kind == "Budget") return add_budget(object);
    if (kind == "Namespace")
      survey_.namespace_labels[kube::key_of(object).name] = object["metadata"]["labels"].string_map();
    if (kind == "Node") add_node(object);
    if (kind == "Pod") add_pod(object);
    survey_.has_quotas |= kind == "ResourceQuota";
    return {};
  }

  [[nodiscard]] bool has_pools() const { return !survey_.pools.empty(); }
  [[nodiscard]] bool has_budgets() const { return !survey_.budgets.empty(); }
  [[nodiscard]] bool has_groups() const { return !survey_.groups.empty(); }

  Survey finish() {
    for (const auto& [key, use] : pods_) {
      survey_.others[use.node] += use.room;
      if (!use.is_arcs) survey_.others_than_arc[use.node] += use.room;
    }
    return std::move(survey_);
  }

 private:
  struct Use {
    std::string node;
    model::Resources room;
    bool is_arcs = false;
  };

  void add_pod(JsonView object) {
    const model::Pod pod = model::decode_pod(object);
    if (pod.role != model::Role::foreign || !pod.occupies_node()) return;
    const JsonView labels = object["metadata"]["labels"];
    // A pod that is in two files counts once.
    const std::string identity = pod.key.name.empty() ? std::to_string(pods_.size()) : pod.key.text();
    pods_[identity] = {pod.node, with_pod_slot(pod.requests),
                       labels["actions-ephemeral-runner"] || labels[model::label::runner_pod]};
  }

  Errors add_pool(std::string_view kind, JsonView object) {
    const model::Key key = kube::key_of(object);
    const auto is_namesake = [&](const SurveyedPool& other) { return other.key == key && other.kind() == kind; };
    if (std::ranges::any_of(survey_.pools, is_namesake))
      return {{"metadata.name", formatted("there is already a {} of this name", kind)}};
    auto pool = survey_pool(with_kind(kind, object));
    if (!pool) return {pool.error()};
    survey_.pools.push_back(std::move(*pool));
    return {};
  }

  Errors add_group(JsonView object) {
    const std::string name = object["metadata"]["name"].string();
    if (std::ranges::contains(survey_.groups, name, &SurveyedGroup::name))
      return {{"metadata.name", "there is already a NodeGroup of this name"}};
    survey_.groups.push_back({name, model::decode_node_group(object).spec, with_kind("NodeGroup", object)});
    return {};
  }

  Errors add_budget(JsonView object) {
    model::Budget budget = model::decode_budget(object).budget;
    if (std::ranges::contains(survey_.budgets, budget.name, &model::Budget::name))
      return {{"metadata.name", "there is already a Budget of this name"}};
    const auto place = std::ranges::lower_bound(survey_.budgets, budget.name, {}, &model::Budget::name);
    survey_.budgets.insert(place, std::move(budget));
    return {};
  }

  void add_node(JsonView object) {
    const std::string name = object["metadata"]["name"].string();
    survey_.nodes.insert_or_assign(name, read_node(object));
    StringMap& annotations = survey_.node_annotations[name] = {};
    for (const auto& [key, value] : object["metadata"]["annotations"].object())
      annotations.emplace(key, JsonView(value).scalar());
  }

  Survey survey_;
  std::map<std::string, Use> pods_;
};

/// Goes through a file's objects, in lists too.
class FileWalk {
 public:
  FileWalk(const SourceFile* file, Surveyor* surveyor) : file_(file), surveyor_(surveyor) {}

  /// "pools.yaml:12: spec.reserve.spare: …", in the order of the lines.
  std::vector<std::string> mistakes() {
    for (document_ = 0; document_ < file_->documents().size(); ++document_)
      visit(file_->documents()[document_], "", "");
    std::ranges::stable_sort(found_, {}, &std::pair<int, std::string>::first);
    std::vector<std::string> lines;
    lines.reserve(found_.size());
    for (const auto& [line, text] : found_) lines.push_back(formatted("{}:{}: {}", file_->name(), line, text));
    return lines;
  }

 private:
  /// The API server's own lists leave the kind out of their items.
  void visit(JsonView object, const std::string& prefix, std::string_view usual_kind) {
    const std::string kind = object["kind"].string(usual_kind);
    const bool is_list = kind.ends_with("List") && object["items"].json().is_array();
    if (is_list || object.json().is_array()) {
      const JsonArray& items = is_list ? object["items"].array() : object.array();
      for (std::size_t index = 0; index < items.size(); ++index)
        visit(items[index], formatted("{}{}[{}].", prefix, is_list ? "items" : "", index),
              is_list ? kind.substr(0, kind.size() - 4) : "");
      return;
    }
    for (const model::FieldError& error : surveyor_->add(kind, object)) {
      if (found_.size() >= max_mistakes_shown) return;
      found_.emplace_back(file_->line_of(document_, prefix + error.path), error.path + ": " + error.detail);
    }
  }

  const SourceFile* file_;
  Surveyor* surveyor_;
  std::size_t document_ = 0;
  std::vector<std::pair<int, std::string>> found_;
};

net::Task<Result<>> read_list(kube::Client* client, Surveyor* surveyor, std::string_view kind, std::string path) {
  const bool is_optional = kind == "Budget" || kind == "Namespace";
  for (std::string page;;) {
    const auto answer = co_await client->get(formatted("{}?limit=250&continue={}", path, percent_encode(page)));
    if (!answer && answer.error().not_found() && (is_optional || kind == "NodeGroup")) break;
    if (!answer && answer.error().status == 403 && is_optional) {
      complain(success, formatted("shares leave out {}s, which cannot be listed", kind));
      break;
    }
    if (!answer && answer.error().not_found())
      co_return fail(formatted("the cluster has no {}s; run `berth install`, or give pools with -f", kind));
    if (!answer) co_return fail(formatted("cannot list {}s at {}: {}", kind, client->server(), answer.error().message));
    for (const JsonView object : JsonView(*answer)["items"].array()) {
      for (const model::FieldError& error : surveyor->add(kind, object))
        complain(failure,
                 formatted("leaving out {} {}: {}: {}", kind, kube::key_of(object).text(), error.path, error.detail));
    }
    page = JsonView(*answer)["metadata"]["continue"].string();
    if (page.empty()) break;
  }
  co_return Result<>();
}

net::Task<Result<>> read_cluster(kube::Client* client, Surveyor* surveyor, std::string space, bool with_groups) {
  std::vector<std::pair<std::string_view, std::string>> lists{{"Node", kube::nodes.collection("")},
                                                              {"Pod", kube::pods.collection("")}};
  if (with_groups && !surveyor->has_groups())
    lists.emplace_back("NodeGroup", formatted("/apis/{}/nodegroups", model::api_version));
  if (!surveyor->has_budgets()) lists.emplace_back("Budget", kube::budgets.collection(""));
  lists.emplace_back("Namespace", kube::namespaces.collection(""));
  if (!surveyor->has_pools()) {
    lists.emplace_back("RunnerPool", kube::runner_pools.collection(space));
    lists.emplace_back("WorkerPool", kube::worker_pools.collection(space));
  }
  for (const auto& [kind, path] : lists) {
    if (auto read = co_await read_list(client, surveyor, kind, path); !read) co_return read;
  }
  co_return Result<>();
}

ExitCode choose_pools(Survey& survey, const SurveyChoice& choice) {
  std::vector<SurveyedPool>& pools = survey.pools;
  const auto leave_out = [&](const auto& is_unwanted) {
    std::ranges::copy_if(pools, std::back_inserter(survey.other_pools), is_unwanted);
    std::erase_if(pools, is_unwanted);
  };
  leave_out([&](const SurveyedPool& pool) {
    return !choice.space.empty() && !pool.key.space.empty() && pool.key.space != choice.space;
  });
  std::vector<std::string> names;
  names.reserve(pools.size());
  for (const SurveyedPool& pool : pools) names.insert(names.end(), {pool.key.name, pool.key.text()});
  for (const std::string& name : choice.pools) {
    if (!std::ranges::contains(names, name))
      return complain(
          bad_usage, formatted("there is no pool named \"{}\"{}", printable(name, 70), model::suggestion(name, names)));
  }
  leave_out([&](const SurveyedPool& pool) {
    return !choice.pools.empty() && !std::ranges::contains(choice.pools, pool.key.name.text()) &&
           !std::ranges::contains(choice.pools, pool.key.text());
  });
  return success;
}

}  // namespace

std::expected<SurveyedPool, model::FieldError> survey_pool(Json object) {
  const JsonView view(object);
  SurveyedPool pool{.key = kube::key_of(view), .labels = view["metadata"]["labels"].string_map()};
  const model::PoolSpec spec =
      (view["kind"].view() == "WorkerPool" ? model::decode_worker_spec : model::decode_pool_spec)(view).spec;
  const JsonView recorded = view["status"]["architectures"];
  pool.spec = manifest::with_architectures(
      spec, recorded ? manifest::read_rules(recorded) : manifest::rules_on_trust(spec, pool.key.name));
  if (const JsonView defaults = view["status"]["defaults"]) {
    manifest::settle_start(pool.spec, defaults);
    manifest::settle_requests(pool.spec, defaults);
  }
  const manifest::Owner owner{.key = pool.key, .labels = pool.labels, .has_workers = spec.workers.has_value()};
  pool.blueprint = manifest::draw_blueprint(pool.spec, owner, {});
  if (const auto field = plan::unsizable_template(pool.spec, pool.blueprint.shape))
    return std::unexpected(model::FieldError{*field, std::string(model::needs_requests)});
  pool.object = std::move(object);
  return pool;
}

model::Node completed(model::Node node) {
  node.labels.emplace(model::label::hostname, node.name);
  model::Node whole = model::new_node_of({.node = node});
  node.labels = std::move(whole.labels);
  node.allocatable = whole.allocatable.of_node();
  return node;
}

void add_survey_flags(Command& command, SurveyChoice* choice) {
  command.add(repeated_flag("POOL", "", "Only the pools of these names", &choice->pools));
  command.add(repeated_flag(
      "-f,--filename", "FILE",
      "Pools, nodes, pods, NodeGroups and Budgets, as YAML or JSON; - for standard input. Without it, the cluster's",
      &choice->files));
  command.add(toggle_flag("--live", "With -f, take nodes and pods from the cluster too", &choice->live));
  command.add(text_flag("-n,--namespace", "NAME", "Only the pools of this namespace", &choice->space));
  add_cluster_flags(command, &choice->cluster);
}

std::expected<Survey, ExitCode> take_survey(const SurveyChoice& choice) {
  Surveyor surveyor;
  std::vector<std::string> mistakes;
  for (const std::string& path : choice.files) {
    const auto file = SourceFile::read(path);
    mistakes.append_range(file ? FileWalk(&*file, &surveyor).mistakes() : std::vector{file.error()});
  }
  for (const std::string& mistake : mistakes) std::fprintf(stderr, "%s\n", mistake.c_str());
  if (!mistakes.empty())
    return std::unexpected(complain(bad_usage, counted(std::ssize(mistakes), "mistake") + " in the input"));

  if (choice.files.empty() || choice.live) {
    auto cluster = kube::load_config(choice.cluster);
    if (!cluster) return std::unexpected(complain(bad_usage, cluster.error()));
    kube::Client client(std::move(*cluster));
    const auto read = net::run_until_done(read_cluster(&client, &surveyor, choice.space, choice.with_groups));
    if (!read) return std::unexpected(complain(failure, read.error()));
  } else if (!surveyor.has_pools()) {
    return std::unexpected(complain(bad_usage, "there is no RunnerPool or WorkerPool in " + join(choice.files, ", ")));
  }
  Survey survey = surveyor.finish();
  if (const ExitCode code = choose_pools(survey, choice); code != success) return std::unexpected(code);
  return survey;
}

}  // namespace berth::cli
