#include "cli/simulate/flags.hpp"

#include <array>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/history/source.hpp"
#include "model/schedule.hpp"

namespace berth::cli {
namespace {

/// Puts what `parse` makes of the value into `target`.
template <class Target, class Parser>
Flag parsed_flag(const std::string& name, const std::string& value_name, const std::string& help, Parser parse,
                 Target* target) {
  return {.names = name, .value_name = value_name, .help = help, .take = [=](const std::string& text) {
            return parse(text).transform([&](auto value) { *target = value; });
          }};
}

/// Takes "[GROUP=]VALUE".
template <class T>
Flag group_flag(const std::string& name, std::string_view value_name, const std::string& help,
                Result<T> (*parse)(std::string_view), std::map<std::string, T>* target) {
  return {.names = name,
          .value_name = formatted("[GROUP=]{}", value_name),
          .help = help,
          .kind = Flag::Kind::repeated,
          .take = [=](const std::string& text) {
            const std::size_t equals = text.find('=');
            const std::string group = equals == std::string::npos ? "" : text.substr(0, equals);
            return parse(text.substr(equals == std::string::npos ? 0 : equals + 1)).transform([&](T value) {
              (*target)[group] = value;
            });
          }};
}

template <class T>
Flag either_flag(const std::string& name, const std::string& help, std::array<std::pair<std::string, T>, 2> choices,
                 T* target) {
  return {.names = name,
          .value_name = choices[0].first + "|" + choices[1].first,
          .help = help,
          .choices = {choices[0].first, choices[1].first},
          .take = [=](const std::string& text) -> Result<> {
            *target = choices[text == choices[0].first ? 0 : 1].second;
            return {};
          }};
}

Flag at_most(Flag flag, std::int64_t most) {
  flag.take = [most, take = std::move(flag.take)](const std::string& text) -> Result<> {
    if (parse_integer(text) > most) return fail(formatted("must be at most {}", most));
    return take(text);
  };
  return flag;
}

Flag noted_in(std::set<std::string>* given, Flag flag) {
  flag.take = [given, name = flag.names, take = std::move(flag.take)](const std::string& text) {
    given->insert(name);
    return take(text);
  };
  return flag;
}

Flag timing_flag(std::string name, std::string help, Duration least, Duration* target) {
  Flag flag = duration_flag(std::move(name), std::move(help), least, target);
  flag.take = [take = std::move(flag.take)](const std::string& text) -> Result<> {
    if (parse_duration(text).value_or(0s) > 24h) return fail("must be at most 24h");
    return take(text);
  };
  return flag;
}

Result<Duration> parse_target(std::string_view text) {
  auto target = parse_duration(text);
  if (target && *target < 0s) return fail("must not be negative");
  return target;
}

void add_trace_flags(Command& command, SimulateSettings* settings) {
  using Order = forecast::TraceOptions::DateOrder;
  forecast::TraceOptions& reading = settings->reading;
  command.add(repeated_flag("--trace", "FILE",
                            "Jobs as CSV, JSON Lines or GitHub's workflow-jobs replies; - for standard input",
                            &settings->traces));
  const auto add_for_traces = [&](Flag flag) { command.add(noted_in(&settings->flags_for_traces, std::move(flag))); };
  add_for_traces(either_flag<Order>("--date-order", "How to read 03/04/2026, if the trace does not show it",
                                    {{{"dmy", Order::day_first}, {"mdy", Order::month_first}}}, &reading.date_order));
  add_for_traces(either_flag<char>("--decimal-mark", "How to read 1,250 and 1.250, if the trace does not show it",
                                   {{{"point", '.'}, {"comma", ','}}}, &reading.decimal_mark));
  add_for_traces(parsed_flag("--time-zone", "NAME", "Of times without an offset, such as Europe/Berlin; by default UTC",
                             model::find_time_zone, &reading.zone));
  command.add(repeated_flag("--generate", "[LABEL=]JOBS[xDURATION]",
                            "Make up a trace with this many jobs a day, of this mean duration (10m); without a label, "
                            "for each pool",
                            &settings->demands));
  command.add(noted_in(&settings->flags_for_demands,
                       at_most(integer_flag("--days", "The length of a generated trace", 1, &settings->days),
                               forecast::max_span.count())));
  command.add(integer_flag("--seed", "The same seed gives the same output", 0, &settings->seed));
  command.add(text_flag("--write-trace", "FILE", "Save the trace as CSV, and without -f or --live do no more",
                        &settings->trace_copy));
}

void add_model_flags(Command& command, SimulateSettings* settings) {
  NodeFacts& facts = settings->facts;
  command.add(group_flag("--boot-time", "DURATION",
                         formatted("Until a new node is Ready; by default the annotation {}, or {}",
                                   boot_time_annotation, format_duration(simulate::GroupModel().boot_time)),
                         parse_boot_time, &facts.boot_times));
  command.add(group_flag("--hourly-price", "PRICE",
                         formatted("Of a group's node; by default the annotation {}", hourly_price_annotation),
                         parse_price, &facts.group_prices));
  command.add(parsed_flag("--fixed-price", "PRICE",
                          "The hourly price of each fixed node; by default that annotation on it", parse_price,
                          &facts.fixed_price));
  simulate::Timings& timings = settings->timings;
  command.add(timing_flag("--pod-binding", "From asking for a pod until it is bound, where there is room", 0s,
                          &timings.binding));
  command.add(timing_flag("--pod-start", "From a pod's binding until it runs", 0s, &timings.pod_start));
  command.add(
      timing_flag("--runner-connect", "From a runner's start until GitHub hears from it", 0s, &timings.runner_connect));
  command.add(
      timing_flag("--hook-start", "From a job's start until its workflow pod is created", 0s, &timings.hook_start));
  command.add(timing_flag("--hook-timeout", "How long the hook waits for that pod", 1s, &timings.hook_timeout));
  command.add(timing_flag("--poll-timeout", "How long GitHub holds an empty poll", 1s, &timings.poll_timeout));
  command.add(timing_flag("--assignment-timeout", "How long GitHub leaves a job with a pool that gives it no runner",
                          1s, &timings.assignment_timeout));
  command.add(timing_flag("--new-pod-scale-up-delay", "As for berth run", 0s, &settings->new_pod_scale_up_delay));
}

}  // namespace

void add_simulate_flags(Command& command, SimulateSettings* settings) {
  add_survey_flags(command, &settings->choice);
  add_trace_flags(command, settings);
  command.add({.names = "--history",
               .value_name = "[FILE|URL]",
               .help = "Replay the job records in this store or, without one, the operator's",
               .kind = Flag::Kind::words,
               .take = [settings](const std::string& location) -> Result<> {
                 if (settings->history) return fail("give one store, and put pools' names before the flag");
                 settings->history = location;
                 return {};
               }});
  command.add(text_flag("--cluster-name", "NAME", "Only this one of the clusters that share the store",
                        &settings->records.cluster));
  add_period_flags(command, &settings->records, "30d");
  add_model_flags(command, settings);
  command.add({.names = "--sweep",
               .value_name = "[RANGE]",
               .help = formatted("Try every combination of ranges such as spare=0..8/2 or burst:emptyFor=1m,10m, or of "
                                 "the usual ones. The settings are {}",
                                 join(forecast::setting_names(), ", ")),
               .kind = Flag::Kind::words,
               .take = [settings](const std::string& range) -> Result<> {
                 settings->sweep = true;
                 if (!range.empty()) settings->ranges.push_back(range);
                 return {};
               }});
  command.add(parsed_flag("--target-p95", "DURATION",
                          "Sweep, and print the cheapest settings with this queue time as a patch", parse_target,
                          &settings->target));
  command.add(at_most(
      integer_flag("--threads", "How many runs go at once; 0 for one on each core", 0, &settings->threads), 1024));
  command.add(
      toggle_flag("--in-one-piece", "Do not cut a long trace into legs that run at once", &settings->in_one_piece));
  command.add(toggle_flag("--no-arc", "Leave out the model of ARC's policy", &settings->without_arc));
  command.add(text_flag("--report", "FILE", "Also write one HTML page with charts", &settings->report));
  command.add(output_flag({"table", "json", "yaml"}, &settings->output));
}

}  // namespace berth::cli
