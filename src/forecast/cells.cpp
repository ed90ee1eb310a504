#include "forecast/cells.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>

#include <absl/strings/ascii.h>
#include <absl/strings/str_replace.h>

#include "base/text.hpp"

namespace berth::forecast {
namespace {

constexpr std::array<std::string_view, 5> wide_spaces{"\xC2\xA0", "\xE2\x80\xAF", "\xE2\x80\x89", "\xE2\x80\x8B",
                                                      "\xEF\xBB\xBF"};

bool is_blank(char c) {
  return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

std::optional<double> to_double(std::string_view text) {
  double value = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !std::isfinite(value)) return std::nullopt;
  return value;
}

/// The digits of a whole number whose thousands may be set apart.
std::optional<std::string> ungrouped(std::string_view text) {
  std::string digits;
  std::size_t run = 0;
  bool grouped = false;
  while (!text.empty()) {
    std::size_t length = 1;
    if (absl::ascii_isdigit(text.front())) {
      digits += text.front();
      ++run;
    } else {
      if (!std::string_view(".,'").contains(text.front())) length = text.starts_with("’") ? 3 : space_at(text);
      if (length == 0 || run == 0 || run > 3 || (grouped && run != 3)) return std::nullopt;
      grouped = true;
      run = 0;
    }
    text.remove_prefix(length);
  }
  if (grouped && run != 3) return std::nullopt;
  return digits;
}

}  // namespace

std::size_t space_at(std::string_view text) {
  if (text.empty() || static_cast<unsigned char>(text.front()) < 0x80) return !text.empty() && is_blank(text.front());
  // Windows-1252's no-break space, with which no UTF-8 character begins.
  if (text.front() == '\xA0') return 1;
  const auto* const found =
      std::ranges::find_if(wide_spaces, [&](std::string_view space) { return text.starts_with(space); });
  return found == wide_spaces.end() ? 0 : found->size();
}

std::string_view trim_cell(std::string_view text) {
  while (const std::size_t length = space_at(text)) text.remove_prefix(length);
  while (!text.empty() && (text.back() <= ' ' || text.back() > '~')) {
    const auto* const found =
        std::ranges::find_if(wide_spaces, [&](std::string_view space) { return text.ends_with(space); });
    if (found == wide_spaces.end() && !is_blank(text.back())) break;
    text.remove_suffix(found == wide_spaces.end() ? 1 : found->size());
  }
  return text;
}

bool is_remark(std::string_view line) {
  return line.starts_with("# ") || line.starts_with("//") || line.starts_with("```");
}

std::optional<Column> column_of(std::string_view heading) {
  std::string name = lowercase(heading);
  std::erase_if(name, [](char c) { return !absl::ascii_isdigit(c) && (c < 'a' || c > 'z'); });
  if (name == "queuedat" || name == "queuedatutc") return Column::queued_at;
  if (name == "durationseconds" || name == "durations" || name == "durationsec") return Column::duration_seconds;
  if (name == "label" || name == "labels") return Column::label;
  return std::nullopt;
}

std::optional<Number> parse_number(std::string_view text) {
  if (std::ranges::all_of(text, absl::ascii_isdigit))
    return to_double(text).transform([](double value) { return Number{value}; });
  const bool negative = text.starts_with('-');
  if (negative || text.starts_with('+')) text.remove_prefix(1);
  const std::string_view exponent = text.substr(std::min(text.find_first_of("eE"), text.size()));
  text.remove_suffix(exponent.size());

  Number number;
  std::size_t point = text.find_last_of(".,");
  if (point != std::string_view::npos) {
    number.mark = text[point];
    // A mark that comes twice sets thousands apart, so the decimal one is the other.
    if (text.find(number.mark) != point) {
      number.mark = number.mark == '.' ? ',' : '.';
      point = std::string_view::npos;
    }
  }
  const std::string_view whole = text.substr(0, point);
  const std::string_view fraction = point == std::string_view::npos ? "" : text.substr(point + 1);
  const auto digits = ungrouped(whole);
  if (!digits || !std::ranges::all_of(fraction, absl::ascii_isdigit)) return std::nullopt;
  const auto value = to_double(*digits + "." + std::string(fraction) + std::string(exponent));
  if (!value) return std::nullopt;
  number.value = negative ? -*value : *value;
  number.ambiguous =
      fraction.size() == 3 && !whole.empty() && whole.size() <= 3 && whole.front() != '0' && exponent.empty();
  return number;
}

std::optional<Number> parse_seconds(std::string_view text) {
  if (auto number = parse_number(text)) return number;
  if (const auto parts = split(text, ':'); parts.size() == 3) {
    const auto hours = parse_integer(parts[0]);
    const auto minutes = parse_integer(parts[1]);
    const auto seconds = parse_number(parts[2]);
    if (text.contains('-') || !hours || !minutes || *minutes > 59 || !seconds || seconds->value >= 60)
      return std::nullopt;
    return Number{(static_cast<double>(*hours) * 3600) + static_cast<double>(*minutes * 60) + seconds->value};
  }
  const auto duration = parse_duration(absl::StrReplaceAll(text, {{"h ", "h"}, {"m ", "m"}}));
  return duration ? std::optional(Number{std::chrono::duration<double>(*duration).count()}) : std::nullopt;
}

}  // namespace berth::forecast
