#include "admission/evictor.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "net/log.hpp"

namespace berth::admission {
namespace {

constexpr Duration patience = 30s;
constexpr Duration node_lifetime = 5min;
/// After this long without an eviction, a controller's pods are evicted promptly again.
constexpr Duration pace_memory = 30min;

constexpr registry::Metric evictions{"noe_pods_deletion_total", "Evictions of pods that cannot run on their node."};

}  // namespace

std::optional<Suspect> suspect_of(JsonView pod, const Reach& reach, const arch::ArchPolicy& policy) {
  const JsonView metadata = pod["metadata"];
  const JsonView controller = controller_of(pod);
  const std::string_view node = pod["spec"]["nodeName"].view();
  const std::string_view phase = pod["status"]["phase"].view();
  if (node.empty() || metadata["deletionTimestamp"] || phase == "Succeeded" || phase == "Failed") return std::nullopt;
  if (!reach.covers(metadata["namespace"].view()) || is_exempt(metadata["labels"])) return std::nullopt;
  // A Node "controls" its static pods. A Ready pod runs, whatever the registry says: by emulation, or an older pull.
  if (!controller || controller["kind"].view() == "Node") return std::nullopt;
  if (pod["status"]["conditions"].find("type", "Ready")["status"].view() == "True") return std::nullopt;

  Json authored = pod.json();
  arch::undo_recorded(authored.as_object());
  arch::ArchSubject subject = arch::read_pod(authored, policy);
  if (subject.has_chosen || subject.kind == arch::ArchSubject::Kind::tied) return std::nullopt;
  return Suspect{.key = kube::key_of(pod),
                 .uid = metadata["uid"].string(),
                 .node = std::string(node),
                 .controller = controller.json(),
                 .subject = std::move(subject)};
}

Evictor::Evictor(Reach reach, kube::Client* client, Resolver* resolver, Notices* notices, registry::Metrics* metrics)
    : reach_(std::move(reach)), client_(client), resolver_(resolver), notices_(notices), metrics_(metrics) {
  for (const std::string& space : reach_.namespaces.empty() ? std::vector<std::string>(1) : reach_.namespaces) {
    watches_.push_back(std::make_unique<kube::Watch>(
        client, kube::WatchOptions{.resource = kube::pods,
                                   .space = space,
                                   .label_selector = formatted("!{}", model::label::pool),
                                   .field_selector = "spec.nodeName!=",
                                   .stale_after = 5min,
                                   .on_object = [this](JsonView pod, bool) { observe(pod); },
                                   .on_removal = [this](const model::Key& key) { cases_.erase(key); },
                                   .on_health = [] {}}));
  }
}

void Evictor::observe(JsonView pod) {
  auto suspect = suspect_of(pod, reach_, resolver_->policy());
  if (!suspect) {
    cases_.erase(kube::key_of(pod));
    return;
  }
  Case& known = cases_[suspect->key];
  if (known.uid == suspect->uid && known.images == suspect->subject.images) return;
  known.uid = suspect->uid;
  known.images = suspect->subject.images;
  known.checking.cancel();
  known.checking.spawn(check(std::move(*suspect)));
}

net::Task<> Evictor::check(Suspect suspect) {
  const std::string controller = JsonView(suspect.controller)["uid"].string();
  for (net::Backoff backoff(2s, 5min);; co_await net::sleep(backoff.next())) {
    Finding finding = co_await examine(suspect, Duration::max());
    if (finding.verdict == Verdict::misfit) {
      while (net::now() < paces_[controller].next) co_await net::sleep(paces_[controller].next - net::now());
      finding = co_await examine(suspect, Resolver::recent);
    }
    if (finding.verdict == Verdict::fits) co_return;
    if (finding.verdict == Verdict::unsure || net::now() < paces_[controller].next) continue;
    Pace& pace = paces_[controller];
    if (net::now() - pace.next > pace_memory) pace.backoff.reset();
    pace.next = net::now() + pace.backoff.next();
    const auto eviction = evictions_.ask(suspect.uid, [&](const auto&) { return evict(suspect, finding.misfit); });
    co_await registry::Memo<bool>::settle(eviction, net::now() + patience);
    if (eviction->value.value_or(false)) co_return;
  }
}

net::Task<Evictor::Finding> Evictor::examine(Suspect suspect, Duration max_age) {
  const Time deadline = net::now() + patience;
  const auto images = co_await resolver_->look_up(suspect.key.space, suspect.subject, deadline, max_age);
  const auto node = nodes_.ask(suspect.node, [&](const auto&) { return read_node(suspect.node); }, max_age);
  co_await registry::Memo<model::Platform>::settle(node, deadline);
  if (node->loading || !node->value || node->value->architecture.empty()) co_return Finding();
  if (const auto misfit = arch::find_misfit(images, *node->value))
    co_return Finding{Verdict::misfit, formatted("{} is {}, and {}", suspect.node, node->value->text(), *misfit)};
  const bool sure = std::ranges::all_of(images, [](const auto& image) { return image.platforms && !image.stale; });
  co_return Finding{sure ? Verdict::fits : Verdict::unsure};
}

net::Task<registry::Loaded<model::Platform>> Evictor::read_node(std::string name) {
  const kube::Answer node = co_await client_->get(kube::nodes.object({"", name}));
  if (!node) {
    log::warning("cannot read a node", {{"node", name}, {"error", node.error().message}});
    co_return registry::Loaded<model::Platform>{.lifetime = 5s};
  }
  const JsonView labels = JsonView(*node)["metadata"]["labels"];
  co_return registry::Loaded<model::Platform>{
      {.os = labels[model::label::os].string(), .architecture = labels[model::label::arch].string()}, node_lifetime};
}

net::Task<registry::Loaded<bool>> Evictor::evict(Suspect suspect, std::string why) {
  const model::Key& key = suspect.key;
  const JsonObject options{{"preconditions", JsonObject{{"uid", suspect.uid}}}};
  const Json eviction{{"apiVersion", "policy/v1"},
                      {"kind", "Eviction"},
                      {"metadata", JsonObject{{"name", key.name}}},
                      {"deleteOptions", options}};
  const kube::Answer evicted = co_await client_->create(kube::pods.object(key) + "/eviction", eviction);
  if (!evicted && (evicted.error().not_found() || evicted.error().conflict())) co_return registry::Loaded{true};
  metrics_->count(evictions, {{"namespace", key.space}, {"status", evicted ? "success" : "failed"}});
  if (!evicted) {
    log::warning("cannot evict", {{"pod", key.text()}, {"reason", why}, {"error", evicted.error().message}});
    co_return registry::Loaded{false};
  }
  log::info("evicted", {{"pod", key.text()}, {"reason", why}});
  notices_->warn(key.space, suspect.controller, "EvictedForArchitecture", formatted("evicted {}: {}", key.name, why));
  co_return registry::Loaded{true};
}

}  // namespace berth::admission
