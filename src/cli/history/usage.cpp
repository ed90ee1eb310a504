// `berth usage`: who used how much, and what that cost.

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "cli/flags.hpp"
#include "cli/history/source.hpp"
#include "cli/output.hpp"
#include "history/reports/bill.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

struct UsageSettings {
  kube::ConfigChoice cluster;
  std::string location;
  history::Query query{.by = {"repository"}};
  std::optional<history::Prices> prices;
  std::string format;
};

std::string bill_in_words(const history::Bill& bill) {
  // A first look, after a few short jobs, should not be all zeros.
  const auto cpu = bill.total.amounts.find("cpu");
  auto rows = to_rows(bill, cpu == bill.total.amounts.end() || cpu->second >= 10 ? 2 : 4);
  for (std::string& heading : rows.front())
    std::ranges::transform(heading, heading.begin(),
                           [](unsigned char it) { return static_cast<char>(std::toupper(it)); });
  return formatted("From {} to {}\n\n{}", format_time(bill.from), format_time(bill.to), to_table(rows));
}

ExitCode show_usage(UsageSettings settings) {
  // Every repository has a ci.yml.
  std::vector<std::string>& by = settings.query.by;
  if (!std::ranges::contains(by, "repository") && std::ranges::contains(by, "workflow"))
    by.insert(std::ranges::find(by, "workflow"), "repository");
  const auto archive = open_history(settings.location, settings.cluster, settings.query);
  if (!archive) return archive.error();
  const auto usage = net::run_until_done((*archive)->usage(settings.query));
  if (!usage) return complain(failure, usage.error());
  const history::Bill bill = make_bill(*usage, by, settings.prices ? &*settings.prices : nullptr);
  if (settings.format != "table" && settings.format != "csv") {
    print(to_format(describe(bill), settings.format));
    return success;
  }
  print(settings.format == "csv" ? to_csv(bill) : bill_in_words(bill));
  if (settings.format == "csv" && settings.query.until)
    complain(success, formatted("from {} to {}", format_time(bill.from), format_time(bill.to)));
  if (bill.lines.empty()) complain(success, "nothing is on record for that period, pool and repository");
  for (const std::string& note : bill.notes) complain(success, note);
  return success;
}

}  // namespace

Command usage_command() {
  const auto settings = std::make_shared<UsageSettings>();
  Command command{.name = "usage", .summary = "Sum up jobs, resource-hours and cost", .action = [settings] {
                    return show_usage(*settings);
                  }};
  command.add(reading_history_flag(&settings->location));
  Flag by = list_flag("--by", join(history::dimensions(), "|"), "What gets a line of its own", &settings->query.by);
  by.choices = history::dimensions();
  command.add(std::move(by));
  command.add(prices_flag("--prices", &settings->prices));
  add_query_flags(command, &settings->query, "30d");
  command.add(output_flag({"table", "json", "yaml", "csv"}, &settings->format));
  add_cluster_flags(command, &settings->cluster);
  return command;
}

}  // namespace berth::cli
