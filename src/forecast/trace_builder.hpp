#pragma once

#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "forecast/cells.hpp"
#include "forecast/trace.hpp"

namespace berth::forecast {

/// Turns the rows of any format into a trace. A value that can be read in two ways waits for the end of its file,
/// whose other rows may settle it.
class TraceBuilder {
 public:
  struct Row {
    std::int64_t number = 0;
    std::string_view queued_at;
    std::string_view duration;
    std::string_view labels;
    /// The duration, where the format leaves no doubt about it.
    std::optional<double> seconds;
  };

  explicit TraceBuilder(const TraceOptions& options) : options_(options) {}

  /// `unit` is what the file's numbers count: "row" or "line".
  void begin_file(std::string name, std::string_view unit);
  /// For a file in which no row shows one.
  void assume_decimal_mark(char mark) { file_.usual_mark = mark; }
  Result<> add(const Row& row);
  Result<> end_file();
  Result<Trace> finish();

  LeftOut& left_out() { return trace_.left_out; }
  /// Whether no finished job of GitHub's has had this ID.
  bool is_new(std::int64_t id) { return finished_.insert(id).second; }
  /// It counts unless a later reply has it finished.
  void note_unfinished(std::int64_t id) { unfinished_.insert(id); }

 private:
  /// The first row to show something, for a message.
  struct Witness {
    std::int64_t row = 0;
    std::string text;

    void note(std::int64_t number, std::string_view value);
    explicit operator bool() const { return row > 0; }
  };
  struct OpenNumber {
    std::size_t job = 0;
    char mark = 0;
  };
  struct FileState {
    std::string name;
    std::string_view unit;
    char usual_mark = 0;
    Witness day_first, month_first, open_date, with_clock, without_clock, off_utc, without_offset;
    /// The rows that could have a year of two digits first, and the days that they would then span.
    Witness short_year;
    std::size_t short_years = 0;
    Time year_first_from = Time::max();
    Time year_first_to = Time::min();
    Witness point, comma, open_point, open_comma;
    /// A job, and its time if the month comes first.
    std::vector<std::pair<std::size_t, Time>> open_dates;
    std::vector<OpenNumber> open_numbers;
    /// The number of each job's row.
    std::vector<std::int64_t> rows;
  };
  struct Extreme {
    Time time;
    std::string place;
  };

  Result<Time> read_time(const Row& row);
  Result<Duration> read_duration(const Row& row);
  Result<std::uint32_t> read_labels(const Row& row);
  Result<> settle_dates();
  Result<> settle_numbers();
  Result<> check_ranges();
  [[nodiscard]] std::unexpected<std::string> refuse(const Witness& where, Column column, std::string_view why) const;

  TraceOptions options_;
  Trace trace_;
  FileState file_;
  std::vector<std::string> names_;
  std::unordered_map<std::string, std::uint32_t> spellings_;
  std::string spelling_;
  std::unordered_set<std::int64_t> finished_;
  std::unordered_set<std::int64_t> unfinished_;
  std::optional<Extreme> earliest_;
  std::optional<Extreme> latest_;
};

}  // namespace berth::forecast
