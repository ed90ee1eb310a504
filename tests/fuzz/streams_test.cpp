// What the API server and GitHub send: watch streams and message envelopes.
#include "base/text.hpp"
#include "github/wire.hpp"
#include "kube/client.hpp"
#include "kube/lines.hpp"
#include "model/node.hpp"
#include "model/pod.hpp"
#include "tests/fuzz/fuzzer.hpp"

namespace berth::fuzz {
namespace {

constexpr std::string_view pod_event =
    R"({"type":"ADDED","object":{"metadata":{"name":"a","namespace":"ci","resourceVersion":"7",)"
    R"("labels":{"berth.dev/role":"runner"},"deletionTimestamp":"2026-01-02T03:04:05Z"},"spec":{"nodeName":"n",)"
    R"("priority":-10,"activeDeadlineSeconds":600,"overhead":{"cpu":"1"},"initContainers":[{"restartPolicy":"Always",)"
    R"("resources":{"requests":{"memory":"8Pi"}}}],"containers":[{"name":"runner","resources":{"requests":)"
    R"({"cpu":"500m","memory":"1Gi"}}}]},"status":{"phase":"Failed","startTime":"2026-01-02T03:04:05Z",)"
    R"("containerStatuses":[{"name":"runner","state":{"terminated":{"exitCode":7,"message":"a\n\"}"}}}]}}})";
constexpr std::string_view node_event =
    R"({"type":"MODIFIED","object":{"metadata":{"name":"n"},"spec":{"taints":[{"key":"k","effect":"NoSchedule"}]},)"
    R"("status":{"allocatable":{"cpu":"8","pods":"110"},"conditions":[{"type":"Ready","status":"True"}]}}})";

/// The reader may fall behind, so some pieces arrive before the earlier lines are taken.
std::vector<std::string> lines_in_pieces(std::string_view stream, Random& random) {
  kube::LineBuffer buffer;
  std::vector<std::string> lines;
  const std::size_t longest = std::size_t{2} << random.below(10);
  while (!stream.empty()) {
    const std::string_view piece = stream.substr(0, random.below(longest));
    stream.remove_prefix(piece.size());
    EXPECT_TRUE(buffer.append(piece));
    while (stream.empty() || random.below(4) != 0) {
      const auto line = buffer.next();
      if (!line) break;
      lines.emplace_back(*line);
    }
  }
  return lines;
}

bool check_event(const std::string& line) {
  const auto event = kube::parse_reply(line);
  if (!event) {
    EXPECT_THAT(event.error(), testing::ContainsRegex("^not (valid JSON: .+|an object)$"));
    return false;
  }
  // Depth alone must not make an event unreadable, nor change what is beside the deep value.
  const std::string deep = std::string(max_json_depth + 1, '[') + std::string(max_json_depth + 1, ']');
  const auto beside = kube::parse_reply(formatted(R"({{"event":{},"deep":{}}})", line, deep));
  EXPECT_TRUE(beside && JsonView(*beside)["event"]["type"].view() == JsonView(*event)["type"].view());

  const JsonView object = JsonView(*event)["object"];
  EXPECT_EQ(model::decode_pod(object).key.name, object["metadata"]["name"].view());
  EXPECT_EQ(model::decode_node(object).name, object["metadata"]["name"].view());
  return true;
}

TEST(Fuzz, WatchFraming) {
  run({.samples = {formatted("{}\n{}\n", pod_event, node_event), formatted("{}\r\n{}", node_event, node_event)},
       .words = {"\n", "\n\n", "\r\n", "{}\n", "\\n"},
       .runs = 5000,
       .check = [](const std::string& input, Random& random) {
         std::vector<std::string> whole_lines = split(input, '\n');
         if (!whole_lines.empty()) whole_lines.pop_back();
         EXPECT_EQ(lines_in_pieces(input, random), whole_lines);
         return !whole_lines.empty() && check_event(whole_lines.front());
       }});
}

TEST(Fuzz, WatchEvents) {
  run({.samples = {std::string(pod_event), std::string(node_event)},
       .words = {"[", "]", "{\"a\":", "}", "\"", "\\", "\\ud83d", ",", "8Pi", "1e99", "-1", "0001-01-01T00:00:00Z"},
       .runs = 5000,
       .structured = true,
       .check = [](const std::string& input, Random&) { return check_event(input); }});
}

/// All that a message decodes to, with a check of its bounds on the way.
std::string summary(const github::Answer<github::Message>& message) {
  if (!message) return message.error().message;
  std::string text = std::to_string(message->id);
  if (const auto& counts = message->news.statistics) {
    for (const int count : {counts->available_jobs, counts->assigned_jobs, counts->running_jobs,
                            counts->registered_runners, counts->busy_runners, counts->idle_runners}) {
      EXPECT_TRUE(count >= 0 && count <= 1'000'000) << count;
      text += formatted(" {}", count);
    }
  }
  for (const model::JobEvent& event : message->news.events) {
    text += formatted("\n{} {}", static_cast<int>(event.kind), event.request_id);
    for (const std::string& field : {event.job_id, event.runner_name.text(), event.owner, event.repository,
                                     event.display_name, event.event_name, event.result}) {
      EXPECT_TRUE(is_one_line(field) && field.size() < 300) << field;
      text += "|" + field;
    }
  }
  return text;
}

constexpr std::string_view items =
    R"([{"messageType":"JobAssigned","jobId":"a-1","runnerRequestId":4,"jobDisplayName":"build \ud83d\ude00",)"
    R"("scaleSetAssignTime":"2026-01-02T03:04:05.123Z"},{"MessageType":"JobCompleted","runnerName":"linux-x",)"
    R"("ownerName":"acme","repositoryName":"app","result":"succeeded","finishTime":"0001-01-01T00:00:00Z"}])";

Json envelope_of(std::string_view body) {
  return {{"messageId", 3},
          {"messageType", "RunnerScaleSetJobMessages"},
          {"statistics", {{"totalAssignedJobs", 5}, {"totalRunningJobs", 2}, {"totalIdleRunners", 1}}},
          {"body", body}};
}

bool check_envelope(const std::string& input, Random& /*random*/) {
  const Json envelope = parse_json(input).value_or(Json());
  const auto message = github::decode_message(envelope);
  // Whatever has an ID has to be acknowledged, or it blocks the queue.
  const auto id = JsonView(envelope).any_case("messageId").optional_integer();
  EXPECT_EQ(message ? std::optional(message->id) : std::nullopt, id);
  const Json marked = parse_json("\xEF\xBB\xBF" + to_text(envelope)).value_or(Json());
  EXPECT_EQ(summary(github::decode_message(marked)), summary(message));
  if (!message) {
    EXPECT_EQ(message.error().message, "GitHub sent a malformed message");
  }
  return message.has_value();
}

TEST(Fuzz, MessageEnvelopes) {
  run({.samples = {to_text(envelope_of(items)), R"({"MessageId":1,"MessageType":"Other","Statistics":null})"},
       .words = {"[", "]", "{", "}", "\"", "\\\"", "\\u0000", "\\udc00", "null", ",", "-", "JobStarted"},
       .runs = 5000,
       .structured = true,
       .check = check_envelope});
}

TEST(Fuzz, MessageItems) {
  run({.samples = {std::string(items)},
       .words = {"[", "]", "\"", "\\n", "\\u001b", "\\udc00", "\xF0\x9F", "é", ",", "JobStarted", "JobAvailable"},
       .runs = 5000,
       .structured = true,
       .check = [](const std::string& input, Random&) {
         const Json envelope = envelope_of(input);
         const auto message = github::decode_message(envelope);
         // Unreadable items cost neither the ID nor the statistics.
         EXPECT_THAT(summary(message), testing::StartsWith("3 0 5 2 0 0 1"));
         return message && !message->news.events.empty();
       }});
}

}  // namespace
}  // namespace berth::fuzz
