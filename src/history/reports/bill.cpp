#include "history/reports/bill.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "base/text.hpp"

namespace berth::history {
namespace {

/// Sums that have cancelled out leave this much.
constexpr double dust = 1e-9;

std::string name_in(const Account& account, std::string_view dimension) {
  const PoolName pool(account.pool);
  if (dimension == "cluster") return pool.cluster;
  if (dimension == "pool") return pool.space + "/" + pool.name;
  if (dimension == "budget") return account.budget;
  return dimension == "repository" ? account.repository : account.workflow;
}

double amount_of(const Bill::Line& line, std::string_view resource) {
  const auto found = line.amounts.find(resource);
  return found == line.amounts.end() || std::abs(found->second) < dust ? 0 : found->second;
}

std::vector<std::string> notes_on(const Usage& usage, const Prices& prices) {
  std::set<const Prices::Rule*> used;
  std::set<std::string> unpriced;
  std::set<std::string> gratis;
  for (const Charge& charge : usage.charges) {
    used.insert(prices.rule_for(charge.account.node_labels));
    const Amounts hourly = prices.hourly_on(charge.account.node_labels);
    if (hourly.empty()) unpriced.insert(charge.account.node_labels);
    if (hourly.empty() || hourly.contains(node_hours)) continue;
    for (const auto& [resource, amount] : charge.amounts) {
      if (amount > dust && resource != job_count && resource != node_hours && !hourly.contains(resource))
        gratis.insert(printable(resource, 100));
    }
  }
  std::vector<std::string> notes;
  for (const Prices::Rule& rule : prices.nodes) {
    if (used.contains(&rule) || usage.charges.empty()) continue;
    notes.push_back(
        formatted("The prices of nodes[{}] match no node. If jobs did run on such nodes, add their labels to "
                  "--history-node-labels.",
                  &rule - prices.nodes.data()));
  }
  if (!unpriced.empty()) {
    notes.push_back(formatted("The cost leaves out {} of node without a price, such as \"{}\".",
                              counted(std::ssize(unpriced), "kind"), printable(*unpriced.rbegin())));
  }
  if (!gratis.empty())
    notes.push_back("The cost leaves out what has no price: " + join({gratis.begin(), gratis.end()}, ", ") + ".");
  return notes;
}

std::string label_of(const Bill& bill, const Bill::Line& line, std::size_t column) {
  const std::string& dimension = bill.by[column];
  if (&line == &bill.total) return column == 0 ? "(total)" : "";
  if (line.is_idle && (dimension == "repository" || dimension == "workflow")) return "(idle)";
  std::string name = line.names[column];
  if (name.empty()) name = dimension == "budget" ? "(none)" : "(unknown)";
  const bool is_marked = std::ranges::contains(bill.by, "repository") || std::ranges::contains(bill.by, "workflow");
  return printable(name) + (line.is_idle && !is_marked && column + 1 == bill.by.size() ? " (idle)" : "");
}

std::string csv_cell(std::string text, bool is_name) {
  if (is_name && text.find_first_of("=+-@") == 0) text.insert(0, "'");
  if (text.find_first_of("\",;") == std::string::npos) return text;
  return "\"" + join(split(text, '"'), "\"\"") + "\"";
}

JsonObject describe(const Bill& bill, const Bill::Line& line) {
  JsonObject object;
  for (std::size_t column = 0; column < line.names.size(); ++column)
    object[bill.by[column]] = line.names[column].empty() ? Json() : Json(line.names[column]);
  if (&line != &bill.total) object["idle"] = line.is_idle;
  object["jobs"] = std::llround(amount_of(line, job_count));
  JsonObject hours;
  for (const std::string& resource : bill.resources) hours[resource] = amount_of(line, resource);
  object["hours"] = std::move(hours);
  object["cost"] = line.cost ? Json(*line.cost) : Json();
  return object;
}

}  // namespace

std::vector<std::string> dimensions() {
  return {"repository", "workflow", "pool", "budget", "cluster"};
}

Bill make_bill(const Usage& usage, const std::vector<std::string>& by, const Prices* prices) {
  Bill bill{.from = usage.from, .to = usage.to, .by = by, .resources = {"cpu", "memory"}};
  std::map<std::pair<bool, std::vector<std::string>>, Bill::Line> lines;
  for (const Charge& charge : usage.charges) {
    if (std::ranges::all_of(charge.amounts, [](const auto& entry) { return std::abs(entry.second) < dust; })) continue;
    Bill::Line fresh{.is_idle = charge.account.is_idle};
    for (const std::string& dimension : by) fresh.names.push_back(name_in(charge.account, dimension));
    const std::optional<double> cost = prices != nullptr ? prices->cost_of(charge) : std::nullopt;
    for (Bill::Line* line : {&lines.try_emplace({fresh.is_idle, fresh.names}, fresh).first->second, &bill.total}) {
      add(line->amounts, charge.amounts);
      if (cost) line->cost = line->cost.value_or(0) + *cost;
    }
  }
  for (auto& [key, line] : lines) bill.lines.push_back(std::move(line));
  std::ranges::stable_sort(bill.lines, {}, [](const Bill::Line& line) {
    return std::tuple(line.is_idle, -line.cost.value_or(0), -amount_of(line, "cpu"));
  });
  for (const auto& [resource, amount] : bill.total.amounts) {
    if (resource != job_count && resource != node_hours && !std::ranges::contains(bill.resources, resource))
      bill.resources.push_back(resource);
  }
  bill.resources.emplace_back(node_hours);
  if (prices != nullptr) {
    bill.currency = prices->currency;
    if (bill.lines.empty()) bill.total.cost = 0;
    bill.notes = notes_on(usage, *prices);
  }
  if (usage.is_partial)
    bill.notes.emplace_back("Pools that have been deleted, or that you may not read, are left out.");
  return bill;
}

std::vector<std::vector<std::string>> to_rows(const Bill& bill, int decimals) {
  std::vector<std::vector<std::string>> rows{bill.by};
  rows.front().emplace_back("jobs");
  for (const std::string& resource : bill.resources)
    rows.front().push_back(resource + (is_in_bytes(resource) ? "-gib-hours" : "-hours"));
  if (bill.currency) rows.front().push_back(bill.currency->empty() ? "cost" : "cost-" + lowercase(*bill.currency));
  const auto add_row = [&](const Bill::Line& line) {
    std::vector<std::string>& row = rows.emplace_back();
    for (std::size_t column = 0; column < bill.by.size(); ++column) row.push_back(label_of(bill, line, column));
    row.push_back(std::to_string(std::llround(amount_of(line, job_count))));
    for (const std::string& resource : bill.resources)
      row.push_back(formatted("{:.{}f}", amount_of(line, resource), decimals));
    if (bill.currency) row.push_back(line.cost ? formatted("{:.{}f}", *line.cost, decimals) : "unknown");
  };
  std::ranges::for_each(bill.lines, add_row);
  add_row(bill.total);
  return rows;
}

std::string to_csv(const Bill& bill) {
  std::vector<std::vector<std::string>> rows = to_rows(bill, 6);
  rows.pop_back();
  std::string text;
  for (std::vector<std::string>& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column)
      row[column] = csv_cell(row[column], column < bill.by.size());
    text += join(row, ",") + "\n";
  }
  return text;
}

JsonObject describe(const Bill& bill) {
  JsonObject object{{"from", format_time(bill.from)}, {"to", format_time(bill.to)}};
  object["currency"] = bill.currency && !bill.currency->empty() ? Json(*bill.currency) : Json();
  JsonArray items;
  for (const Bill::Line& line : bill.lines) items.emplace_back(describe(bill, line));
  object["items"] = std::move(items);
  object["total"] = describe(bill, bill.total);
  object["notes"] = to_json(bill.notes);
  return object;
}

}  // namespace berth::history
