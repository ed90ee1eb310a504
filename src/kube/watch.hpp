#pragma once

#include <set>

#include "kube/client.hpp"

namespace berth::kube {

struct WatchOptions {
  Resource resource;
  /// Empty for the whole cluster.
  std::string space;
  std::string label_selector;
  std::string field_selector;
  /// The view is stale after this long without a sign of life from the server.
  Duration stale_after = 30s;
  int page_size = 250;
  /// An installation may withhold the right, which is then worth no warning.
  bool may_be_forbidden = false;

  /// An object was added or changed. `listed`: it comes from a list, so the change may be old.
  std::function<void(JsonView object, bool listed)> on_object;
  std::function<void(const model::Key&)> on_removal;
  /// A list has been applied whole. It holds all that existed throughout, from when it was asked for.
  std::function<void(Time began)> on_list;
  /// consistent(), fresh() or problem() may have changed.
  std::function<void()> on_health;
};

/// Follows a collection: lists it in pages, then watches from there. A closed stream resumes at the last version or
/// bookmark. A version that the server has forgotten leads to a new list, and so does a stale view: a stream does not
/// say when it has caught up.
///
/// A quiet stream cannot be told from a dead one, so each asks the server to end it after a third of `stale_after`.
/// One that outlasts that is dead. Streams that are accepted and then bring nothing but trouble lead to a new list too.
class Watch {
 public:
  Watch(Client* client, WatchOptions options);

  /// Has every object told again. Not to be called from a handler.
  void list_again();

  /// A list has been applied whole, and no other is under way.
  [[nodiscard]] bool consistent() const { return consistent_; }
  [[nodiscard]] bool fresh() const;
  /// The server has said that there is no such kind, or that it may not be read.
  [[nodiscard]] bool is_withheld() const { return !problem_.empty() && is_refused_; }
  /// The last error, until a request succeeds.
  [[nodiscard]] const std::string& problem() const { return problem_; }

 private:
  using Step = std::expected<void, Error>;
  struct Stream;

  net::Task<> run();
  net::Task<Step> list();
  net::Task<Step> follow();
  net::Task<> receive(Stream* stream);
  net::Task<Step> consume(Stream* stream);
  Step apply(std::string_view line);
  void judge(const Stream& stream, const Step& step);

  [[nodiscard]] std::string path(std::string_view query) const;
  [[nodiscard]] std::chrono::seconds stream_length() const;
  [[nodiscard]] Time stale_at() const;
  void note_life();
  void note_failure(const Error& error);
  void watch_the_clock();

  Client* client_;
  WatchOptions options_;
  /// Empty: a list is needed.
  std::string version_;
  std::set<model::Key> known_;
  bool consistent_ = false;
  int barren_streams_ = 0;
  Time heard_at_;
  std::optional<Time> failing_since_;
  std::string problem_;
  bool is_refused_ = false;
  net::Timer stale_timer_;
  net::Scope scope_;
};

model::Key key_of(JsonView object);

}  // namespace berth::kube
