#pragma once

#include <functional>
#include <memory>

#include "control/report/journal.hpp"
#include "github/api.hpp"
#include "model/pool_spec.hpp"

namespace berth::control {

/// What a pool's status keeps about GitHub, for the next process.
struct ScaleSetRecord {
  std::int64_t id = 0;
  std::string name;
  std::string group;
  /// Berth created it. Recorded before it does, so that a crash in between does not turn the set into an adopted one.
  bool created = false;
  std::string session;
};

struct ScaleSetWish {
  std::string name;
  std::string group;
  /// The name first.
  std::vector<std::string> labels;

  bool operator==(const ScaleSetWish&) const = default;
};

struct ScaleSetKeeping {
  ScaleSetRecord* record = nullptr;
  Journal* events = nullptr;
  /// Ends when the record is in the pool's status.
  std::function<net::Task<>()> save;
};

/// Finds, adopts, creates or updates the scale set, so that it is as wished, and brings the record up to date.
net::Task<github::Answer<>> ensure_scale_set(std::shared_ptr<github::Api> service, ScaleSetWish wish,
                                             ScaleSetKeeping keeping);

bool is_deleted_with_pool(const ScaleSetRecord& record, model::DeletionPolicy policy);

}  // namespace berth::control
