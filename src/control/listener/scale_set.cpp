#include "control/listener/scale_set.hpp"

#include <algorithm>

#include "base/text.hpp"

namespace berth::control {
namespace {

using github::Answer;
using github::ScaleSet;
using Service = std::shared_ptr<github::Api>;

bool same_labels(const std::vector<std::string>& left, const std::vector<std::string>& right) {
  return std::ranges::is_permutation(left, right, {}, lowercase, lowercase);
}

net::Task<Answer<std::optional<ScaleSet>>> find(Service service, ScaleSet wanted, std::int64_t known_id) {
  if (known_id != 0) {
    auto known = co_await service->get_scale_set(known_id);
    if (!known || *known) co_return known;
  }
  co_return co_await service->find_scale_set(wanted.group, wanted.name);
}

net::Task<Answer<ScaleSet>> create(Service service, ScaleSet wanted, ScaleSetKeeping keeping) {
  if (keeping.record->id != 0) {
    keeping.events->warning("ScaleSetVanished",
                            formatted("Scale set {} is gone from GitHub; creating it again", keeping.record->id));
  }
  *keeping.record = {.name = wanted.name, .created = true};
  co_await keeping.save();
  auto created = co_await service->save_scale_set(wanted);
  if (created)
    keeping.events->normal("ScaleSetCreated", formatted("Created scale set {} ({})", wanted.name, created->id));
  if (!created && created.error().kind == github::Error::Kind::unauthorized) keeping.record->created = false;
  co_return created;
}

net::Task<Answer<ScaleSet>> update(Service service, ScaleSet wanted, ScaleSet found) {
  const bool same_place = found.name == wanted.name && found.group == wanted.group;
  if (same_place && same_labels(found.labels, wanted.labels)) co_return found;
  wanted.id = found.id;
  auto updated = co_await service->save_scale_set(wanted);
  // Labels that a server will not change are reported, and are no reason to take no jobs.
  if (!updated && same_place && updated.error().kind == github::Error::Kind::other) co_return found;
  co_return updated;
}

}  // namespace

net::Task<Answer<>> ensure_scale_set(Service service, ScaleSetWish wish, ScaleSetKeeping keeping) {
  ScaleSetRecord& record = *keeping.record;
  ScaleSet wanted{.name = wish.name, .labels = wish.labels};
  if (!wish.group.empty()) {
    const auto group = co_await service->find_group(wish.group);
    if (!group) co_return std::unexpected(group.error());
    wanted.group = *group;
  }
  const auto found = co_await find(service, wanted, record.id);
  if (!found) co_return std::unexpected(found.error());

  if (*found && (*found)->id != record.id) {
    record = {.id = (*found)->id, .created = record.created && record.id == 0};
    if (!record.created)
      keeping.events->normal("ScaleSetAdopted", formatted("Adopted scale set {} ({})", wish.name, record.id));
  }
  // Workflows may rely on an adopted set's labels, so they stay unless the pool lists its own.
  if (*found && !record.created && wish.labels.size() == 1 && (*found)->name == wish.name)
    wanted.labels = (*found)->labels;
  auto change = *found ? update(service, wanted, **found) : create(service, wanted, keeping);
  const auto set = co_await change;
  if (!set) co_return std::unexpected(set.error());

  if (!same_labels(set->labels, wanted.labels)) {
    keeping.events->warning(
        "LabelsIgnored",
        formatted("GitHub kept the labels [{}] instead of [{}]; Enterprise Server has extra labels from 3.18 on",
                  join(set->labels, ", "), join(wanted.labels, ", ")));
  }
  record.id = set->id;
  record.name = wish.name;
  record.group = wish.group;
  co_return Answer<>();
}

bool is_deleted_with_pool(const ScaleSetRecord& record, model::DeletionPolicy policy) {
  return record.id != 0 &&
         (policy == model::DeletionPolicy::remove || (policy == model::DeletionPolicy::by_origin && record.created));
}

}  // namespace berth::control
