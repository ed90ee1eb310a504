#pragma once

#include <list>
#include <memory>
#include <optional>
#include <string>
#include <unordered_map>

#include "net/loop.hpp"

namespace berth::registry {

/// A map that forgets its least recently used key when it is full.
template <class T>
class Lru {
 public:
  explicit Lru(std::size_t capacity) : capacity_(capacity) {}
  Lru(const Lru&) = delete;
  Lru& operator=(const Lru&) = delete;

  T* find(std::string_view key) {
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    items_.splice(items_.begin(), items_, found->second);
    return &found->second->second;
  }

  T& operator[](std::string_view key) {
    if (T* value = find(key)) return *value;
    if (!items_.empty() && items_.size() >= capacity_) {
      index_.erase(items_.back().first);
      items_.pop_back();
    }
    items_.emplace_front(key, T{});
    index_.emplace(items_.front().first, items_.begin());
    return items_.front().second;
  }

 private:
  using Items = std::list<std::pair<const std::string, T>>;

  std::size_t capacity_;
  Items items_;
  std::unordered_map<std::string_view, typename Items::iterator> index_;
};

template <class T>
struct Loaded {
  T value;
  Duration lifetime{};
};

/// A bounded cache whose askers share one load. A load outlives an asker that gives up, so the next finds it done.
template <class T>
class Memo {
 public:
  static constexpr std::size_t max_loading = 1024;

  struct Slot {
    /// The latest, which is an old one while `loading`.
    std::optional<T> value;
    bool loading = false;
    Time started_at;
    Time loaded_at;
    Time expires_at;
    net::Signal loaded;
  };
  using Ticket = std::shared_ptr<Slot>;

  explicit Memo(std::size_t capacity) : slots_(capacity) {}

  /// Unless the key's value is current or on its way, starts `load(previous value)`, a Task<Loaded<T>>.
  /// With too many loads under way it starts none, and the slot stays as it is.
  template <class Load>
  Ticket ask(std::string_view key, const Load& load, Duration max_age = Duration::max()) {
    Ticket& kept = slots_[key];
    if (!kept) kept = std::make_shared<Slot>();
    Ticket slot = kept;
    const Time now = net::now();
    const bool current = slot->value && now < slot->expires_at && now - slot->loaded_at < max_age;
    if (current || slot->loading || loads_.size() >= max_loading) return slot;
    slot->loading = true;
    slot->started_at = now;
    loads_.spawn(fill(slot, load(slot->value)));
    return slot;
  }

  static net::Task<> settle(Ticket slot, Time deadline) {
    while (slot->loading && net::now() < deadline) co_await slot->loaded.wait(deadline - net::now());
  }

 private:
  static net::Task<> fill(Ticket slot, net::Task<Loaded<T>> load) {
    try {
      Loaded<T> loaded = co_await load;
      slot->value = std::move(loaded.value);
      slot->loaded_at = net::now();
      slot->expires_at = slot->loaded_at + loaded.lifetime;
    } catch (...) {
      net::report_exception();
    }
    slot->loading = false;
    slot->loaded.notify();
  }

  Lru<Ticket> slots_;
  net::Scope loads_;
};

}  // namespace berth::registry
