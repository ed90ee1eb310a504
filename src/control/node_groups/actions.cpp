#include "control/node_groups/actions.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::control {
namespace {

using kube::Answer;

Answer overtaken(std::string message) {
  return std::unexpected(kube::Error{.status = 409, .message = std::move(message)});
}

/// An empty `group` lifts the cordon.
net::Task<Answer> set_cordon(kube::Client* client, const plan::ObjectRef& node, const std::string& group) {
  JsonObject annotations;
  annotations[model::group_annotation::removing] = group.empty() ? Json() : Json(group);
  return client->merge_patch(kube::nodes.object({"", node.name}),
                             JsonObject{{"metadata", JsonObject{{"uid", node.uid}, {"annotations", annotations}}},
                                        {"spec", JsonObject{{"unschedulable", !group.empty()}}}});
}

/// Asks the API server, since the watches may be behind.
net::Task<Answer> confirm_empty(kube::Client* client, plan::ObjectRef node) {
  const Answer object = co_await client->get(kube::nodes.object({"", node.name}));
  if (!object) co_return object;
  const model::Host host = model::decode_host(*object, model::decode_node(*object));
  if (host.uid != node.uid || !host.node.cordoned || host.removing_for.empty() || host.kept)
    co_return overtaken(formatted("node {} is no longer to be removed", node.name));

  const Answer pods = co_await client->get(kube::pods.collection("") +
                                           "?fieldSelector=" + percent_encode("spec.nodeName=" + node.name));
  if (!pods) co_return pods;
  for (const JsonView pod : JsonView(*pods)["items"].array()) {
    const model::Tenant tenant = model::decode_tenant(pod, model::decode_pod(pod));
    if (!tenant.node.empty() && tenant.stay == model::Tenant::Stay::holds_node)
      co_return overtaken(formatted("pod {} has come to node {}", tenant.key.text(), node.name));
  }
  co_return Json();
}

/// Whatever a failure leaves behind, the next plan finds and finishes or undoes.
net::Task<Answer> shrink(kube::Client* client, ScaleTarget* target, plan::ShrinkGroup step) {
  for (const plan::ObjectRef& node : step.nodes) {
    if (Answer empty = co_await confirm_empty(client, node); !empty) co_return empty;
  }
  for (const plan::ObjectRef& machine : step.machines) {
    if (Answer named = co_await target->name_machine(machine, true); !named) co_return named;
  }
  if (target->ref().has_machines()) {
    const auto machines = co_await target->list_machines();
    if (!machines) co_return std::unexpected(machines.error());
    if (const auto hazard = hazard_of(step, *machines)) co_return overtaken(explain::in_words(*hazard).message);
  }
  co_return co_await target->resize(step.from, step.to);
}

}  // namespace

net::Task<Answer> carry_out(kube::Client* client, std::shared_ptr<ScaleTarget> target, plan::GroupAction action) {
  auto writes =
      std::visit(Overloaded{[&](const plan::GrowGroup& step) { return target->resize(step.from, step.to); },
                            [&](const plan::CordonNode& step) { return set_cordon(client, step.node, action.group); },
                            [&](const plan::ReleaseNode& step) { return set_cordon(client, step.node, ""); },
                            [&](const plan::SpareMachine& step) { return target->name_machine(step.machine, false); },
                            [&](const plan::ShrinkGroup& step) { return shrink(client, target.get(), step); }},
                 action.step);
  co_return co_await writes;
}

void GroupEvents::about_group(const plan::ObjectRef& group, bool warning, const explain::Statement& words) {
  (warning ? log::warning : log::info)(words.message, {{"nodeGroup", group.name}, {"reason", words.reason}});
  if (group.uid.empty()) return;
  writer_.record({{"apiVersion", model::api_version}, {"kind", "NodeGroup"}, {"name", group.name}, {"uid", group.uid}},
                 warning, words.reason, words.message);
}

bool GroupEvents::about_pod(const plan::PodNotice& notice) {
  const bool unmodelled = std::holds_alternative<plan::PodNotice::NotModelled>(notice.finding);
  return writer_.record({{"apiVersion", "v1"},
                         {"kind", "Pod"},
                         {"namespace", notice.pod.space},
                         {"name", notice.pod.name},
                         {"uid", notice.uid}},
                        unmodelled, unmodelled ? "ConstraintNotModelled" : "NoNodeGroupFits", explain::in_words(notice),
                        EventWriter::burst / 2);
}

}  // namespace berth::control
