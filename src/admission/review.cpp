#include "admission/review.hpp"

#include "base/encoding.hpp"
#include "base/text.hpp"

namespace berth::admission {
namespace {

constexpr std::string_view api_version = "admission.k8s.io/v1";
/// The API server may cut a longer one, and drops those beyond 4,096 bytes in all.
constexpr std::size_t max_warning_bytes = 500;

void copy_field(JsonView from, std::string_view key, JsonObject& to) {
  if (from[key]) to[key] = from[key].json();
}

/// "add" also replaces.
void add_change(JsonArray& patch, const std::string& path, JsonView before, JsonView after) {
  if (before.json() == after.json()) return;
  JsonObject change{{"op", after ? "add" : "remove"}, {"path", path}};
  if (after) change["value"] = after.json();
  patch.emplace_back(std::move(change));
}

Json reply(const Review& review, JsonObject response) {
  response["uid"] = review.uid;
  JsonObject body{{"apiVersion", api_version}, {"kind", "AdmissionReview"}};
  body["response"] = std::move(response);
  return body;
}

}  // namespace

Result<Review> parse_review(JsonView body) {
  if (body["apiVersion"].view() != api_version || body["kind"].view() != "AdmissionReview")
    return fail(formatted("the body is not an AdmissionReview of {}", api_version));
  const JsonView request = body["request"];
  Review review{.uid = request["uid"].string(),
                .space = request["namespace"].string(),
                .kind = request["kind"]["kind"].string(),
                .creating = request["operation"].view() == "CREATE",
                .dry_run = request["dryRun"].boolean(),
                .object = request["object"]};
  if (review.uid.empty()) return fail("the review has no request.uid");
  if (review.kind.empty()) return fail("the review has no request.kind.kind");
  if (request["operation"].view().empty()) return fail("the review has no request.operation");
  if (!request["subResource"].view().empty() || (!review.creating && request["operation"].view() != "UPDATE"))
    return review;
  const std::string_view group = request["kind"]["group"].view();
  if (review.kind == "Pod" && group.empty()) {
    review.pod = review.object;
  } else if (review.kind == "DaemonSet" && group == "apps") {
    review.pod = review.object["spec"]["template"];
    review.old_pod = request["oldObject"]["spec"]["template"];
  } else {
    return review;
  }
  if (!review.pod["spec"].json().is_object()) return fail("the review's request.object holds no pod spec");
  if (review.space.empty()) return fail("the review has no request.namespace");
  return review;
}

std::string_view reason_to_skip(const Review& review, const Reach& reach) {
  if (!review.pod) return "other kind";
  if (review.kind == "Pod" && !review.creating) return "pod update";
  // Otherwise a change of label, or a moved tag, could start a rollout.
  if (review.old_pod.json() == review.pod.json()) return "template unchanged";
  if (!reach.covers(review.space)) return "namespace";
  if (is_exempt(review.pod["metadata"]["labels"])) return "exempt label";
  if (!review.pod["spec"]["nodeName"].view().empty()) return "already bound";
  return {};
}

Draft draft_of(const Review& review, const arch::ArchPolicy& policy) {
  Draft draft;
  const JsonView metadata = review.pod["metadata"];
  if (!metadata["annotations"][model::annotation::arch_rule]) {
    draft.subject = arch::read_pod(review.pod, policy);
    // The rest of the spec is most of its bytes, and no patch touches it.
    copy_field(review.pod["spec"], "nodeSelector", object_at(draft.pod, "spec"));
    copy_field(review.pod["spec"], "affinity", object_at(draft.pod, "spec"));
  } else {
    Json whole = review.pod.json();
    draft.was_decided = arch::undo_recorded(whole.as_object());
    draft.subject = arch::read_pod(whole, policy);
    draft.pod = std::move(whole.as_object());
  }
  if (review.kind == "DaemonSet") draft.subject.kind = arch::ArchSubject::Kind::tied;
  return draft;
}

JsonArray patch_for(const Review& review, Draft draft, const arch::ArchDecision& decision) {
  // What an earlier call found for the same images is worth more than a look-up that failed.
  if (draft.was_decided && decision.incomplete() && review.old_pod &&
      arch::read_pod(review.old_pod, {}).images == draft.subject.images) {
    return {};
  }
  arch::apply_and_record(decision, draft.pod);
  const Json edited(std::move(draft.pod));
  const JsonView before = review.pod;
  const JsonView after(edited);
  const std::string root = review.kind == "DaemonSet" ? "/spec/template" : "";

  JsonArray patch;
  for (const char* field : {"nodeSelector", "affinity"})
    add_change(patch, formatted("{}/spec/{}", root, field), before["spec"][field], after["spec"][field]);
  if (before["metadata"]["annotations"]) {
    constexpr std::string_view key = model::annotation::arch_rule;
    std::string escaped(key);
    escaped.replace(key.find('/'), 1, "~1");
    add_change(patch, formatted("{}/metadata/annotations/{}", root, escaped), before["metadata"]["annotations"][key],
               after["metadata"]["annotations"][key]);
  } else if (before["metadata"]) {
    add_change(patch, root + "/metadata/annotations", {}, after["metadata"]["annotations"]);
  } else {
    add_change(patch, root + "/metadata", {}, after["metadata"]);
  }
  return patch;
}

Json allow(const Review& review, const JsonArray& patch, const std::vector<std::string>& warnings) {
  JsonObject response{{"allowed", true}};
  if (!patch.empty()) {
    response["patchType"] = "JSONPatch";
    response["patch"] = to_base64(to_text(Json(patch)));
  }
  for (const std::string& warning : warnings)
    array_at(response, "warnings").emplace_back(printable(warning, max_warning_bytes));
  return reply(review, std::move(response));
}

Json deny(const Review& review, std::string_view message) {
  return reply(review, {{"allowed", false},
                        {"status", JsonObject{{"code", 403}, {"reason", "Forbidden"}, {"message", message}}}});
}

}  // namespace berth::admission
