// The page of `berth simulate --report` in headless Chromium. page.cjs plays the reader.
#include <filesystem>

#include <gmock/gmock.h>

#include "net/files.hpp"
#include "net/loop.hpp"
#include "net/process.hpp"

namespace berth::forecast {
namespace {

void run(std::vector<std::string> words) {
  const auto output = net::run_until_done(
      net::run_command({.words = std::move(words), .timeout = 380s, .errors = net::Errors::captured}));
  ASSERT_TRUE(output) << output.error();
  ASSERT_EQ(output->exit_code, 0) << output->text;
}

TEST(Report, ShowsItsChartsInLightAndDarkAndLabelsStayText) {
  const auto folder = std::filesystem::absolute("build/screenshots");
  std::filesystem::create_directories(folder);
  const std::string trace = folder / "hostile.jsonl";
  const std::string page = folder / "report.html";
  ASSERT_TRUE(net::write_file(trace, R"json({"queued_at": "2026-01-05T10:00:00Z", "duration_seconds": 1,
    "label": "</td><img src=x onerror=\"window.hacked=1\"><script>window.hacked=1</script>&amp;"})json"));
  ASSERT_NO_FATAL_FAILURE(run({"berth", "simulate", "-f", "examples/simulate/cluster.yaml", "--trace", trace, "--trace",
                               "examples/simulate/generated-trace.csv", "--report", page, "--target-p95=60s", "--sweep",
                               "spare=0,2,4,8", "scaleUpDelay=0s,2m", "emptyFor=1m,10m"}));
  run({"scripts/web.sh", "run", "tests/browser/page.cjs", "report", "file://" + page});
}

}  // namespace
}  // namespace berth::forecast
