#include "tests/fuzz/fuzzer.hpp"

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <iostream>

#include <unistd.h>

#include "base/text.hpp"
#include "base/yaml.hpp"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/common_interface_defs.h>
#endif

namespace berth::fuzz {
namespace {

constexpr std::size_t max_input_bytes = 8192;
constexpr std::size_t max_kept_inputs = 512;
constexpr unsigned hang_seconds = 60;

constexpr std::array<std::string_view, 12> edge_numbers{"0",
                                                        "-1",
                                                        "1",
                                                        "100",
                                                        "1000000",
                                                        "2147483647",
                                                        "2147483648",
                                                        "0.5",
                                                        "9223372036854775807",
                                                        "9223372036854775808",
                                                        "-9223372036854775808",
                                                        "1e308"};
constexpr std::array<std::string_view, 8> odd_values{"null", "true", R"("")", "[]", "{}", "[null]", "[[]]", "[{}]"};

/// Made before each check, since a signal handler may do little more than write.
std::string current_case;

void print_current_case() {
  std::ignore = ::write(STDERR_FILENO, current_case.data(), current_case.size());
}

void print_current_case_on_death() {
  std::vector signals{SIGALRM};
#ifdef __SANITIZE_ADDRESS__
  __sanitizer_set_death_callback(print_current_case);
#else
  signals.insert(signals.end(), {SIGABRT, SIGSEGV, SIGFPE});
#endif
  for (const int number : signals) {
    std::signal(number, [](int caught) {
      print_current_case();
      std::signal(caught, SIG_DFL);
      std::raise(caught);
    });
  }
}

std::int64_t setting(const char* name) {
  const char* text = std::getenv(name);
  const auto value = parse_integer(text != nullptr ? text : "1");
  EXPECT_GT(value.value_or(0), 0) << name << " must be a whole number above 0";
  return value.value_or(0);
}

void change_bytes(std::string& text, const Target& target, Random& random) {
  const std::size_t place = random.below(text.size() + 1);
  const std::size_t length = 1 + random.below(8);
  const std::string& other = random.pick(target.samples);
  switch (random.below(9)) {
    case 0:
      text.replace(place, 1, 1, static_cast<char>(random.below(256)));
      break;
    case 1:
      text.erase(place, length);
      break;
    case 2:
      text.resize(place);
      break;
    case 3:
      text.insert(place, other.substr(random.below(other.size()), length * 4));
      break;
    case 4:
      text.insert(place, random.pick(edge_numbers));
      break;
    case 5: {
      const std::string piece = text.substr(place, length / 4 + 1);
      for (std::size_t copies = std::size_t{1} << random.below(9); copies > 0; --copies) text.insert(place, piece);
      break;
    }
    case 6:
      text.replace(place, length / 2, random.pick(target.words));
      break;
    default:
      text.insert(place, random.pick(target.words));
  }
}

void collect(Json& value, std::vector<Json*>& all) {
  all.push_back(&value);
  if (JsonArray* items = value.if_array()) {
    for (Json& item : *items) collect(item, all);
  } else if (JsonObject* members = value.if_object()) {
    for (auto& member : *members) collect(member.value(), all);
  }
}

void change_value(std::string& text, const Target& target, Random& random) {
  Json tree = parse_json(text).or_else([&](const std::string&) { return parse_yaml(text); }).value_or(Json());
  std::vector<Json*> all;
  collect(tree, all);
  Json& chosen = *random.pick(all);
  const std::size_t way = random.below(8);
  if (way == 0) {
    chosen = parse_json(random.pick(odd_values)).value();
  } else if (way == 1) {
    chosen = Json(*random.pick(all));
  } else if (chosen.is_object() && !chosen.get_object().empty()) {
    chosen.get_object().erase(chosen.get_object().begin() + random.below(chosen.get_object().size()));
  } else if (chosen.is_array()) {
    chosen.get_array().push_back(Json(*random.pick(all)));
  } else if (chosen.is_string() && way < 5) {
    std::string inner = JsonView(chosen).string();
    change_bytes(inner, target, random);
    chosen = inner;
  } else if (chosen.is_string() && way < 7) {
    chosen = random.pick(target.words);
  } else {
    chosen = parse_json(random.pick(edge_numbers)).value();
  }
  text = to_text(tree);
}

std::string changed(std::string text, const Target& target, Random& random) {
  const bool keeps_syntax = target.structured && random.below(2) == 0;
  for (std::size_t changes = 1 + random.below(3); changes > 0; --changes) {
    keeps_syntax ? change_value(text, target, random) : change_bytes(text, target, random);
    text.resize(std::min(text.size(), max_input_bytes));
  }
  return text;
}

std::string escaped(std::string_view text) {
  std::string shown;
  for (const char byte : text) {
    if (byte >= ' ' && byte <= '~' && byte != '\\') {
      shown += byte;
    } else {
      shown += formatted("\\x{:02x}", static_cast<unsigned char>(byte));
    }
  }
  return shown;
}

}  // namespace

void run(const Target& target) {
  const std::int64_t seed = setting("BERTH_FUZZ_SEED");
  const std::int64_t runs = target.runs * setting("BERTH_FUZZ_SCALE");
  Random random(seed);
  print_current_case_on_death();

  std::vector<std::string> kept = target.samples;
  std::int64_t accepted = 0;
  for (std::int64_t index = 0; index < runs; ++index) {
    const bool is_sample = index < std::ssize(target.samples);
    // Inputs drift as they are changed again, so half start afresh.
    const auto& parents = random.below(2) == 0 ? target.samples : kept;
    const std::string input = is_sample ? target.samples[index] : changed(random.pick(parents), target, random);
    current_case = formatted("BERTH_FUZZ_SEED={}, run {}, input: {}\n", seed, index, escaped(input));
    ::alarm(hang_seconds);
    bool is_accepted = false;
    EXPECT_NO_THROW(is_accepted = target.check(input, random));
    ::alarm(0);
    EXPECT_TRUE(is_accepted || !is_sample) << "a sample was refused";
    ASSERT_FALSE(testing::Test::HasFailure()) << current_case;
    if (!is_accepted) continue;
    ++accepted;
    (kept.size() < max_kept_inputs ? kept.emplace_back() : kept[random.below(kept.size())]) = input;
  }
  current_case.clear();
  std::cout << runs << " inputs, " << accepted << " accepted\n";
  // Otherwise the properties of one side were hardly checked.
  EXPECT_GT(accepted, runs / 50);
  EXPECT_LT(accepted, runs - runs / 50);
}

bool is_one_line(std::string_view text) {
  const bool has_control =
      std::ranges::any_of(text, [](char byte) { return (byte >= 0 && byte < ' ') || byte == 127; });
  // The JSON parser checks the encoding.
  return !has_control && parse_json(to_text(Json(text))).has_value();
}

}  // namespace berth::fuzz
