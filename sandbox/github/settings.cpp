#include "sandbox/github/settings.hpp"

#include <algorithm>
#include <array>
#include <variant>

#include "base/text.hpp"

namespace berth::sandbox {
namespace {

struct Switch {
  std::string_view name;
  std::variant<bool Settings::*, std::int64_t Settings::*, Duration Settings::*, std::string Settings::*> member;
  /// The values that a text may take, if it is not free.
  std::string_view choices;
};

constexpr auto switches = std::to_array<Switch>({
    {"timings", &Settings::timings, "quick|github"},
    {"job-flow", &Settings::job_flow, "direct|acquire"},
    {"capacity-between-polls", &Settings::capacity_between_polls},
    {"capacity-without-session", &Settings::capacity_without_session},
    {"abandoned-poll-lingers", &Settings::abandoned_poll_lingers},
    {"abandoned-poll-swallows", &Settings::abandoned_poll_swallows},
    {"capacity-ignored", &Settings::capacity_ignored},
    {"capacity-limits-idle-runners", &Settings::capacity_limits_idle_runners},
    {"available-jobs-visible", &Settings::available_jobs_visible},
    {"strand-at-zero", &Settings::strand_at_zero},
    {"poll-timeout", &Settings::poll_timeout},
    {"long-poll-every", &Settings::long_poll_every},
    {"long-poll-timeout", &Settings::long_poll_timeout},
    {"take-back-every", &Settings::take_back_every},
    {"idle-runners-counted", &Settings::idle_runners_counted},
    {"refresh-has-statistics", &Settings::refresh_has_statistics},
    {"key-case", &Settings::key_case, "camel|pascal|lower"},
    {"byte-order-mark", &Settings::byte_order_mark},
    {"message-ids-restart", &Settings::message_ids_restart},
    {"stale-statistics-every", &Settings::stale_statistics_every},
    {"zero-statistics-every", &Settings::zero_statistics_every},
    {"inflated-statistics-every", &Settings::inflated_statistics_every},
    {"empty-reply-every", &Settings::empty_reply_every},
    {"message-items", &Settings::message_items},
    {"truncate-items", &Settings::truncate_items},
    {"session-lapse", &Settings::session_lapse},
    {"lost-session-status", &Settings::lost_session_status, "404|400"},
    {"busy-status", &Settings::busy_status, "400|409"},
    {"assignment-timeout", &Settings::assignment_timeout},
    {"reassignment-delay", &Settings::reassignment_delay},
    {"dead-runner-busy", &Settings::dead_runner_busy},
    {"extra-labels-vanish", &Settings::extra_labels_vanish},
    {"runner-permission", &Settings::runner_permission},
    {"public-repositories", &Settings::public_repositories},
    {"groups-allow-public", &Settings::groups_allow_public},
    {"actions-permission", &Settings::actions_permission},
    {"actions-write-permission", &Settings::actions_write_permission},
    {"rest-limit", &Settings::rest_limit},
    {"registration-limit", &Settings::registration_limit},
    {"registration-window", &Settings::registration_window},
    {"jit-lifetime", &Settings::jit_lifetime},
    {"installation-token-lifetime", &Settings::installation_token_lifetime},
    {"registration-token-lifetime", &Settings::registration_token_lifetime},
    {"admin-token-lifetime", &Settings::admin_token_lifetime},
    {"queue-token-lifetime", &Settings::queue_token_lifetime},
    {"proxy-credentials", &Settings::proxy_credentials},
    {"webhook-url", &Settings::webhook_url},
    {"webhook-secret", &Settings::webhook_secret},
    {"webhook-duplicate-every", &Settings::webhook_duplicate_every},
    {"webhook-reorder-every", &Settings::webhook_reorder_every},
    {"webhook-lose-every", &Settings::webhook_lose_every},
    {"feed-fault", &Settings::feed_fault, "none|failing|malformed|oversized|slow"},
    {"pod-start-delay", &Settings::pod_start_delay},
    {"pod-stop-delay", &Settings::pod_stop_delay},
    {"hook-delay", &Settings::hook_delay},
    {"old-hooks", &Settings::old_hooks},
    {"new-hooks", &Settings::new_hooks},
    {"runner-version", &Settings::runner_version},
    {"runner-deprecates-at", &Settings::runner_deprecates_at},
});

Result<> assign(bool& target, const std::string& text) {
  if (text != "true" && text != "false") return fail("true or false");
  target = text == "true";
  return {};
}

Result<> assign(std::int64_t& target, const std::string& text) {
  target = parse_integer(text).value_or(-1);
  return target < 0 ? fail("a whole number, 0 or more") : Result<>();
}

Result<> assign(Duration& target, const std::string& text) {
  target = parse_duration(text).value_or(-1s);
  return target < 0s ? fail("a duration such as 500ms or 2m") : Result<>();
}

Result<> assign(std::string& target, const std::string& text) {
  target = text;
  return {};
}

/// GitHub's own, as its users have reported them, or the defaults.
void set_timings(Settings& settings, bool are_githubs) {
  const Settings chosen =
      are_githubs
          ? Settings{.poll_timeout = 50s, .long_poll_every = 10, .reassignment_delay = 5min, .dead_runner_busy = 570s}
          : Settings();
  settings.poll_timeout = chosen.poll_timeout;
  settings.long_poll_every = chosen.long_poll_every;
  settings.long_poll_timeout = chosen.long_poll_timeout;
  settings.reassignment_delay = chosen.reassignment_delay;
  settings.dead_runner_busy = chosen.dead_runner_busy;
}

bool is_loopback_url(std::string_view url) {
  return std::ranges::any_of(std::array{"http://127.0.0.1:", "http://localhost:", "http://[::1]:"},
                             [&](std::string_view start) {
                               if (!url.starts_with(start)) return false;
                               const std::string_view rest = url.substr(start.size());
                               return parse_integer(rest.substr(0, rest.find('/'))).value_or(0) > 0;
                             });
}

}  // namespace

Result<Settings> with_changes(Settings settings, const StringMap& changes) {
  // First, so that a switch which is given with it wins.
  if (const auto named = changes.find("timings"); named != changes.end())
    set_timings(settings, named->second == "github");
  for (const auto& [name, text] : changes) {
    const auto* found = std::ranges::find(switches, name, &Switch::name);
    if (found == switches.end()) return fail(formatted("there is no switch named \"{}\"", printable(name, 60)));
    auto assigned = std::visit([&](auto member) { return assign(settings.*member, text); }, found->member);
    if (const auto choices = split(found->choices, '|'); choices.size() > 1 && !std::ranges::contains(choices, text)) {
      assigned = fail(join(choices, " or "));
    }
    if (!assigned) return fail(formatted("{} must be {}, not \"{}\"", name, assigned.error(), printable(text, 60)));
  }
  if (settings.message_items == 0) return fail("message-items must be at least 1");
  if (settings.assignment_timeout == 0s) return fail("assignment-timeout must be above 0");
  if (!settings.webhook_url.empty() && !is_loopback_url(settings.webhook_url)) {
    return fail("webhook-url must be on loopback, such as http://127.0.0.1:8080/webhook");
  }
  return settings;
}

StringMap describe(const Settings& settings) {
  const Overloaded as_text{[](bool value) { return std::string(value ? "true" : "false"); },
                           [](std::int64_t value) { return std::to_string(value); },
                           [](Duration value) { return format_duration(value); },
                           [](const std::string& value) { return value; }};
  StringMap values;
  for (const Switch& each : switches) {
    values.emplace(each.name, std::visit([&](auto member) { return as_text(settings.*member); }, each.member));
  }
  return values;
}

}  // namespace berth::sandbox
