#pragma once

#include "history/store/store.hpp"

// What a Store runs on its connection. A failure shows in the connection's state.
namespace berth::history {

inline std::int64_t ticks(Time time) {
  return time.time_since_epoch().count();
}

void write_batch(Sql& sql, const Batch& batch, Time now);
/// False if there is more to remove.
bool prune(Sql& sql, const Retention& retention, Time now);

Page read_records(Sql& sql, const Query& query);
Usage read_usage(Sql& sql, const Query& query, Time now);
JsonObject read_charts(Sql& sql, const Query& query);

}  // namespace berth::history
