#include <algorithm>
#include <cmath>
#include <ctime>
#include <span>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>
#include <absl/strings/str_split.h>
#include <absl/strings/strip.h>

#include "base/text.hpp"
#include "forecast/cells.hpp"

namespace berth::forecast {
namespace {

// For strptime(). A year that comes last may have two digits.
constexpr std::array year_first_dates{"%Y.%m.%d.", "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d",
                                      "%Y%m%d",    "%Y-%b-%d", "%Y %b %d"};
constexpr std::array year_last_dates{"%d.%m.%Y",  "%d %b %Y", "%d-%b-%Y",  "%d/%b/%Y",   "%d. %b %Y", "%d %b, %Y",
                                     "%d %b. %Y", "%b %d %Y", "%b %d, %Y", "%b. %d, %Y", "%b-%d-%Y"};
constexpr std::array day_first_dates{"%d/%m/%Y", "%d-%m-%Y"};
constexpr std::array month_first_dates{"%m/%d/%Y", "%m-%d-%Y"};
constexpr std::array clocks{"%H:%M:%S", "%H:%M", "%H.%M.%S", "%H.%M", "%H%M%S"};
constexpr std::array offsets{"%H:%M", "%H%M", "%H"};

std::unexpected<std::string> no_timestamp() {
  return fail("is not a timestamp such as 2026-03-18T09:30:00Z");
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

std::string without_frills(std::string_view text) {
  return absl::StrReplaceAll(absl::AsciiStrToUpper(text), {{"\xC2\xA0", " "},
                                                           {"\xE2\x80\xAF", " "},
                                                           {"\xE2\x80\x89", " "},
                                                           {"\xA0", " "},
                                                           {"A.M.", "AM"},
                                                           {"P.M.", "PM"},
                                                           {"1ST", "1"},
                                                           {"2ND", "2"},
                                                           {"3RD", "3"},
                                                           {"TH ", " "},
                                                           {"TH,", ","},
                                                           {"OF ", ""},
                                                           {"AT ", ""},
                                                           {"SAT ", ""},
                                                           {"UHR", ""},
                                                           {"SEPTEMBER", "SEP"},
                                                           {"SEPT", "SEP"},
                                                           {"TUESDAY", "TUE"},
                                                           {"TUES", "TUE"}});
}

/// strptime() would take "MARCH 2026" for the 20th, and "+100" for ten hours.
bool cuts_digits_freely(std::string_view format, std::string_view read) {
  if (format.contains("%d %Y")) return std::ranges::count(read, ' ') < 2;
  if (format == "%Y%m%d") return read.size() != 8;
  return format.starts_with("%H%M") && read.size() != format.size();
}

/// Reads the start of `rest` by the first format that fits, and moves past it. `rest` ends with a NUL.
std::optional<std::tm> take(std::string_view& rest, std::span<const char* const> formats, int least_year = 0) {
  for (const char* format : formats) {
    std::tm fields{};
    const char* end = ::strptime(rest.begin(), format, &fields);
    if (end == nullptr || *end == ':' || fields.tm_year + 1900 < least_year) continue;
    if (cuts_digits_freely(format, {rest.begin(), end})) continue;
    rest = std::string_view(end, rest.end());
    while (rest.starts_with(' ') || rest.starts_with(", ")) rest.remove_prefix(1);
    return fields;
  }
  return std::nullopt;
}

std::optional<Time> day_of(const std::tm& fields) {
  const int year = fields.tm_year + (fields.tm_year + 1900 < 100 ? 3900 : 1900);
  const auto date = std::chrono::year(year) / (fields.tm_mon + 1) / fields.tm_mday;
  return date.ok() && year >= 1971 && year <= 2200 ? std::optional<Time>(std::chrono::sys_days(date)) : std::nullopt;
}

Duration time_of_day(const std::tm& fields) {
  return fields.tm_hour * 1h + fields.tm_min * 1min + fields.tm_sec * 1s;
}

Result<Stamp> take_date(std::string_view& rest) {
  const std::string_view start = rest;
  auto plain = take(rest, year_first_dates, 1000);
  if (!plain) plain = take(rest, year_last_dates);
  if (plain) return Stamp{day_of(*plain), day_of(*plain)};
  const auto reading = [&](std::span<const char* const> formats) {
    std::string_view own = start;
    const auto fields = take(own, formats);
    if (fields) rest = own;
    return fields;
  };
  const auto day_first = reading(day_first_dates);
  const auto month_first = reading(month_first_dates);
  if (!day_first && !month_first) return no_timestamp();
  Stamp stamp{day_first.and_then(day_of), month_first.and_then(day_of)};
  if ((day_first ? day_first : month_first)->tm_year + 1900 >= 100) return stamp;
  if (start.substr(0, 3).contains('-')) return fail("may have its year first or last; write the year with four digits");
  std::string_view own = start;
  if (start[2] == '/') stamp.year_first = take(own, std::array{"%Y/%m/%d"}).and_then(day_of);
  return stamp;
}

std::optional<Duration> take_clock(std::string_view& rest) {
  if (take(rest, std::array{"24:00:00", "24:00"})) return 24h;
  const auto fields = take(rest, clocks);
  if (!fields) return std::nullopt;
  Duration clock = time_of_day(*fields);
  if (rest.starts_with('.') || rest.starts_with(',')) {
    const std::size_t end = std::min(rest.find_first_not_of("0123456789", 1), rest.size());
    clock += Duration(*parse_integer(formatted("{:0<3.3}", rest.substr(1, end - 1))));
    rest = absl::StripLeadingAsciiWhitespace(rest.substr(end));
  }
  if (clock < 13h && take(rest, std::array{"AM"})) return clock % 12h;
  return clock < 13h && take(rest, std::array{"PM"}) ? clock % 12h + 12h : clock;
}

Result<std::optional<Duration>> take_offset(std::string_view& rest) {
  const bool is_utc = take(rest, std::array{"Z", "UTC", "GMT"}).has_value();
  const bool is_west = absl::ConsumePrefix(&rest, "-");
  if (!is_west && !absl::ConsumePrefix(&rest, "+")) {
    if (is_utc) return 0s;
    const std::string_view name = rest.substr(0, rest.find(' '));
    if (name.empty() || name.size() > 5 || !std::ranges::all_of(name, absl::ascii_isalpha)) return std::nullopt;
    return fail(formatted("ends in {}, which may stand for several zones; give an offset such as +01:00", name));
  }
  const auto fields = take(rest, offsets);
  if (!fields || fields->tm_hour > 14) return no_timestamp();
  // JavaScript, Java and Go name the zone after its offset.
  const bool is_short_name = !rest.empty() && rest.size() <= 5 && !absl::ascii_isdigit(rest.front());
  if (rest.ends_with(')') || rest.ends_with(']') || is_short_name) rest.remove_prefix(rest.size());
  return time_of_day(*fields) * (is_west ? -1 : 1);
}

/// `date` and git put the year after the clock, and some people put the clock first.
std::string in_usual_order(std::string_view text) {
  if (std::string_view date = text; text.substr(0, 3).contains(':') && take_clock(date))
    return formatted("{} {}", date, text.substr(0, text.size() - date.size()));
  std::string_view after = text;
  if (!take(after, std::array{"%b %d %H:%M:%S", "%d %b %H:%M:%S"})) return std::string(text);
  std::vector<std::string> words = absl::StrSplit(text, ' ', absl::SkipEmpty());
  const auto year = std::ranges::find_if(words, [](const std::string& word) {
    return word.size() == 4 && std::ranges::all_of(word, absl::ascii_isdigit);
  });
  if (year != words.end() && year - words.begin() > 2) std::rotate(words.begin() + 2, year, year + 1);
  return join(words, " ");
}

Result<Stamp> from_words(std::string_view rest) {
  take(rest, std::array{"%a"});
  const std::string reordered = in_usual_order(rest);
  rest = reordered;
  auto stamp = take_date(rest);
  if (!stamp) return stamp;
  take(rest, std::array{"T", "-"});
  const auto clock = take_clock(rest);
  const auto offset = clock ? take_offset(rest) : std::nullopt;
  if (!offset) return fail(offset.error());
  if (!rest.empty()) return no_timestamp();
  if (!stamp->day_first && !stamp->month_first) return fail("is not a date that exists, from 1971 to 2200");
  stamp->offset = *offset;
  stamp->has_clock = clock.has_value();
  if (stamp->day_first) *stamp->day_first += clock.value_or(0s);
  if (stamp->month_first) *stamp->month_first += clock.value_or(0s);
  return stamp;
}

}  // namespace

Result<Stamp> parse_stamp(std::string_view text) {
  const bool is_compact_date =
      (text.size() == 8 || text.size() == 14) && std::ranges::all_of(text, absl::ascii_isdigit);
  if (!text.contains(':') && !is_compact_date) {
    if (const auto number = parse_number(text)) return from_number(text, number->value);
  }
  return from_words(without_frills(text));
}

}  // namespace berth::forecast
