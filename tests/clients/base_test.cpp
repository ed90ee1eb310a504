#include <gmock/gmock.h>

#include "base/encoding.hpp"
#include "base/name.hpp"
#include "base/text.hpp"
#include "base/time.hpp"
#include "base/yaml.hpp"

namespace berth {
namespace {

using testing::HasSubstr;

struct Row {
  std::string given;
  std::string expected;
};

TEST(Name, IsEqualAndOrderedByItsTextAlone) {
  const Name name = "runner-a";
  const Name twin = std::string("runner-a");
  EXPECT_EQ(name, twin);
  EXPECT_EQ(hash_value(name), hash_value(twin));
  EXPECT_NE(name, Name("runner-b"));
  EXPECT_LT(name, Name("runner-b"));
  EXPECT_GT(name, std::string_view("runner"));
  EXPECT_EQ(Name(""), Name());
  EXPECT_TRUE(Name("").empty());
  EXPECT_LT(Name(), name);
  EXPECT_EQ(formatted("{:>9}", name), " runner-a");
}

TEST(Name, SharesItsTextWithARecentEqualAndOutlivesBeingForgotten) {
  const Name first(std::string("node-a"));
  EXPECT_EQ(&Name(std::string("node-a")).text(), &first.text());
  for (int other = 0; other < 100'000; ++other) ASSERT_EQ(Name(std::to_string(other)), std::to_string(other));
  const Name second("node-a");
  EXPECT_NE(&second.text(), &first.text());
  EXPECT_EQ(second, first);
}

TEST(Name, IsEmptyOnceMovedFrom) {
  std::array<Name, 2> names{"runner-a", "runner-b"};
  const Name taken = std::move(names.front());
  names.front() = std::move(names.back());
  EXPECT_EQ(taken, "runner-a");
  EXPECT_EQ(names.front(), Name("runner-b"));
  EXPECT_EQ(names.back(), Name());
}

TEST(Yaml, ReadsAsKubectlDoes) {
  const Row rows[] = {
      {"[1, -2, +3, 1_000, 0644, 0o17, 0x1F, 0b11, 0]", "[1,-2,3,1000,420,15,31,3,0]"},
      {"[yes, Off, ~, 'yes', \"1\", !!str 2, 0x, 1Gi, inf, nan]",
       R"([true,false,null,"yes","1","2","0x","1Gi","inf","nan"])"},
      {"{007: a, on: b}", R"({"007":"a","on":"b"})"},
      {"a: &x {k: 1, m: 2}\nb: {k: 3, <<: *x}\nc: {<<: [*x, {k: 9, z: 4}], m: 5}",
       R"({"a":{"k":1,"m":2},"b":{"k":3,"m":2},"c":{"k":1,"m":5,"z":4}})"},
      {"\xEF\xBB\xBF"
       "a: b\r\nc:\r\n",
       R"({"a":"b","c":null})"},
      {"---\n---\na: 1\n---\nb: 2", R"({"a":1})"},
      {"# nothing", "null"},
  };
  for (const Row& row : rows) EXPECT_EQ(to_text(parse_yaml(row.given).value_or("refused")), row.expected) << row.given;
}

std::string doubled_by_aliases(const std::string& seed, int times) {
  std::string text = "a0: &a0 " + seed + "\n";
  for (int level = 1; level <= times; ++level) text += formatted("a{0}: &a{0} [*a{1}, *a{1}]\n", level, level - 1);
  return text;
}

TEST(Yaml, RefusesWhatWouldExhaustTheProcess) {
  const Row rows[] = {
      {",", "line 1: unexpected character"},
      {"\"a\",\"b\"\n", "unexpected character"},
      {"a: 1\nb: [", "line 2"},
      {"&a [*a]", "inside its own anchor"},
      {std::string(200, '[') + std::string(200, ']'), "nested over 100 deep"},
      {"- &a " + std::string(60, '[') + std::string(60, ']') + "\n- " + std::string(60, '[') + "*a" +
           std::string(60, ']'),
       "nested over 100 deep"},
      {doubled_by_aliases("x", 40), "values"},
      {doubled_by_aliases(std::string(100'000, 'x'), 15), "bytes"},
  };
  for (const Row& row : rows) EXPECT_THAT(parse_yaml(row.given).error_or("accepted"), HasSubstr(row.expected));
}

TEST(Yaml, NamesCharactersThatCannotBeSeen) {
  const Row rows[] = {
      {"a:\n\t- b\n\t- c\n", "tabs"}, {"a:\u00A0b\nc: d\n", "no-break space"}, {"a: b\rc: d\r", "CR alone"}};
  for (const Row& row : rows) EXPECT_THAT(parse_yaml(row.given).error_or("accepted"), HasSubstr(row.expected));
}

TEST(Json, SurvivesHalfASurrogatePair) {
  const Json value = parse_json(R"({"name": "cut \ud83d", "id": 1})").value();
  EXPECT_EQ(JsonView(value)["id"].integer(), 1);
  EXPECT_EQ(JsonView(value)["name"].view(), "cut \uFFFD");
}

TEST(Json, ReadsTheWrongTypeAsEmpty) {
  const Json value = parse_json(R"({"big": 1e300, "list": 3, "Text": "t"})").value();
  const JsonView view(value);
  EXPECT_EQ(view["big"].integer(-1), -1);
  EXPECT_TRUE(view["list"].array().empty());
  EXPECT_EQ(view["list"]["deeper"].string("none"), "none");
  EXPECT_EQ(view.any_case("tEXT").view(), "t");
}

TEST(Base64, TakesEitherAlphabet) {
  const Row rows[] = {
      {"", ""},         {"YQ==", "a"},       {"YQ", "a"},        {"\tYW\r\nJj ", "abc"}, {"-_8", "\xFB\xFF"},
      {"Y", "refused"}, {"Y=Q=", "refused"}, {"Y!Q?", "refused"}};
  for (const Row& row : rows) EXPECT_EQ(from_base64(row.given).value_or("refused"), row.expected) << row.given;
}

TEST(Text, IsMadePrintable) {
  const Row rows[] = {{" a\nb\x1B ", "a b "}, {"\xFFz\xED\xA0\x80", "?z???"}, {"ééééé", "éééé…"}};
  for (const Row& row : rows) EXPECT_EQ(printable(row.given, 7), row.expected);
}

TEST(Durations, FollowGo) {
  const Row rows[] = {{"90s", "1m30s"}, {"1.5h", "1h30m"}, {"0", "0s"},       {"-1m", "-1m"},         {"1500us", "1ms"},
                      {"5", "refused"}, {"1d", "refused"}, {".s", "refused"}, {"9999999h", "refused"}};
  for (const Row& row : rows) {
    EXPECT_EQ(parse_duration(row.given).transform(format_duration).value_or("refused"), row.expected) << row.given;
  }
}

TEST(Times, FollowRfc3339) {
  const Row rows[] = {{"2026-03-01T00:30:00.1234567+01:00", "2026-02-28T23:30:00.123Z"},
                      {"2026-03-01T00:00:00Z", "2026-03-01T00:00:00.000Z"},
                      {"0001-01-01T00:00:00Z", "unset"},
                      {"2026-02-30T00:00:00Z", "unset"},
                      {"2026-03-01", "unset"}};
  for (const Row& row : rows) {
    EXPECT_EQ(parse_time(row.given).transform(format_precise_time).value_or("unset"), row.expected) << row.given;
  }
}

}  // namespace
}  // namespace berth
