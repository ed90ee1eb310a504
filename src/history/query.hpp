#pragma once

#include "history/charge.hpp"

// What is asked of a store and what it answers, here or over HTTP.
namespace berth::history {

/// Whatever is empty or unset narrows nothing.
struct Query {
  static constexpr std::int64_t most_records = 2000;

  /// The only pools that the asker may see, as CLUSTER/NAMESPACE/NAME.
  std::optional<std::vector<std::string>> allowed;
  std::string cluster;
  std::string space;
  std::string pool;
  std::string repository;
  std::optional<Time> since;
  std::optional<Time> until;

  // For records only.
  std::int64_t run = 0;
  std::string runner;
  std::string job;
  /// Part of the repository, the workflow or the name, in any letter case.
  std::string text;
  std::string outcome;
  /// The name of a Cause, or "any".
  std::string cause;
  bool only_open = false;
  std::int64_t limit = 100;
  /// From the page before.
  std::string cursor;

  /// For usage only: of "cluster", "pool", "budget", "repository" and "workflow", those that get lines of their own.
  std::vector<std::string> by;

  [[nodiscard]] bool covers(const std::string& whole_name) const;
};

/// Newest first.
struct Page {
  std::vector<Record> records;
  /// Empty on the last.
  std::string cursor;
};

/// The period is the one asked for, widened to whole hours, or far back to whole days.
struct Usage {
  Time from;
  Time to;
  std::vector<Charge> charges;
  /// More pools were asked about than the reader's tickets may cover.
  bool is_partial = false;
};

/// Stored whole or not at all, and only once however often it is sent.
struct Batch {
  /// One process, and a number that rises with each of its batches.
  std::string writer;
  std::int64_t sequence = 0;
  std::vector<Record> records;
  std::vector<Charge> idle;
  /// The dashboard's, by CLUSTER/NAMESPACE/NAME.
  JsonObject charts;
};

JsonObject encode(const Query& query);
JsonObject encode(const Page& page);
JsonObject encode(const Usage& usage);
JsonObject encode(const Batch& batch);
Query decode_query(JsonView object);
Page decode_page(JsonView object);
Usage decode_usage(JsonView object);
Batch decode_batch(JsonView object);

}  // namespace berth::history
