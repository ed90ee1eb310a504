#include <algorithm>
#include <cmath>

#include "base/text.hpp"
#include "forecast/cells.hpp"

namespace berth::forecast {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

constexpr std::array<std::string_view, 12> month_names{"january",   "february", "march",    "april",
                                                       "may",       "june",     "july",     "august",
                                                       "september", "october",  "november", "december"};
constexpr std::array<std::string_view, 7> day_names{"monday", "tuesday",  "wednesday", "thursday",
                                                    "friday", "saturday", "sunday"};
constexpr std::array<std::string_view, 8> fillers{"t", "at", "of", "st", "nd", "rd", "th", "uhr"};

std::unexpected<std::string> no_timestamp() {
  return fail("is not a timestamp such as 2026-03-18T09:30:00Z");
}

bool is_digit(char c) {
  return c >= '0' && c <= '9';
}

bool is_letter(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::optional<Time> day_of(int year, int month, int day) {
  if (year < 1971 || year > 2200 || month < 1 || month > 12 || day < 1 || day > 31) return std::nullopt;
  const auto date = std::chrono::year(year) / month / day;
  return date.ok() ? std::optional<Time>(std::chrono::sys_days(date)) : std::nullopt;
}

/// Unix time in seconds or a finer unit, or a spreadsheet's days since 1899. Their ranges are far apart.
Result<Stamp> from_number(std::string_view text, double value) {
  constexpr double days_before_1970 = 25569;
  if (value >= 36526 && value < 73051) {
    // With few decimals, what lies below a second comes from rounding.
    const std::size_t point = std::min(text.find_last_of(".,"), text.size());
    const double unit = text.size() - point > 9 ? 1 : 1000;
    const Time time{Duration(std::llround((value - days_before_1970) * 86'400'000 / unit) * std::llround(unit))};
    return Stamp{time, time, std::nullopt, point < text.size()};
  }
  // A spreadsheet shows long numbers as 1.77E+09, and saves what it shows.
  if (text.find_first_of("eE") < 11) return fail("has lost digits; save the column as whole numbers");
  for (const double per_second : {1.0, 1e3, 1e6, 1e9}) {
    if (value < 9e8 * per_second || value > 5e9 * per_second) continue;
    const Time time{Duration(std::llround(value / per_second * 1000))};
    return Stamp{time, time, 0s};
  }
  return no_timestamp();
}

/// Collects the parts of a date, a clock reading and an offset, in whatever order they come.
class StampReader {
 public:
  explicit StampReader(std::string_view text) : rest_(text) {}

  Result<Stamp> read() {
    while (!rest_.empty()) {
      const char next = rest_.front();
      if (is_digit(next)) {
        if (!take_number()) return no_timestamp();
      } else if (is_letter(next)) {
        if (auto taken = take_word(); !taken) return fail(std::move(taken.error()));
      } else if (clock_ && (next == '+' || next == '-')) {
        if (!take_offset()) return no_timestamp();
      } else if (!skip_separator()) {
        return no_timestamp();
      }
    }
    return assemble();
  }

 private:
  struct Digits {
    int value = 0;
    std::size_t length = 0;
  };

  /// The value is that of the first nine.
  Digits take_digits() {
    Digits digits;
    for (; digits.length < rest_.size() && is_digit(rest_[digits.length]); ++digits.length) {
      if (digits.length < 9) digits.value = (digits.value * 10) + (rest_[digits.length] - '0');
    }
    rest_.remove_prefix(digits.length);
    return digits;
  }

  /// Takes one of the marks if a digit follows it.
  bool take_mark(std::string_view marks) {
    const bool found = rest_.size() > 1 && marks.contains(rest_[0]) && is_digit(rest_[1]);
    if (found) rest_.remove_prefix(1);
    return found;
  }

  bool skip_separator() {
    const std::size_t length = std::string_view(",./-").contains(rest_.front()) ? 1 : space_at(rest_);
    if (count_ == 1 && separator_ == 0) separator_ = rest_.front();
    rest_.remove_prefix(length);
    return length > 0;
  }

  [[nodiscard]] bool has_date() const { return count_ + (month_ > 0 ? 1 : 0) == 3; }

  bool take_number() {
    if (count_ == 0 && month_ == 0 && rest_.size() >= 8 && std::ranges::all_of(rest_.substr(0, 8), is_digit)) {
      const auto date = static_cast<int>(*parse_integer(rest_.substr(0, 8)));
      rest_.remove_prefix(8);
      numbers_ = {{{date / 10000, 4}, {date / 100 % 100, 2}, {date % 100, 2}}};
      count_ = 3;
      return true;
    }
    const Digits digits = take_digits();
    if (has_date() || rest_.starts_with(':')) return !clock_ && take_clock(digits);
    numbers_[count_++] = digits;
    return true;
  }

  bool take_clock(Digits first) {
    std::array parts{first.value, 0, 0};
    if (first.length == 6) {
      parts = {first.value / 10000, first.value / 100 % 100, first.value % 100};
    } else {
      if (first.length > 2 || !take_mark(":.")) return false;
      parts[1] = take_digits().value;
      if (take_mark(":.")) parts[2] = take_digits().value;
    }
    if (parts[0] > 24 || parts[1] > 59 || parts[2] > 60) return false;
    clock_ = hours(parts[0]) + minutes(parts[1]) + seconds(parts[2]);
    if (take_mark(".,")) {
      const Digits fraction = take_digits();
      std::int64_t nanoseconds = fraction.value;
      for (std::size_t length = fraction.length; length < 9; ++length) nanoseconds *= 10;
      *clock_ += Duration(nanoseconds / 1'000'000);
    }
    return *clock_ <= 24h;
  }

  bool take_offset() {
    const bool is_west = rest_.front() == '-';
    rest_.remove_prefix(1);
    const Digits digits = take_digits();
    const int hour = digits.length == 4 ? digits.value / 100 : digits.value;
    const int minute = digits.length == 4 ? digits.value % 100 : (take_mark(":") ? take_digits().value : 0);
    offset_ = (hours(hour) + minutes(minute)) * (is_west ? -1 : 1);
    // JavaScript and Java name the zone after its offset.
    if (const std::string_view name = trim(rest_); name.ends_with(')') || name.ends_with(']')) rest_ = {};
    return digits.length > 0 && hour <= 14 && minute <= 59;
  }

  Result<> take_word() {
    const std::string start = lowercase(rest_.substr(0, 3));
    const bool is_dotted = start == "a.m" || start == "p.m";
    const auto length =
        is_dotted ? 3 : static_cast<std::size_t>(std::ranges::find_if_not(rest_, is_letter) - rest_.begin());
    const std::string_view given = rest_.substr(0, length);
    const std::string word = is_dotted ? start.substr(0, 1) + "m" : lowercase(given);
    rest_.remove_prefix(length);
    const auto is_named = [&](std::string_view name) { return length >= 3 && name.starts_with(word); };
    if (word == "z" || word == "utc" || word == "gmt") {
      offset_ = offset_.value_or(0s);
    } else if (std::ranges::contains(fillers, word) || std::ranges::any_of(day_names, is_named)) {
      return {};
    } else if ((word == "am" || word == "pm") && clock_ && *clock_ < 13h) {
      clock_ = *clock_ % 12h + (word == "pm" ? 12h : 0h);
    } else if (const auto* month = std::ranges::find_if(month_names, is_named); month != month_names.end()) {
      if (month_ > 0 || has_date()) return no_timestamp();
      month_ = static_cast<int>(month - month_names.begin()) + 1;
    } else if (!clock_ || length > 5) {
      return no_timestamp();
    } else if (!offset_) {
      return fail(formatted("ends in {}, which may stand for several zones; give an offset such as +01:00", given));
    }
    return {};
  }

  [[nodiscard]] Result<Stamp> assemble() const {
    if (!has_date()) return no_timestamp();
    const auto year_of = [](Digits year) { return year.length == 2 ? 2000 + year.value : year.value; };
    const auto& [first, second, third] = numbers_;
    Stamp stamp{.offset = offset_, .has_clock = clock_.has_value()};
    if (month_ > 0) {
      stamp.day_first = stamp.month_first =
          first.length == 4 ? day_of(first.value, month_, second.value) : day_of(year_of(second), month_, first.value);
    } else if (first.length == 4) {
      stamp.day_first = stamp.month_first = day_of(first.value, second.value, third.value);
    } else if (third.length == 2 && separator_ == '-') {
      return fail("may have its year first or last; write the year with four digits");
    } else {
      if (first.length == 2 && third.length == 2) stamp.year_first = day_of(year_of(first), second.value, third.value);
      stamp.day_first = day_of(year_of(third), second.value, first.value);
      // Where dots separate the parts, the day comes first.
      stamp.month_first = separator_ == '.' ? stamp.day_first : day_of(year_of(third), first.value, second.value);
    }
    if (!stamp.day_first && !stamp.month_first) return fail("is not a date that exists, from 1971 to 2200");
    if (stamp.day_first) *stamp.day_first += clock_.value_or(0s);
    if (stamp.month_first) *stamp.month_first += clock_.value_or(0s);
    return stamp;
  }

  std::string_view rest_;
  std::array<Digits, 3> numbers_{};
  std::size_t count_ = 0;
  /// If it was given by name.
  int month_ = 0;
  /// What follows the first number.
  char separator_ = 0;
  std::optional<Duration> clock_;
  std::optional<Duration> offset_;
};

}  // namespace

Result<Stamp> parse_stamp(std::string_view text) {
  const bool is_compact_date = (text.size() == 8 || text.size() == 14) && std::ranges::all_of(text, is_digit);
  if (!text.contains(':') && !is_compact_date) {
    if (const auto number = parse_number(text)) return from_number(text, number->value);
  }
  return StampReader(text).read();
}

}  // namespace berth::forecast
