#include "kube/watch.hpp"

#include <algorithm>

#include <boost/json/monotonic_resource.hpp>
#include <boost/json/parse.hpp>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "kube/lines.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::kube {
namespace {

/// A view whose requests fail is stale sooner than one that is merely silent.
constexpr Duration failure_patience = 5s;

bool needs_new_list(const Error& error) {
  return error.status == 410 || error.message.contains("Too large resource version");
}

}  // namespace

model::Key key_of(JsonView object) {
  return {object["metadata"]["namespace"].string(), object["metadata"]["name"].string()};
}

struct Watch::Stream {
  LineBuffer lines;
  bool has_news = false;
  bool overflowed = false;
  std::optional<Answer> end;
  net::Signal changed;
};

Watch::Watch(Client* client, WatchOptions options) : client_(client), options_(std::move(options)) {
  scope_.spawn(run());
}

Time Watch::stale_at() const {
  const Time by_silence = heard_at_ + options_.stale_after;
  return failing_since_ ? std::min(by_silence, *failing_since_ + failure_patience) : by_silence;
}

bool Watch::fresh() const {
  return net::now() < stale_at();
}

void Watch::watch_the_clock() {
  stale_timer_.after(stale_at() - net::now() + 1ms, [this] { fresh() ? watch_the_clock() : options_.on_health(); });
}

void Watch::note_life() {
  const bool recovered = !fresh() || failing_since_;
  heard_at_ = net::now();
  failing_since_.reset();
  problem_.clear();
  if (!recovered) return;
  watch_the_clock();
  options_.on_health();
}

void Watch::note_failure(const Error& error) {
  if (error.message != problem_)
    log::warning("cannot watch",
                 {{"resource", options_.resource.collection(options_.space)}, {"error", error.message}});
  problem_ = error.message;
  failing_since_ = failing_since_.value_or(net::now());
  if (fresh()) watch_the_clock();
  options_.on_health();
}

std::string Watch::path(std::string_view query) const {
  std::string text = formatted("{}?{}", options_.resource.collection(options_.space), query);
  if (!options_.label_selector.empty()) text += "&labelSelector=" + percent_encode(options_.label_selector);
  if (!options_.field_selector.empty()) text += "&fieldSelector=" + percent_encode(options_.field_selector);
  return text;
}

net::Task<> Watch::run() {
  // The owner may not be ready for calls until its constructor has returned.
  co_await net::sleep(0s);
  net::Backoff backoff(200ms, 10s);
  while (true) {
    const Time started = net::now();
    const bool listing = version_.empty();
    auto work = listing ? list() : follow();
    const Step step = co_await work;
    if (!step && needs_new_list(step.error())) {
      version_.clear();
    } else if (!step) {
      note_failure(step.error());
    }
    // Whatever ends at once, even well, must not spin.
    const bool lasted = net::now() - started >= 900ms;
    if (step && !listing && lasted) backoff.reset();
    if (!step || (!listing && !lasted)) co_await net::sleep(backoff.next());
  }
}

net::Task<Watch::Step> Watch::list() {
  std::set<model::Key> listed;
  std::string token;
  while (true) {
    const Answer page =
        co_await client_->get(path(formatted("limit={}&continue={}", options_.page_size, percent_encode(token))));
    if (!page) co_return std::unexpected(page.error());
    const JsonView metadata = JsonView(*page)["metadata"];
    if (metadata["resourceVersion"].view().empty())
      co_return std::unexpected(Error{.message = "the API server's reply is not a list"});
    consistent_ = false;
    for (const JsonView object : JsonView(*page)["items"].array()) {
      known_.insert(*listed.insert(key_of(object)).first);
      options_.on_object(object, true);
    }
    token = metadata["continue"].string();
    if (!token.empty()) continue;

    for (const model::Key& key : std::exchange(known_, std::move(listed))) {
      if (!known_.contains(key)) options_.on_removal(key);
    }
    version_ = metadata["resourceVersion"].string();
    consistent_ = true;
    note_life();
    options_.on_health();
    co_return Step();
  }
}

net::Task<> Watch::receive(Stream* stream) {
  const auto seconds =
      std::max<std::chrono::seconds>(std::chrono::floor<std::chrono::seconds>(options_.stale_after / 3), 1s);
  const std::string query = formatted("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                                      seconds.count(), percent_encode(version_));
  const auto take = [stream](std::string_view piece) {
    stream->overflowed = !stream->lines.append(piece);
    stream->has_news = true;
    stream->changed.notify();
    return !stream->overflowed;
  };
  stream->end = co_await client_->stream(path(query), Duration(seconds) * 2, take);
  stream->changed.notify();
}

net::Task<Watch::Step> Watch::follow() {
  Stream stream;
  net::Scope request;
  request.spawn(receive(&stream));
  while (true) {
    if (!stream.has_news && !stream.end) co_await stream.changed.wait();
    while (const auto line = stream.lines.next()) {
      if (const Step applied = apply(*line); !applied) co_return applied;
    }
    if (std::exchange(stream.has_news, false)) note_life();
    if (stream.overflowed) {
      version_.clear();
      co_return std::unexpected(
          Error{.message = formatted("a watch event is larger than {} bytes", LineBuffer::max_line_bytes)});
    }
    if (stream.end) co_return stream.end->transform([](const Json&) {});
  }
}

Watch::Step Watch::apply(std::string_view line) {
  if (trim(line).empty()) return {};
  // Events are the hot path, and each is dropped straight after: one arena serves it.
  boost::json::monotonic_resource arena(line.size() * 3);
  boost::json::parse_options limits;
  limits.max_depth = max_json_depth;
  boost::system::error_code error;
  const Json event = boost::json::parse(line, error, &arena, limits);
  const std::string_view type = JsonView(event)["type"].view();
  const JsonView object = JsonView(event)["object"];
  if (type == "ERROR")
    return std::unexpected(decode_error(static_cast<int>(object["code"].integer(500)), to_text(object.json())));
  if (object["metadata"]["resourceVersion"].view().empty()) {
    // Resuming would bring the same event again.
    version_.clear();
    return std::unexpected(Error{.message = "the API server sent a malformed watch event"});
  }

  version_ = object["metadata"]["resourceVersion"].string();
  if (type == "BOOKMARK") return {};
  const model::Key key = key_of(object);
  // A deleted object's last state may be news too.
  options_.on_object(object, false);
  if (type == "DELETED") {
    known_.erase(key);
    options_.on_removal(key);
  } else {
    known_.insert(key);
  }
  return {};
}

}  // namespace berth::kube
