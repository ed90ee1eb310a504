// What to do about each reason that a condition can have.

#include <algorithm>
#include <array>

#include "base/text.hpp"
#include "explain/steps.hpp"

namespace berth::explain {
namespace {

struct Remedy {
  /// With spaces between.
  std::string_view reasons;
  std::string_view text;
};

constexpr auto remedies = std::to_array<Remedy>({
    {"Deleting", "Wait: running jobs end first, and then the pool goes."},
    {"Progressing", "Wait for the rollout. If it stalls, `kubectl describe` the workers that are not ready."},
    {"ClusterViewStale",
     "Restore the operator's connection to the API server, and its rights. `berth doctor` checks both."},
    {"InvalidSpec",
     "Correct the field that the message names. `berth plan -f FILE` checks a pool before it is applied."},
    {"TemplateRejected ApplyRejected RunnerRefused",
     "Change the template, or create or change what the message names. `berth render --pods` prints the pods."},
    {"PlaceholderRejected PlaceholderRefused",
     "Let the policy that the message names admit placeholders, or set reserve.image and reserve.priorityClassName to "
     "what it allows. `berth render --pods` prints them, and `berth install` adds a missing class."},
    {"PlaceholderDiffers",
     "Have the webhook that changes the pod treat placeholders alike: they differ in their image, and in the label "
     "berth.dev/role."},
    {"StorageClassMissing", "Create the StorageClass, or name another in the volume's storageClassName."},
    {"VolumesMissing", "Create PersistentVolumes of that class, or name a class that makes them."},
    {"VolumeRejected", "Request what the LimitRange allows, or change that."},
    {"VolumePending", "See why with `kubectl describe persistentvolumeclaim`. The claim is named after the runner."},
    {"AtVolume", "Give each runner an ephemeral volume, or use a claim that is not ReadWriteOncePod."},
    {"VolumeClaimMissing", "Create the PersistentVolumeClaim in the pool's namespace, or take it out of the template."},
    {"NodeFailing",
     "Repair or drain the node that the message names. Berth uses others, and tries it again by itself."},
    {"ComparingNodes", "Wait: Berth tries another node, to tell a bad node from a bad template."},
    {"SetupFailed ApplyFailed", "Berth tries again. If it lasts, check the operator's rights with `berth doctor`."},
    {"ApiServerFailed",
     "Berth tries again. If it lasts, check the API server and the admission webhooks that it calls."},
    {"StoreUnavailable",
     "Jobs run all the same. Look at the history's pod and its volume claim, or at the database that --history names."},
    {"NoRequests", "Give the template's containers CPU and memory requests."},
    {"NoCommonArchitecture", "Use images that share an architecture. `berth arch IMAGE` lists an image's."},
    {"NameTaken", "Rename the pool, or delete the Deployment that has its name."},
    {"NoSession",
     "Wait for the session to open. If it does not, `berth doctor` checks that an operator runs, and the way to "
     "GitHub."},
    {"SecretMissing SecretInvalid",
     "Put github_token, or the three github_app_* keys, in the Secret or the vault that spec.github names."},
    {"VaultUnavailable",
     "Berth tries again. If it lasts, check spec.github.vault, its login and the way to the vault."},
    {"VaultRefused",
     "Create the entry in the vault, let the login read it, and give it any metadata that the message names."},
    {"VaultNotAllowed",
     "Add the address to the chart's vaults, or give spec.github.vault a secretName to sign in with."},
    {"SecretNotShared",
     "Add what the message names to the Secret's annotations, or create it in spec.github.secretNamespace with them."},
    {"CredentialsExposed", "Run the commands in the message. `berth doctor --checks=credentials` prints them too."},
    {"HooksLackRights", "Grant the rights that the message lists, or leave serviceAccountName out and Berth will."},
    {"UnsafeNamespace", "Create the pool in a namespace other than Berth's own."},
    {"CredentialsUnchecked", "Let the operator create subjectaccessreviews; `berth doctor` lists what it lacks."},
    {"InternalError", "Wait: the pool starts again by itself. If it lasts, report the message as a bug."},
    {"ProxyInvalid", "Correct spec.github.proxy, or the Secret that it names."},
    {"CABundleInvalid", "Put PEM certificates in the ConfigMap that spec.github.caBundle names."},
    {"CredentialsRejected",
     "Check spec.github.url. If it is right, renew the credentials in the pool's Secret, with the right to manage "
     "self-hosted runners."},
    {"RateLimited", "Wait for GitHub's limit to reset. A GitHub App has a limit of its own, unlike a shared token."},
    {"GitHubUnavailable GitHubError RegistrationFailed",
     "Berth tries again. If it lasts, check spec.github and the way to GitHub with `berth doctor`."},
    {"ScaleSetClaimed", "Give one of the two pools another spec.github.scaleSetName."},
    {"SessionConflict", "Stop the other listener of this scale set, such as ARC's, or wait for its session to expire."},
    {"RunnerFailed",
     "Correct the runner's image, command, limits or volumes in spec.template. The pool's Events have each failure."},
    {"RunnerNeverRegistered", "Let runner pods reach GitHub: check their network policy, proxy and certificates."},
    {"RunnerOutdated RunnerAging", "Use a newer runner image in spec.template."},
    {"Reserving", "Wait: the placeholders are being scheduled, or are pulling their images."},
    {"Unschedulable", "Add nodes that suit the pods, or request less."},
    {"ScaleUpDelayed", "Wait for room to come free, or shorten scaleUpDelay."},
    {"QuotaExceeded FailedCreate",
     "Raise the namespace's ResourceQuota, or have each job use less of it. `kubectl describe quota -A` leaves out "
     "what is set aside for idle slots' jobs and for workers' replacements."},
    {"Yielding AtFairShare SharingQuota",
     "Add room, or give the pool a larger part of it with spec.share. Under a Budget, that Budget's weight decides."},
    {"AwaitingIdleRoom", "Wait: GitHub may give the other pool a job for that room until its poll ends."},
    {"ClearingNode", "Wait for those jobs to end; none is evicted. More nodes would spare the wait."},
    {"AwaitingLook", "Give the pool a source of demand, such as demand.poll, and it learns of a job at once."},
    {"HeldByWorkers", "Add nodes, or give that WorkerPool fewer replicas. No worker is evicted."},
    {"AtBudget",
     "Have that Budget's spec.max raised. `kubectl get budgets -o yaml` shows its use, and who waits. Pending slots "
     "count, so `berth explain` on a pool that is named may show that no node fits it."},
    {"NoNodeFound",
     "Add a node that fits the pool's pods, or lower their requests. A higher limit alone would start no job."},
    {"RegistrationLimit",
     "Wait: jobs stay queued at GitHub until their runners can be registered. Each repository and organisation has a "
     "limit of its own; if yours is higher, set --registration-limit."},
    {"PollFailing",
     "Check demand.poll.repositories, and let the credentials read their Actions. Until then the pool probes."},
    {"LostJobsCounted", "Wait for GitHub to give up on the jobs whose runners died, or cancel their workflow runs."},
    {"NodeNotReady", "Wait: the runner is replaced once its node has been away for a minute."},
    {"PlaceholderNotStarting",
     "Make the image that the message names available to the nodes. Placeholders pull reserve.image, the runner's "
     "image "
     "and those in reserve.prepull."},
    {"AtMaxRunners", "Raise spec.maxRunners."},
    {"AtCeiling NoRoom",
     "Add fixed nodes, request less, or raise sizing.usablePercent or the maximum in placement.burst. `berth plan` "
     "shows the arithmetic."},
    {"AtReserveMax", "Raise spec.reserve.max."},
    {"MetricsUnavailable", "Install or repair metrics-server. Until then the ceiling stays at autoscale.floor."},
    {"LookUpFailed",
     "Let the operator reach the registry, with the pod's pull secrets. `berth arch IMAGE` tries that."},
    {"DoesNotOutrank", "Give the template a priority class above its placeholder's."},
    {"WorkflowPodPending RoomLost",
     "Berth reserves again. To keep other pods out of a job's room, use the protected priority classes."},
    {"StepPodPending", "Set reserve.containerSteps, so that each slot holds room for a step's pod."},
    {"FeedFailing", "Repair the service at demand.feed.url, or its token. Until then the pool keeps a larger spare."},
    {"WebhookSecretMissing", "Create the Secret that demand.webhook.secretName names."},
    {"WebhookNotServed", "Start the operator with a free --job-webhook-addr."},
});

}  // namespace

std::string remedy_for(std::string_view reason) {
  for (const Remedy& remedy : remedies) {
    if (std::ranges::contains(split(remedy.reasons, ' '), reason)) return std::string(remedy.text);
  }
  return "Read the pool's Events with `kubectl describe`, and the operator's log.";
}

}  // namespace berth::explain
