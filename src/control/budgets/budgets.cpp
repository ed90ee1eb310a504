#include "control/budgets/budgets.hpp"

#include "control/budgets/status.hpp"

namespace berth::control {

Budgets::Budgets(Wiring wiring)
    : wiring_(std::move(wiring)),
      budget_watch_(wiring_.client, {.resource = kube::budgets,
                                     .stale_after = 3min,
                                     .may_be_forbidden = true,
                                     .on_object = [this](JsonView object, bool) { observe(object); },
                                     .on_removal =
                                         [this](const model::Key& key) {
                                           budgets_.erase(key.name);
                                           wiring_.fleet->allocator().forget_budget(key.name);
                                           wiring_.on_change();
                                         },
                                     .on_health = [this] { note_health(); }}),
      namespace_watch_(
          wiring_.client,
          {.resource = kube::namespaces,
           .stale_after = 15min,
           .may_be_forbidden = true,
           .on_object =
               [this](JsonView object, bool) {
                 wiring_.fleet->allocator().label_namespace(kube::key_of(object).name,
                                                            object["metadata"]["labels"].string_map());
                 wiring_.on_change();
               },
           .on_removal = [this](const model::Key& key) { wiring_.fleet->allocator().label_namespace(key.name, {}); },
           .on_health = [this] { note_health(); }}) {}

void Budgets::note_health() {
  const auto has_answer = [](const kube::Watch& watch) { return watch.consistent() || watch.is_withheld(); };
  if (are_known_ || !has_answer(budget_watch_) || !has_answer(namespace_watch_)) return;
  are_known_ = true;
  wiring_.on_known();
}

void Budgets::observe(JsonView object) {
  const model::Key key = kube::key_of(object);
  Entry* entry = &budgets_[key.name];
  entry->generation = object["metadata"]["generation"].integer();
  entry->decoded = model::decode_budget(object);
  const std::string uid = object["metadata"]["uid"].string();
  if (std::exchange(entry->uid, uid) != uid && wiring_.writes_status) {
    entry->status.emplace(
        wiring_.client, kube::budgets.object(key), uid, object["status"].json(), [this, entry](JsonView previous) {
          return make_budget_status(entry->decoded, entry->generation, *wiring_.fleet, previous, net::wall_time());
        });
  }
  wiring_.fleet->allocator().put_budget(entry->decoded.budget);
  wiring_.on_change();
}

void Budgets::touch() {
  if (budgets_.empty() || !wiring_.writes_status || soon_.due()) return;
  soon_.after(1s, [this] {
    for (auto& [name, entry] : budgets_) entry.status->touch();
  });
}

}  // namespace berth::control
