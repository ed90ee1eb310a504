#include "forecast/readers.hpp"
#include "tests/forecast/support.hpp"

namespace berth::forecast {
namespace {

using Case = std::pair<std::string, std::string>;

const std::string clean = std::string(header) +
                          "2026-03-04T09:30:00Z,1250.5,linux\n"
                          "2026-03-13T21:05:07Z,60,\"gpu,linux\"\n";

std::string rows(std::string_view text) {
  return std::string(header) + std::string(text);
}

TEST(TraceCsv, WhatSpreadsheetsSaveReadsAsTheCleanFile) {
  const Case cases[] = {
      {"clean", clean},
      {"semicolons and decimal commas",
       "queued_at;duration_seconds;label\n04.03.2026 09:30;1.250,5;linux\n13.03.2026 21:05:07;60,0;linux,gpu"},
      {"byte-order mark, title, empty rows and CRLF",
       "\xEF\xBB\xBF[Export] Jobs, March,,\r\n,,\r\n" + std::string(trim(header)) +
           "\r\n\r\n2026-03-04 09:30:00,1250.5,linux\r\n,,\r\n2026-03-13 21:05:07,60,\"gpu,linux\"\r\n,,\r\n"},
      {"other case, order and columns, unsorted",
       "Label\tRepo\tDuration (seconds)\tQueued At\rLinux, GPU\ta\t60\t3/13/26 9:05:07 PM\r"
       "LINUX\tb\t1,250.50\t3/4/26 9:30 AM\r"},
      {"a separator line, quotes and spaces",
       "sep=;\n\"queued_at\"; \"duration_seconds\"; \"label\";\n\"04/03/2026 09:30\" ; 1\xC2\xA0"
       "250,5 ; linux\xC2\xA0;\n13/03/2026 21:05:07;0:01:00;\"[\"\"gpu\"\", \"\"linux\"\"]\";\n"},
      {"Windows-1252, and a line end in a heading",
       "Jobs on 27\" screens, \"x\nqueued_at;\"Duration\n(seconds)\";label\n04.03.2026 09:30;1\xA0"
       "250,5;linux\n13.03.2026 21:05:07;60;linux,gpu"},
      {"quotes and backslashes in another column",
       "name,queued_at,duration_seconds,label\n27\" C:\\,2026-03-04 09:30,1250.5,linux\n"
       "\"a \"\"b\"\", \\\",2026-03-13 21:05:07,60,\"gpu,linux\""},
      {"joined files, a comment and a sum", rows("1772616600,1.2505E+03,linux\n# second half\n") +
                                                rows("1773435907000,0m 60s,\"gpu,linux\"\nTotal,1310.5,\n")},
  };
  for (const auto& [name, text] : cases) EXPECT_EQ(read_back(text), clean) << name;
}

TEST(TraceCsv, Utf16IsRead) {
  for (const bool is_little : {true, false}) {
    std::string bytes;
    for (const char16_t unit :
         std::u16string(u"\uFEFFqueued_at\tduration_seconds\tlabel\r\n2026-03-04 09:30\t5\tä😀😀😀😀")) {
      bytes += static_cast<char>(is_little ? unit & 0xFFU : unit >> 8U);
      bytes += static_cast<char>(is_little ? unit >> 8U : unit & 0xFFU);
    }
    EXPECT_EQ(read_back(bytes), rows("2026-03-04T09:30:00Z,5,ä😀😀😀😀\n"));
  }
}

TEST(TraceCsv, SpellingsOfOneMoment) {
  for (const std::string_view spelling : {"2026-03-18T21:30:00Z",
                                          "2026-03-18t21:30:00.000000z",
                                          "2026-03-18 21:30",
                                          "2026/3/18 21:30:00 UTC",
                                          "2026-03-18T23:30:00+02:00",
                                          "2026-03-18 16:00:00 -0530",
                                          "2026-03-18 22:30:00+01",
                                          "20260318T213000Z",
                                          "20260318213000",
                                          "18.03.2026 21.30",
                                          "18-03-2026 21:30",
                                          "3/18/2026 9:30:00\xE2\x80\xAFPM",
                                          "18-Mar-26 21:30",
                                          "2026-03-18 9:30 p.m.",
                                          "March 18th, 2026 at 9:30pm",
                                          "Wed, 18 Mar 2026 21:30:00 GMT",
                                          "Wed Mar 18 21:30:00 UTC 2026",
                                          "Wed Mar 18 2026 22:30:00 GMT+0100 (Central European Time)",
                                          "2026-03-18 22:30:00 +0100 CET",
                                          "2026-03-18 21:30:00,000",
                                          "Wed Mar 18 22:30:00 2026 +0100",
                                          "Wed 18 Mar 21:30:00 UTC 2026",
                                          "2026-03-19 01:30:00 +0400 +04",
                                          "2026. 3. 18. 21:30:00",
                                          "18 Mar. 2026 21:30",
                                          "21:30 18/03/2026",
                                          "18 March 2026 23:30 GMT+2",
                                          "Wednesday, March 18, 2026 9:30 PM",
                                          "1773869400",
                                          "1773869400000",
                                          "1,773,869,400",
                                          "46099.89583",
                                          "46099,8958333333"})
    EXPECT_EQ(read_back(rows(formatted("\"{}\",1,a", spelling))), rows("2026-03-18T21:30:00Z,1,a\n")) << spelling;
  EXPECT_EQ(read_back(rows("3/18/2026 12:05:00.25 AM,0.5,a")), rows("2026-03-18T00:05:00.250Z,0.5,a\n"));
}

TEST(TraceCsv, AFlagSettlesWhatTheFileLeavesOpen) {
  using enum TraceOptions::DateOrder;
  const std::string date = rows("03/04/2026 10:00,1,a");
  EXPECT_THAT(read_back(date), HasSubstr("t: row 2: queued_at \"03/04/2026 10:00\" is ambiguous"));
  EXPECT_EQ(read_back(date, {.date_order = day_first}), rows("2026-04-03T10:00:00Z,1,a\n"));
  EXPECT_EQ(read_back(date, {.date_order = month_first}), rows("2026-03-04T10:00:00Z,1,a\n"));
  EXPECT_THAT(read_back(rows("13/04/2026 10:00,1,a"), {.date_order = month_first}), HasSubstr("--date-order"));

  const std::string number = "queued_at;duration_seconds;label\n2026-03-04 10:00;1.250;a\n";
  EXPECT_THAT(read_back(number), HasSubstr("row 2: duration_seconds \"1.250\" is ambiguous"));
  EXPECT_THAT(read_back(number, {.decimal_mark = '.'}), HasSubstr(",1.25,"));
  EXPECT_THAT(read_back(number, {.decimal_mark = ','}), HasSubstr(",1250,"));
  EXPECT_THAT(read_back(number + "2026-03-04 11:00;7,5;a"), HasSubstr(",1250,"));
  EXPECT_THAT(read_back(rows("2026-03-04 10:00,1.250,a")), HasSubstr(",1.25,"));

  const std::string zones = rows("2026-07-01T10:00:00+02:00,1,a\n2026-07-01 11:00,1,a");
  EXPECT_THAT(read_back(zones), HasSubstr("row 3: queued_at \"2026-07-01 11:00\" has no offset, unlike row 2"));
  EXPECT_EQ(read_back(zones, {.zone = std::chrono::locate_zone("Europe/Berlin")}),
            rows("2026-07-01T08:00:00Z,1,a\n2026-07-01T09:00:00Z,1,a\n"));
}

TEST(TraceCsv, AMistakeIsNamedWithItsRow) {
  const std::string first = rows("2026-03-04T09:30:00Z,1,\"two\nlines\"\n\n");
  const Case cases[] = {
      {"", "t: is empty"},
      {rows(""), "t: there are no jobs"},
      {"a,b,c\n1,2,3\n", "row 1: there is no header"},
      {"Jobs\nqueued_at;minutes;label\n", "row 2: the header has no column duration_seconds"},
      {"label,queued_at,duration_seconds,Label\n", "row 1: two columns are named label"},
      {"PK\x03\x04", "is a workbook"},
      {first + "soon,1,a", "row 4: queued_at \"soon\" is not a timestamp"},
      {first + "March 2026 09:30:00,1,a", "is not a timestamp"},
      {first + "2026111 09:30,1,a", "is not a timestamp"},
      {first + "2026-03-04 09:30:00 +100,1,a", "is not a timestamp"},
      {first + "#####,1,a", "row 4: queued_at \"#####\" is not a timestamp"},
      {first + ",1,a", "row 4: queued_at is missing"},
      {first + "2026-02-30 10:00,1,a", "row 4: queued_at \"2026-02-30 10:00\" is not a date"},
      {first + "2026-03-04 25:00,1,a", "row 4: queued_at \"2026-03-04 25:00\" is not a timestamp"},
      {first + "2026-03-04 10:00 CST,1,a", "row 4: queued_at \"2026-03-04 10:00 CST\" ends in CST"},
      {first + "26-03-04 10:00,1,a", "write the year with four digits"},
      {first + "1.77E+09,1,a", "row 4: queued_at \"1.77E+09\" has lost digits"},
      {first + "2062-03-04 10:00,1,a", "t: row 4: 2062-03-04T10:00:00Z is more than 400 days after"},
      {first + "2026-03-04 10:00,nan,a", "row 4: duration_seconds \"nan\" is not a number"},
      {first + "2026-03-04 10:00,1.2.3,a", "row 4: duration_seconds \"1.2.3\" is not a number"},
      {first + "2026-03-04 10:00,-1,a", "row 4: duration_seconds \"-1\" is negative"},
      {first + "2026-03-04 10:00,1e300,a", "a job may last up to 7 days"},
      {first + "2026-03-04 10:00,\"1,250\",a", "row 4: duration_seconds \"1,250\" is ambiguous"},
      {first + "2026-03-04 10:00,1", "row 4: label is missing"},
      {first + "2026-03-04 10:00,12,5,a", "row 4: has 4 cells, and the header has 3"},
      {first + "2026-03-04 10:00,1,\"a\n", "row 4: a quote is opened and not closed"},
      {first + std::string(max_row_bytes + 1, 'x'), "row 4: is longer than 1 MiB"},
      {rows("2026-03-04 10:00,0.014,a\n2026-03-04 10:00,0.002,a\n2026-03-04 10:00,0.1,a"), "if they are days"},
      {rows("2026-03-04,1,a\n2026-03-05,1,a"), "row 2: queued_at \"2026-03-04\" has no time of day"},
      {rows("26/03/18 09:30,1,a\n26/03/19 09:30,1,a"),
       "row 2: queued_at \"26/03/18 09:30\" seems to have its year first"},
      {rows("13/03/2026 10:00,1,a\n03/14/2026 10:00,1,a"),
       "row 3: queued_at \"03/14/2026 10:00\" has the month first, but row 2"},
  };
  for (const auto& [text, message] : cases) EXPECT_THAT(read_back(text), HasSubstr(message));
}

TEST(TraceCsv, LabelsAreLimited) {
  std::string text(header);
  for (std::size_t label = 0; label <= max_label_sets; ++label) text += formatted("1773869400,1,l{}\n", label);
  EXPECT_THAT(read_back(text), HasSubstr("row 10002: label \"l10000\" is one more than the 10000"));
}

TEST(TraceCsv, JobsOfOneMomentGetOneOrder) {
  EXPECT_EQ(read_back(rows("1773869400,2,b\n1773869400,1,b\n1773869400,3,a")),
            read_back(rows("1773869400,3,a\n1773869400,1,b\n1773869400,2,b")));
}

TEST(TraceCsv, EachFileHasItsOwnSpelling) {
  const std::string american = rows("3/4/2026 9:30,1250.5,linux\n3/13/2026 21:05:07,60,\"gpu,linux\"");
  const auto trace = read_trace({file_of("a", american), file_of("b", rows("14/3/2026 8:00,1,linux"))}, {});
  EXPECT_EQ(csv_of(trace.value()), clean + "2026-03-14T08:00:00Z,1,linux\n");
}

}  // namespace
}  // namespace berth::forecast
