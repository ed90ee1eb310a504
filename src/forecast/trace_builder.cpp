#include "forecast/trace_builder.hpp"

#include <algorithm>
#include <cmath>
#include <span>

#include "base/text.hpp"

namespace berth::forecast {

using DateOrder = TraceOptions::DateOrder;

void TraceBuilder::Witness::note(std::int64_t number, std::string_view value) {
  if (row == 0) *this = {number, std::string(value)};
}

std::unexpected<std::string> TraceBuilder::refuse(const Witness& where, Column column, std::string_view why) const {
  const std::string value = where.text.empty() ? "" : formatted("\"{}\" ", printable(where.text, 60));
  return fail(
      formatted("{} {}: {} {}{}", file_.unit, where.row, column_names[static_cast<std::size_t>(column)], value, why));
}

void TraceBuilder::begin_file(std::string name, std::string_view unit) {
  names_.push_back(name);
  file_ = {.name = std::move(name), .unit = unit};
}

Result<Time> TraceBuilder::read_time(const Row& row) {
  const auto refused = [&](std::string_view why) {
    return refuse({row.number, std::string(row.queued_at)}, Column::queued_at, why);
  };
  if (row.queued_at.empty()) return refused("is missing");
  auto stamp = parse_stamp(row.queued_at);
  if (!stamp) return refused(stamp.error());
  if (stamp->day_first != stamp->month_first) {
    if (options_.date_order == DateOrder::day_first) stamp->month_first.reset();
    if (options_.date_order == DateOrder::month_first) stamp->day_first.reset();
    if (!stamp->day_first && !stamp->month_first) return refused("is no date in the order that --date-order gives");
  }
  (stamp->has_clock ? file_.with_clock : file_.without_clock).note(row.number, row.queued_at);
  if (stamp->year_first) {
    file_.short_year.note(row.number, row.queued_at);
    ++file_.short_years;
    file_.year_first_from = std::min(file_.year_first_from, *stamp->year_first);
    file_.year_first_to = std::max(file_.year_first_to, *stamp->year_first);
  }
  if (!stamp->offset) file_.without_offset.note(row.number, row.queued_at);
  if (stamp->offset.value_or(0s) != 0s) file_.off_utc.note(row.number, row.queued_at);

  const auto in_utc = [&](Time reading) -> Time {
    if (stamp->offset || options_.zone == nullptr) return reading - stamp->offset.value_or(0s);
    return options_.zone->to_sys(std::chrono::local_time<Duration>(reading.time_since_epoch()),
                                 std::chrono::choose::earliest);
  };
  if (!stamp->month_first) {
    file_.day_first.note(row.number, row.queued_at);
  } else if (!stamp->day_first) {
    file_.month_first.note(row.number, row.queued_at);
  } else if (stamp->day_first != stamp->month_first) {
    file_.open_date.note(row.number, row.queued_at);
    file_.open_dates.emplace_back(trace_.jobs.size(), in_utc(*stamp->month_first));
  }
  return in_utc(stamp->day_first ? *stamp->day_first : *stamp->month_first);
}

Result<Duration> TraceBuilder::read_duration(const Row& row) {
  const auto refused = [&](std::string_view why) {
    return refuse({row.number, std::string(row.duration)}, Column::duration_seconds, why);
  };
  if (!row.seconds && row.duration.empty()) return refused("is missing");
  const auto number = row.seconds ? Number{*row.seconds} : parse_seconds(row.duration);
  if (!number)
    return refused(row.duration.contains(':') ? "is not a time with hours, minutes and seconds, such as 0:20:50"
                                              : "is not a number of seconds");
  if (number->value < 0) return refused("is negative");
  if (number->ambiguous) {
    (number->mark == '.' ? file_.open_point : file_.open_comma).note(row.number, row.duration);
    file_.open_numbers.push_back({trace_.jobs.size(), number->mark});
  } else if (number->mark != 0) {
    (number->mark == '.' ? file_.point : file_.comma).note(row.number, row.duration);
  }
  // Far beyond the limit, which is checked once the number is settled.
  return Duration(std::llround(std::min(number->value, 1e12) * 1000));
}

Result<std::uint32_t> TraceBuilder::read_labels(const Row& row) {
  spelling_ = row.labels;
  if (const auto known = spellings_.find(spelling_); known != spellings_.end()) return known->second;
  std::string labels = label_set_of(row.labels);
  if (labels.empty()) return refuse({row.number}, Column::label, "is missing");
  if (spellings_.size() == max_label_sets)
    return refuse({row.number, spelling_}, Column::label,
                  formatted("is one more than the {} different ones that a trace may have", max_label_sets));
  trace_.label_sets.push_back(std::move(labels));
  return spellings_[spelling_] = static_cast<std::uint32_t>(trace_.label_sets.size() - 1);
}

Result<> TraceBuilder::add(const Row& row) {
  if (trace_.jobs.size() == max_jobs)
    return fail(formatted("{} {}: a trace may have up to {} jobs", file_.unit, row.number, max_jobs));
  const auto time = read_time(row);
  if (!time) return fail(time.error());
  const auto duration = read_duration(row);
  if (!duration) return fail(duration.error());
  const auto labels = read_labels(row);
  if (!labels) return fail(labels.error());
  trace_.jobs.push_back({*time, *duration, *labels});
  file_.rows.push_back(row.number);
  return {};
}

Result<> TraceBuilder::settle_dates() {
  const auto against = [&](const Witness& other) {
    return formatted("{} {} (\"{}\")", file_.unit, other.row, printable(other.text, 60));
  };
  if (file_.without_clock && !file_.with_clock)
    return refuse(file_.without_clock, Column::queued_at, "has no time of day, and nor has any other");
  if (file_.without_offset && file_.off_utc && options_.zone == nullptr)
    return refuse(file_.without_offset, Column::queued_at,
                  formatted("has no offset, unlike {}; name its zone with --time-zone", against(file_.off_utc)));
  if (file_.day_first && file_.month_first)
    return refuse(file_.month_first, Column::queued_at,
                  formatted("has the month first, but {} has the day first", against(file_.day_first)));
  if (file_.open_date && !file_.day_first && !file_.month_first)
    return refuse(file_.open_date, Column::queued_at,
                  "is ambiguous: the day or the month may come first; add --date-order dmy or --date-order mdy");
  if (file_.month_first) {
    for (const auto& [job, time] : file_.open_dates) trace_.jobs[job].queued_at = time;
  }
  if (file_.short_year && file_.short_years == file_.rows.size()) {
    const auto [first, last] =
        std::ranges::minmax(std::span(trace_.jobs).last(file_.rows.size()), {}, &simulate::Job::queued_at);
    if (last.queued_at - first.queued_at > 10 * (file_.year_first_to - file_.year_first_from + 24h))
      return refuse(file_.short_year, Column::queued_at,
                    "seems to have its year first; write the year with four digits");
  }
  return {};
}

Result<> TraceBuilder::settle_numbers() {
  if (file_.open_numbers.empty()) return {};
  char mark = options_.decimal_mark;
  if (mark == 0 && !file_.point != !file_.comma) mark = file_.point ? '.' : ',';
  if (mark == 0 && !file_.comma && !file_.open_comma) mark = file_.usual_mark;
  if (mark == 0)
    return refuse(file_.open_comma ? file_.open_comma : file_.open_point, Column::duration_seconds,
                  "is ambiguous: the mark may set decimals or thousands apart; add --decimal-mark point or "
                  "--decimal-mark comma");
  for (const OpenNumber& number : file_.open_numbers) {
    if (number.mark != mark) trace_.jobs[number.job].duration *= 1000;
  }
  return {};
}

Result<> TraceBuilder::check_ranges() {
  const auto jobs = std::span(trace_.jobs).last(file_.rows.size());
  if (jobs.empty()) return {};
  const auto row_of = [&](const simulate::Job& job) { return file_.rows[&job - jobs.data()]; };
  for (const simulate::Job& job : jobs) {
    if (job.duration > max_job_duration)
      return refuse({row_of(job)}, Column::duration_seconds,
                    formatted("comes to {}, and a job may last up to {} days", format_duration(job.duration),
                              max_job_duration.count()));
  }
  // A spreadsheet's difference of two times. GitHub's own runners stop a job after a quarter of a day.
  if (jobs.size() > 2 && std::ranges::all_of(jobs, [](const simulate::Job& job) { return job.duration <= 250ms; }) &&
      std::ranges::any_of(jobs, [](const simulate::Job& job) { return job.duration > 0s; }))
    return refuse({row_of(jobs.front())}, Column::duration_seconds,
                  "is a fraction of a second, like all others; if they are days, multiply them by 86400");
  const auto extreme = [&](const simulate::Job& job) {
    return Extreme{job.queued_at, formatted("{}: {} {}", file_.name, file_.unit, row_of(job))};
  };
  const auto [first, last] = std::ranges::minmax_element(jobs, {}, &simulate::Job::queued_at);
  if (!earliest_ || first->queued_at < earliest_->time) earliest_ = extreme(*first);
  if (!latest_ || last->queued_at > latest_->time) latest_ = extreme(*last);
  return {};
}

Result<> TraceBuilder::end_file() {
  return settle_dates().and_then([&] { return settle_numbers(); }).and_then([&] { return check_ranges(); });
}

Result<Trace> TraceBuilder::finish() {
  trace_.left_out.unfinished +=
      std::ranges::count_if(unfinished_, [&](std::int64_t id) { return !finished_.contains(id); });
  if (trace_.jobs.empty()) {
    const std::string others = trace_.left_out.text();
    return fail(formatted("{}: there are no jobs{}", join(names_, ", "), others.empty() ? "" : " but " + others));
  }
  if (latest_->time - earliest_->time > max_span)
    return fail(formatted("{}: {} is more than {} days after {} ({}), which is the most that a trace may span",
                          latest_->place, format_time(latest_->time), max_span.count(), format_time(earliest_->time),
                          earliest_->place));
  sort_trace(trace_);
  return std::move(trace_);
}

}  // namespace berth::forecast
