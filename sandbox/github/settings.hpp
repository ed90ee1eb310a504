#pragma once

#include <cstdint>
#include <string>

#include "base/json.hpp"
#include "base/time.hpp"

namespace berth::sandbox {

/// The sandbox's switches. docs/sandbox.md explains each under its name with hyphens.
struct Settings {
  std::string timings = "quick";
  std::string job_flow = "direct";
  bool capacity_between_polls = true;
  bool capacity_without_session = false;
  bool abandoned_poll_lingers = true;
  bool abandoned_poll_swallows = false;
  bool capacity_ignored = false;
  bool capacity_limits_idle_runners = false;
  bool available_jobs_visible = false;
  bool strand_at_zero = false;

  Duration poll_timeout = 5s;
  std::int64_t long_poll_every = 0;
  Duration long_poll_timeout = 88s;
  std::int64_t take_back_every = 0;
  bool idle_runners_counted = true;
  bool refresh_has_statistics = true;
  std::string key_case = "camel";
  bool byte_order_mark = true;
  bool message_ids_restart = true;
  std::int64_t stale_statistics_every = 10;
  std::int64_t zero_statistics_every = 0;
  std::int64_t inflated_statistics_every = 0;
  std::int64_t empty_reply_every = 10;
  std::int64_t message_items = 50;
  bool truncate_items = true;

  Duration session_lapse = 30s;
  std::string lost_session_status = "404";
  std::string busy_status = "400";
  Duration assignment_timeout = 60s;
  Duration reassignment_delay = 1s;
  Duration dead_runner_busy = 5s;
  bool extra_labels_vanish = false;
  bool runner_permission = true;
  std::int64_t public_repositories = 0;
  bool groups_allow_public = false;
  bool actions_permission = true;
  bool actions_write_permission = true;
  std::int64_t rest_limit = 5000;
  std::int64_t registration_limit = 1500;
  Duration registration_window = 5min;

  Duration jit_lifetime = 1h;
  Duration installation_token_lifetime = 1h;
  Duration registration_token_lifetime = 1h;
  Duration admin_token_lifetime = 15min;
  Duration queue_token_lifetime = 15min;
  std::string proxy_credentials;

  std::string webhook_url;
  std::string webhook_secret;
  std::int64_t webhook_duplicate_every = 0;
  std::int64_t webhook_reorder_every = 0;
  std::int64_t webhook_lose_every = 0;
  std::string feed_fault = "none";

  Duration pod_start_delay = 0s;
  Duration pod_stop_delay = 0s;
  Duration hook_delay = 200ms;
  /// The files in the runner's image that hold each version of the hooks.
  std::string old_hooks = "/home/runner/k8s/index.js";
  std::string new_hooks = "/home/runner/k8s-novolume/index.js";
  std::string runner_version = "2.337.0";
  /// RFC 3339. Empty: no day has been named.
  std::string runner_deprecates_at;
};

/// The settings with the changes made, or the first mistake among them.
Result<Settings> with_changes(Settings settings, const StringMap& changes);

/// Each switch's value, as `with_changes` takes it.
StringMap describe(const Settings& settings);

/// Whether a switch of the "every Nth" kind applies to the given occasion, counted from 1. Zero means never.
inline bool is_turn(std::int64_t occasion, std::int64_t every) {
  return every > 0 && occasion % every == 0;
}

}  // namespace berth::sandbox
