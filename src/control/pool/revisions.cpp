#include "control/pool/revisions.hpp"

#include <algorithm>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "manifest/revision.hpp"
#include "net/loop.hpp"
#include "net/retry.hpp"

namespace berth::control {

net::Task<std::expected<std::vector<std::shared_ptr<const manifest::Blueprint>>, kube::Error>> Revisions::recover() {
  std::vector<std::shared_ptr<const manifest::Blueprint>> blueprints;
  if (stored_) co_return blueprints;
  const std::string path = kube::controller_revisions.collection(pool_.space) +
                           "?labelSelector=" + percent_encode(formatted("{}={}", model::label::pool, pool_.name));
  const kube::Answer list = co_await client_->get(path);
  if (!list) co_return std::unexpected(list.error());
  JsonArray objects = JsonView(*list)["items"].array();
  std::ranges::sort(objects, {}, [](JsonView object) {
    return std::pair(object["revision"].integer(), object["metadata"]["creationTimestamp"].view());
  });
  stored_.emplace();
  for (const JsonView object : objects) {
    auto blueprint = manifest::read_revision(object);
    if (!blueprint) continue;
    stored_->insert(object["metadata"]["name"].string());
    blueprints.push_back(std::make_shared<const manifest::Blueprint>(std::move(*blueprint)));
  }
  co_return blueprints;
}

net::Task<kube::Answer> Revisions::store(std::shared_ptr<const manifest::Blueprint> blueprint, manifest::Owner owner,
                                         std::int64_t generation) {
  if (stored_ && stored_->contains(manifest::revision_name(*blueprint, pool_.name))) co_return Json();
  const kube::Answer answer =
      co_await client_->create(kube::controller_revisions.collection(pool_.space),
                               manifest::stored_revision(*blueprint, owner, generation), kube::Client::Echo::metadata);
  if (!answer && answer.error().reason != "AlreadyExists") co_return answer;
  if (stored_) stored_->insert(manifest::revision_name(*blueprint, pool_.name));
  co_return Json();
}

void Revisions::keep_only(const Blueprints& blueprints) {
  if (!stored_ || stored_->size() <= blueprints.size()) return;
  std::set<std::string> unused = *stored_;
  for (const auto& [shape, blueprint] : blueprints) unused.erase(manifest::revision_name(*blueprint, pool_.name));
  for (const std::string& name : unused) {
    stored_->erase(name);
    pruning_.spawn(remove(name));
  }
}

/// An edit that is undone meanwhile stores the same one again.
net::Task<> Revisions::remove(std::string name) {
  for (net::Backoff backoff(1s, 1min); !stored_->contains(name); co_await net::sleep(backoff.next())) {
    const kube::Answer answer = co_await client_->remove(kube::controller_revisions.object({pool_.space, name}), {});
    if (answer || answer.error().refusal()) co_return;
  }
}

}  // namespace berth::control
