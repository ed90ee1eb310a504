#pragma once

#include "sandbox/github/broker.hpp"

// The broker's records as GitHub writes them.
namespace berth::sandbox::wire {

/// Nothing links a job's several IDs, and they do not fit 32 bits.
inline constexpr Id first_run_id = 17'000'000'000;
inline constexpr Id first_webhook_job_id = 48'000'000'000;

struct Repository {
  std::string owner;
  std::string name;
};

Repository repository_of(const Job& job);

JsonObject list(JsonArray values);
JsonObject statistics(const Statistics& counts);
JsonObject scale_set(const Broker& broker, const ScaleSet& set, const std::string& service_url);
JsonObject runner(const Runner& record);
JsonObject item(const Job& job, const std::string& acquire_url);
JsonObject message(const Message& record, const std::string& acquire_url, std::string_view key_case);
JsonObject workflow_job_event(const Job& job);

/// Rewrites every key as the key-case switch says.
Json with_key_case(const Json& value, std::string_view key_case);

}  // namespace berth::sandbox::wire
