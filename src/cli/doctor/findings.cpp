#include "base/text.hpp"
#include "cli/doctor/doctor.hpp"
#include "net/loop.hpp"

namespace berth::cli {
namespace {

net::Task<> keep(net::Task<Findings> task, Findings* findings) {
  *findings = co_await task;
}

}  // namespace

Finding passed(std::string subject, std::string message) {
  return {Finding::Verdict::ok, std::move(subject), std::move(message)};
}

Finding skipped(std::string subject, std::string reason) {
  return {Finding::Verdict::skipped, std::move(subject), std::move(reason)};
}

Finding doubted(std::string subject, std::string message, std::string fix) {
  return {Finding::Verdict::warning, std::move(subject), std::move(message), std::move(fix)};
}

Finding failed(std::string subject, std::string message, std::string fix) {
  return {Finding::Verdict::failed, std::move(subject), std::move(message), std::move(fix)};
}

Finding unreadable(std::string subject, const kube::Error& error) {
  return failed(std::move(subject), "cannot be checked: " + error.message,
                error.status == 403 ? "run doctor as a user who has that right, or leave the check out with --skip"
                                    : "check the API server, and run doctor again");
}

net::Task<std::vector<Findings>> each_of(std::vector<net::Task<Findings>> tasks) {
  std::vector<Findings> results(tasks.size());
  std::vector<net::Task<>> keeping;
  keeping.reserve(tasks.size());
  for (std::size_t index = 0; index < tasks.size(); ++index)
    keeping.push_back(keep(std::move(tasks[index]), &results[index]));
  co_await net::all(std::move(keeping));
  co_return results;
}

net::Task<Findings> all_of(std::vector<net::Task<Findings>> tasks) {
  const std::vector<Findings> results = co_await each_of(std::move(tasks));
  Findings all;
  for (const Findings& findings : results) all.append_range(findings);
  co_return all;
}

std::string first_of(std::vector<std::string> names, std::size_t most) {
  if (names.size() <= most) return join(names, ", ");
  const std::size_t more = names.size() - most;
  names.resize(most);
  return formatted("{} and {} more", join(names, ", "), more);
}

}  // namespace berth::cli
