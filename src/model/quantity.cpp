#include "model/quantity.hpp"

#include <array>
#include <cstdlib>
#include <limits>
#include <optional>

#include "base/text.hpp"

namespace berth::model {
namespace {

__extension__ using Wide = __int128;

constexpr std::array<std::string_view, 6> binary_suffixes{"Ki", "Mi", "Gi", "Ti", "Pi", "Ei"};
constexpr std::size_t max_digits = 19;
constexpr Wide largest = std::numeric_limits<Milli>::max();

struct Scale {
  int power_of_ten = 0;
  unsigned power_of_two = 0;
};

std::optional<Scale> parse_suffix(std::string_view suffix) {
  if (suffix.empty()) return Scale{};
  for (unsigned index = 0; index < binary_suffixes.size(); ++index) {
    if (suffix == binary_suffixes.at(index)) return Scale{.power_of_two = 10 * (index + 1)};
  }
  if (const auto index = std::string_view("num.kMGTPE").find(suffix); suffix.size() == 1 && suffix != ".") {
    if (index == std::string_view::npos) return std::nullopt;
    return Scale{.power_of_ten = 3 * static_cast<int>(index) - 9};
  }
  if (!suffix.starts_with('e') && !suffix.starts_with('E')) return std::nullopt;
  const auto exponent = parse_integer(suffix.substr(suffix.substr(1).starts_with('+') ? 2 : 1));
  if (!exponent || suffix.contains("+-") || *exponent < -100 || *exponent > 100) return std::nullopt;
  return Scale{.power_of_ten = static_cast<int>(*exponent)};
}

}  // namespace

Result<Milli> parse_quantity(std::string_view text) {
  const auto refuse = [&](std::string_view why) { return fail(formatted("\"{}\" {}", printable(text, 40), why)); };
  if (text.starts_with('-')) return refuse("is negative");
  const std::string_view rest = text.substr(text.starts_with('+') ? 1 : 0);
  const std::string_view number = rest.substr(0, rest.find_first_not_of("0123456789."));
  const auto scale = parse_suffix(rest.substr(number.size()));
  const auto parts = split(number, '.');
  if (!scale || parts.size() > 2 || number.empty() || number == ".") {
    return refuse("is not a quantity such as 500m, 2 or 4Gi");
  }

  std::string fraction = parts.size() == 2 ? parts[1] : "";
  while (fraction.ends_with('0')) fraction.pop_back();
  const std::string digits = parts[0] + fraction;
  if (digits.size() - std::min(digits.size(), digits.find_first_not_of('0')) > max_digits) {
    return refuse(formatted("has more than {} digits", max_digits));
  }
  Wide value = 0;
  for (const char digit : digits) value = value * 10 + (digit - '0');
  value *= Wide{1} << scale->power_of_two;

  int power = scale->power_of_ten + 3 - static_cast<int>(fraction.size());
  for (; power < 0; ++power) value = (value + 9) / 10;
  for (; power > 0 && value <= largest; --power) value *= 10;
  if (value > largest) return refuse("is too large");
  return static_cast<Milli>(value);
}

std::string format_quantity(Milli amount) {
  if (amount % one_unit != 0) return formatted("{}m", amount);
  std::int64_t units = amount / one_unit;
  std::string_view suffix;
  for (const std::string_view larger : binary_suffixes) {
    if (units == 0 || units % 1024 != 0) break;
    units /= 1024;
    suffix = larger;
  }
  return formatted("{}{}", units, suffix);
}

}  // namespace berth::model
