#pragma once

#include <list>
#include <unordered_map>

#include "history/query.hpp"

namespace berth::control {

/// What waits for the store, in bounded space. News of one job is merged while it waits.
class Outbox {
 public:
  static constexpr std::size_t capacity = 8000;
  static constexpr std::size_t batch_size = 200;

  /// False if it was dropped.
  bool add(history::Record record) {
    std::string key = key_of(record);
    if (const auto known = places_.find(key); known != places_.end()) {
      *known->second = merge(std::move(*known->second), record);
    } else if (records_.size() < capacity) {
      places_.emplace(std::move(key), records_.insert(records_.end(), std::move(record)));
    } else {
      return false;
    }
    return true;
  }

  /// When there is no more room, it is added to the account's latest hour.
  void add(const history::Charge& charge) {
    auto& hours = idle_[charge.account];
    const bool is_full = hours.size() * idle_.size() >= capacity && !hours.empty();
    history::add(is_full ? hours.rbegin()->second : hours[std::chrono::floor<std::chrono::hours>(charge.at)],
                 charge.amounts);
  }

  /// The oldest records, and some of the idle room.
  history::Batch take() {
    history::Batch batch;
    for (; !records_.empty() && batch.records.size() < batch_size; records_.pop_front()) {
      places_.erase(key_of(records_.front()));
      batch.records.push_back(std::move(records_.front()));
    }
    for (; !idle_.empty() && batch.idle.size() < batch_size; idle_.erase(idle_.begin())) {
      for (auto& [hour, amounts] : idle_.begin()->second)
        batch.idle.push_back({idle_.begin()->first, hour, std::move(amounts)});
    }
    return batch;
  }

  [[nodiscard]] bool empty() const { return records_.empty() && idle_.empty(); }
  [[nodiscard]] std::size_t records() const { return records_.size(); }

 private:
  static std::string key_of(const history::Record& record) {
    return record.pool + " " + (record.job.empty() ? record.runner : record.job);
  }

  std::list<history::Record> records_;
  std::unordered_map<std::string, std::list<history::Record>::iterator> places_;
  std::map<history::Account, std::map<Time, history::Amounts>> idle_;
};

}  // namespace berth::control
