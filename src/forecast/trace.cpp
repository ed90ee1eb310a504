#include "forecast/trace.hpp"

#include <algorithm>
#include <set>
#include <tuple>

#include "base/text.hpp"
#include "forecast/readers.hpp"

namespace berth::forecast {
namespace {

/// A title above a table may start with a bracket too.
bool is_json(std::string_view start) {
  start = trim(start);
  while (is_remark(start)) start = trim(start.substr(std::min(start.find_first_of("\r\n"), start.size())));
  if (!start.starts_with('{') && !start.starts_with('[')) return false;
  const std::string_view next = trim(start.substr(1));
  return start.starts_with('{') || next.empty() || std::string_view("{[]").contains(next.front());
}

Result<> read_file(const TraceFile& file, TraceBuilder& builder) {
  TextStream stream(file.bytes);
  const std::string_view start = stream.ahead(4096);
  if (start.starts_with("PK\x03\x04") || start.starts_with("\xD0\xCF\x11\xE0"))
    return fail("is a workbook or an archive; save the sheet as CSV");
  if (start.starts_with("\x1F\x8B")) return fail("is compressed; pipe it through gunzip into --trace -");
  if (start.contains('\0')) return fail("is not text in UTF-8, or in UTF-16 with a byte-order mark");
  if (trim(start).empty() && start.size() < 4096) return fail("is empty");
  const bool as_json = is_json(start);
  builder.begin_file(file.name, as_json ? "line" : "row");
  if (auto read = as_json ? read_json(stream, builder) : read_csv(stream, builder); !read) return read;
  return builder.end_file();
}

std::string csv_cell(std::string_view text) {
  if (text.find_first_of(",\"\r\n") == std::string_view::npos) return std::string(text);
  return '"' + join(split(text, '"'), "\"\"") + '"';
}

}  // namespace

std::string LeftOut::text() const {
  std::vector<std::string> parts;
  for (const auto& [count, word] : {std::pair(skipped, "skipped"), std::pair(never_started, "never started"),
                                    std::pair(unfinished, "unfinished"), std::pair(repeated, "repeated")}) {
    if (count > 0) parts.push_back(formatted("{} {}", count, word));
  }
  return join(parts, ", ");
}

std::string label_set_of(std::string_view labels) {
  labels = trim(labels);
  const bool is_list = labels.starts_with('[') && labels.ends_with(']');
  std::set<std::string> each;
  for (const std::string& label : split(is_list ? labels.substr(1, labels.size() - 2) : labels, ','))
    each.insert(lowercase(trim_cell(trim(label, is_list ? " \"'" : ""))));
  each.erase("");
  return join({each.begin(), each.end()}, ",");
}

void sort_trace(Trace& trace) {
  const std::set<std::string> distinct(trace.label_sets.begin(), trace.label_sets.end());
  std::vector<std::string> sorted(distinct.begin(), distinct.end());
  std::vector<std::uint32_t> position;
  position.reserve(trace.label_sets.size());
  for (const std::string& labels : trace.label_sets)
    position.push_back(static_cast<std::uint32_t>(std::ranges::lower_bound(sorted, labels) - sorted.begin()));
  trace.label_sets = std::move(sorted);
  for (simulate::Job& job : trace.jobs) job.route = position[job.route];
  std::ranges::sort(trace.jobs, {},
                    [](const simulate::Job& job) { return std::tuple(job.queued_at, job.route, job.duration); });
}

Result<Trace> read_trace(const std::vector<TraceFile>& files, const TraceOptions& options) {
  TraceBuilder builder(options);
  for (const TraceFile& file : files) {
    if (const auto read = read_file(file, builder); !read) return fail(formatted("{}: {}", file.name, read.error()));
  }
  return builder.finish();
}

void write_trace(const Trace& trace, const std::function<void(std::string_view)>& write) {
  write("queued_at,duration_seconds,label\n");
  for (const simulate::Job& job : trace.jobs) {
    const bool is_whole = job.queued_at.time_since_epoch() % 1s == 0s;
    write(formatted("{},{},{}\n", is_whole ? format_time(job.queued_at) : format_precise_time(job.queued_at),
                    std::chrono::duration<double>(job.duration).count(), csv_cell(trace.label_sets[job.route])));
  }
}

}  // namespace berth::forecast
