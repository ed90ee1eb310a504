#include "kube/watch.hpp"

#include <algorithm>

#include <boost/json/monotonic_resource.hpp>

#include "base/encoding.hpp"
#include "base/text.hpp"
#include "kube/lines.hpp"
#include "net/log.hpp"
#include "net/retry.hpp"

namespace berth::kube {
namespace {

/// A view whose requests fail is stale sooner than one that is merely silent.
constexpr Duration failure_patience = 5s;
/// The server ends a stream after a second at the soonest.
constexpr Duration shortest_stream = 900ms;
constexpr Duration busy_pause = 20ms;
/// One can be bad luck, and a list is costly.
constexpr int max_barren_streams = 2;
constexpr Duration forbidden_pause = 1min;
/// 2.5 million objects at the default page size.
constexpr int max_pages = 10'000;

bool needs_new_list(const Error& error) {
  return error.status == 410 || error.message.contains("Too large resource version");
}

std::unexpected<Error> malformed(std::string_view what) {
  return std::unexpected(Error{.message = formatted("the API server sent a malformed {}", what)});
}

/// An arena spares hundreds of allocations an event. A copy of any part keeps the whole arena alive, so it is only for
/// the busy kinds, which handlers decode and do not keep.
boost::json::storage_ptr storage_for(Resource resource, std::size_t text_bytes) {
  if (resource.plural != pods.plural && resource.plural != nodes.plural) return {};
  return boost::json::make_shared_resource<boost::json::monotonic_resource>(4 * text_bytes);
}

/// An object that its handler trips over must not hide the objects after it.
template <class... Arguments>
void guard(std::function<void(Arguments...)>& handler) {
  handler = [own = std::move(handler)](Arguments... arguments) {
    try {
      if (own) own(arguments...);
    } catch (...) {
      net::report_exception();
    }
  };
}

bool has_name(JsonView object) {
  return !object["metadata"]["name"].view().empty();
}

/// Anything else must not read as a list with nothing in it, which would remove every object.
bool is_list(JsonView page) {
  const JsonView items = page["items"];
  return !page["metadata"]["resourceVersion"].view().empty() && page.object().contains("items") &&
         (!items || items.json().is_array()) && std::ranges::all_of(items.array(), has_name);
}

}  // namespace

model::Key key_of(JsonView object) {
  return {object["metadata"]["namespace"].string(), object["metadata"]["name"].string()};
}

struct Watch::Stream {
  Time started = net::now();
  std::string first_version;
  LineBuffer lines;
  bool accepted = false;
  bool has_news = false;
  bool overflowed = false;
  std::optional<Answer> end;
  net::Signal changed;
};

Watch::Watch(Client* client, WatchOptions options) : client_(client), options_(std::move(options)) {
  guard(options_.on_object);
  guard(options_.on_removal);
  guard(options_.on_list);
  guard(options_.on_health);
  list_again();
}

void Watch::list_again() {
  scope_.cancel();
  scope_.spawn(net::keep_running([this] { return run(); }));
}

std::chrono::seconds Watch::stream_length() const {
  return std::max<std::chrono::seconds>(std::chrono::floor<std::chrono::seconds>(options_.stale_after / 3), 1s);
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
  const bool lacks_crd = error.not_found() && options_.resource.group_path == runner_pools.group_path;
  const std::string message =
      lacks_crd ? formatted("the cluster has no {}; run `berth install`", options_.resource.plural) : error.message;
  if (message != problem_ && (!options_.may_be_forbidden || error.status != 403))
    log::warning("cannot watch", {{"resource", options_.resource.collection(options_.space)}, {"error", message}});
  problem_ = message;
  is_refused_ = error.status == 403 || error.not_found();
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
  version_.clear();
  // The owner may not be ready for calls until its constructor has returned.
  co_await net::sleep(0s);
  net::Backoff backoff(200ms, 10s);
  while (true) {
    const Time started = net::now();
    const bool listing = version_.empty();
    const std::string resumed_at = version_;
    auto work = listing ? list() : follow();
    const Step step = co_await work;
    if (!step && !listing && needs_new_list(step.error())) {
      version_.clear();
    } else if (!step) {
      note_failure(step.error());
      if (options_.may_be_forbidden && step.error().status == 403) co_await net::sleep(forbidden_pause);
    }
    // Whatever ends at once, even well, must not spin.
    const bool lasted = net::now() - started >= shortest_stream;
    const bool is_back = step && !fresh();
    // A busy server ends a stream that has fallen behind, which is when a pause does most harm.
    const bool has_advanced = step && !listing && !version_.empty() && version_ != resumed_at;
    if (!listing && (lasted || is_back || has_advanced)) backoff.reset();
    if (step && (listing || lasted)) continue;
    const Duration pause = has_advanced ? busy_pause : backoff.next();
    co_await net::sleep(pause);
  }
}

net::Task<Watch::Step> Watch::list() {
  const Time began = net::now();
  std::set<model::Key> listed;
  std::string token;
  for (int pages = 0; pages < max_pages; ++pages) {
    const Answer page =
        co_await client_->get(path(formatted("limit={}&continue={}", options_.page_size, percent_encode(token))));
    if (!page) co_return std::unexpected(page.error());
    const JsonView metadata = JsonView(*page)["metadata"];
    if (!is_list(*page)) co_return malformed("list");
    if (!token.empty() && metadata["continue"].view() == token) break;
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
    options_.on_list(began);
    version_ = metadata["resourceVersion"].string();
    consistent_ = true;
    note_life();
    options_.on_health();
    co_return Step();
  }
  co_return std::unexpected(Error{.message = "the API server's list does not end"});
}

net::Task<> Watch::receive(Stream* stream) {
  const std::string query = formatted("watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
                                      stream_length().count(), percent_encode(version_));
  const auto take = [stream](std::string_view piece) {
    stream->overflowed = !stream->lines.append(piece);
    stream->accepted = true;
    stream->has_news = true;
    stream->changed.notify();
    return !stream->overflowed;
  };
  stream->end = co_await client_->stream(path(query), stream_length() * 2, take);
  stream->changed.notify();
}

net::Task<Watch::Step> Watch::follow() {
  Stream stream{.first_version = version_};
  net::Scope request([&stream](const std::string& what) {
    stream.end = std::unexpected(Error{.message = what});
    stream.changed.notify();
  });
  request.spawn(receive(&stream));
  const Step step = co_await consume(&stream);
  judge(stream, step);
  co_return step;
}

net::Task<Watch::Step> Watch::consume(Stream* stream) {
  while (true) {
    if (!stream->has_news && !stream->end) co_await stream->changed.wait();
    if (stream->has_news && !fresh()) {
      version_.clear();
      co_return Step();
    }
    while (const auto line = stream->lines.next()) {
      if (const Step applied = apply(*line); !applied) co_return applied;
    }
    if (std::exchange(stream->has_news, false)) note_life();
    if (stream->overflowed) {
      version_.clear();
      co_return std::unexpected(
          Error{.message = formatted("a watch event is larger than {} bytes", LineBuffer::max_line_bytes)});
    }
    if (stream->end) co_return stream->end->transform([](const Json&) {});
  }
}

/// An accepted stream counts as a sign of life, so a server or proxy that accepts streams and never passes an event on
/// would leave an old view looking fresh. A cut in mid-stream is no such sign: load balancers cut idle connections.
void Watch::judge(const Stream& stream, const Step& step) {
  if (!stream.accepted) return;
  const Duration length = net::now() - stream.started;
  const bool troubled = length < shortest_stream || (!step && (step.error().status != 0 || length > stream_length()));
  const bool barren = troubled && version_ == stream.first_version;
  barren_streams_ = barren ? std::min(barren_streams_ + 1, max_barren_streams) : 0;
  if (barren_streams_ == max_barren_streams) version_.clear();
}

Watch::Step Watch::apply(std::string_view line) {
  if (trim(line).empty()) return {};
  const Result<Json> parsed = parse_reply(line, storage_for(options_.resource, line.size()));
  const JsonView event = parsed ? JsonView(*parsed) : JsonView();
  const std::string_view type = event["type"].view();
  const JsonView object = event["object"];
  if (type == "ERROR") {
    const auto status = std::clamp<std::int64_t>(object["code"].integer(500), 400, 599);
    return std::unexpected(decode_error(static_cast<int>(status), to_text(object.json())));
  }
  const bool is_change = (type == "ADDED" || type == "MODIFIED" || type == "DELETED") && has_name(object);
  if ((!is_change && type != "BOOKMARK") || object["metadata"]["resourceVersion"].view().empty()) {
    // Resuming would bring the same event again.
    version_.clear();
    return malformed("watch event");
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
