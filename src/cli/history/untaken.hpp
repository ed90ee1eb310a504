#pragma once

#include "history/reports/reference.hpp"
#include "kube/client.hpp"

// What the records cannot tell of a run: the jobs that Berth has not been given.
namespace berth::cli {

/// Jobs of one run that ask for the same labels and are in the same state.
struct Untaken {
  struct Taker {
    std::string pool;
    std::string state;
    std::string summary;
    std::vector<std::string> remedies;
  };

  /// Both are empty if GitHub could not be asked.
  std::vector<std::string> names;
  std::vector<std::string> labels;
  std::string verdict;
  std::vector<Taker> pools;
};

struct RunView {
  history::Reference job;
  /// Oldest first.
  std::vector<history::Record> records;
  /// The number in the job's URL has been looked up.
  bool is_resolved = false;
  std::vector<Untaken> untaken;
  std::vector<std::string> notes;
};

/// Asks GitHub, with the credentials of a pool that serves the repository if the user may read those. It narrows the
/// records to the job that a URL names, and adds the jobs without one.
net::Task<> complete(kube::Client* client, std::string space, RunView* run);

std::string in_words(const Untaken& job);
JsonObject describe(const Untaken& job);

}  // namespace berth::cli
