// Quantities, durations and times, against their grammars and arithmetic that cannot overflow.
#include <limits>
#include <map>
#include <regex>

#include <boost/multiprecision/cpp_int.hpp>

#include "base/text.hpp"
#include "base/time.hpp"
#include "model/quantity.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace berth::fuzz {
namespace {

using Big = boost::multiprecision::number<boost::multiprecision::cpp_int_backend<>, boost::multiprecision::et_off>;
using testing::ContainsRegex;

constexpr std::int64_t largest = std::numeric_limits<std::int64_t>::max();

Big decimal(const std::string& digits) {
  Big value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  return value;
}

Big ten_to(std::size_t power) {
  return decimal("1" + std::string(power, '0'));
}

/// Kubernetes' grammar, within the limits that Berth sets on signs, digits and exponents.
std::optional<model::Milli> expected_quantity(const std::string& text) {
  static const std::regex grammar(R"(\+?(?=\.?\d)(\d*)(?:\.(\d*?)0*)?(?:([KMGTPE])i|([numkMGTPE])|[eE]([+-]?)(\d+))?)");
  static const std::map<std::string, int> prefixes{{"", 0},  {"n", -3}, {"u", -2}, {"m", -1}, {"k", 1}, {"K", 1},
                                                   {"M", 2}, {"G", 3},  {"T", 4},  {"P", 5},  {"E", 6}};
  std::smatch parts;
  if (!std::regex_match(text, parts, grammar)) return std::nullopt;
  const Big digits = decimal(parts.str(1) + parts.str(2));
  if (digits >= ten_to(19) || decimal(parts[6]) > 100) return std::nullopt;
  const auto exponent = decimal(parts[6]).convert_to<std::ptrdiff_t>() * (parts[5] == "-" ? -1 : 1);
  const std::ptrdiff_t power = 3 + 3 * std::ptrdiff_t{prefixes.at(parts[4])} + exponent - parts.length(2);
  const Big above = (digits << (10 * prefixes.at(parts[3]))) * ten_to(std::max<std::ptrdiff_t>(power, 0));
  const Big below = ten_to(std::max<std::ptrdiff_t>(-power, 0));
  const Big value = (above + below - 1) / below;
  return value <= largest ? std::optional(value.convert_to<model::Milli>()) : std::nullopt;
}

/// Go's grammar.
std::optional<Duration> expected_duration(std::string text) {
  static const std::regex part(R"((?=\.?\d)(\d*)(?:\.(\d*))?(ns|us|µs|μs|ms|s|m|h)(?=[.\d]|$))");
  static const std::map<std::string, std::chrono::nanoseconds> units{{"ns", 1ns}, {"us", 1us}, {"µs", 1us}, {"μs", 1us},
                                                                     {"ms", 1ms}, {"s", 1s},   {"m", 1min}, {"h", 1h}};
  const int sign = text.starts_with('-') ? -1 : 1;
  if (text.starts_with('-') || text.starts_with('+')) text.erase(0, 1);
  if (text == "0") return 0s;
  Big total = 0;
  do {
    std::smatch parts;
    if (!std::regex_search(text, parts, part, std::regex_constants::match_continuous)) return std::nullopt;
    total += decimal(parts.str(1) + parts.str(2)) * units.at(parts[3]).count() / ten_to(parts.length(2));
    text = parts.suffix();
  } while (!text.empty());
  if (total > largest) return std::nullopt;
  return Duration(sign * (total / 1'000'000).convert_to<std::int64_t>());
}

template <class T>
std::optional<T> value_of(const Result<T>& result) {
  return result ? std::optional(*result) : std::nullopt;
}

TEST(Fuzz, Quantities) {
  run({.samples = {"500m", "2", "1.5Gi", "1e3", "+.5", "12E-2", "8Pi", "100n", "9223372036854775807m"},
       .words = {"0", "1", "9", ".", "+", "-", "e", "E", "i", "m", "n", "k", "M", "Ki", "Ei", "e+", "e-", " "},
       .check = [](const std::string& input, Random&) {
         const auto amount = model::parse_quantity(input);
         // std::regex recurses for each character.
         if (input.size() < 300) {
           EXPECT_EQ(value_of(amount), expected_quantity(input));
         }
         if (amount) {
           EXPECT_EQ(model::parse_quantity(model::format_quantity(*amount)), amount);
         } else {
           EXPECT_TRUE(is_one_line(amount.error()));
           EXPECT_THAT(amount.error(), ContainsRegex("\" (is negative|is not a quantity|has more than|is too large)"));
         }
         return amount.has_value();
       }});
}

TEST(Fuzz, Durations) {
  run({.samples = {"90s", "1h30m", "1.5h", "0", "-2m10s", "500ms", ".25s", "1500us", "2562047h47m16.854775807s"},
       .words = {"0", "1", "9", ".", "+", "-", "h", "m", "s", "ms", "ns", "us", "µs", "μs", "d", " "},
       .check = [](const std::string& input, Random&) {
         const auto duration = parse_duration(input);
         if (input.size() < 300) {
           EXPECT_EQ(value_of(duration), expected_duration(input));
         }
         if (duration) {
           EXPECT_EQ(parse_duration(format_duration(*duration)), duration);
         } else {
           EXPECT_TRUE(is_one_line(duration.error()));
           EXPECT_THAT(duration.error(), testing::HasSubstr("is not a duration such as"));
         }
         return duration.has_value();
       }});
}

TEST(Fuzz, Times) {
  run({.samples = {"2024-02-29T23:59:59Z", "2026-01-02T03:04:05.1234567Z", "1969-12-31T23:00:00.5-07:30"},
       .words = {"0", "1", "2", "9", "00", "60", ".", "Z", "+01:00", "-", ":", "T"},
       .check = [](const std::string& input, Random&) {
         static const std::regex grammar(R"(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d*)?(Z|[+-]\d\d:\d\d))");
         const auto time = parse_time(input);
         if (!time) return false;
         EXPECT_TRUE(input.size() >= 300 || std::regex_match(input, grammar));
         // An offset can carry the first and the last year over the edge.
         if (!input.starts_with("0002") && !input.starts_with("9999")) {
           EXPECT_EQ(parse_time(format_precise_time(*time)), time);
         }
         return true;
       }});
}

}  // namespace
}  // namespace berth::fuzz
