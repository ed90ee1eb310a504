#pragma once

#include <set>

#include "cli/command.hpp"
#include "history/access/archive.hpp"
#include "history/reports/prices.hpp"
#include "kube/client.hpp"

// How the commands reach job records, and choose among them.
namespace berth::cli {

/// --history. Its default is $BERTH_HISTORY, which keeps a password out of the command line.
Flag history_flag(std::string help, std::string* location);
Flag reading_history_flag(std::string* location);
Flag prices_flag(std::string name, std::optional<history::Prices>* prices);
/// --history-keep and --history-max-records.
void add_retention_flags(Command& command, Duration* age, std::int64_t* records);

/// --since and --until, as 90m, 30d, a date or a time.
void add_period_flags(Command& command, history::Query* query, const std::string& usual_since);
/// Those, and --pool, --namespace, --repository and --cluster-name.
void add_query_flags(Command& command, history::Query* query, const std::string& usual_since);

inline constexpr std::string_view deleted_pools_note =
    "The operator may leave out the jobs of deleted pools, which --history reads.";

/// What the pools that the user may read say of their records.
struct Admission {
  std::string url;
  std::vector<std::string> tickets;
  std::vector<std::string> pools;
  bool covers_deleted_pools = false;
};
net::Task<Result<Admission>> seek_admission(kube::Client* client, history::Query query);

/// A simulation has the nodes of one cluster, so it cannot take the jobs of several.
Result<> check_one_cluster(const std::set<std::string>& clusters);

/// The store at `location` or, without one, the operator's. The error has been printed.
std::expected<std::unique_ptr<history::Archive>, ExitCode> open_history(const std::string& location,
                                                                        const kube::ConfigChoice& cluster,
                                                                        const history::Query& query);

}  // namespace berth::cli
