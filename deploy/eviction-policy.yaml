# Kubernetes ignores disruption budgets for Pending pods, and a workflow pod is Pending while it pulls its image.
# An idle runner on a node of Karpenter's is in no budget, and stays until Berth has deregistered it.
# An eviction names only its pod, so the pods come in as parameters. Berth's webhook is asked first, where it runs.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: berth-starting-pods
spec:
  failurePolicy: Ignore
  paramKind: {apiVersion: v1, kind: Pod}
  matchConstraints:
    resourceRules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/eviction], operations: [CREATE]}
  validations:
    - expression: >-
        params.metadata.name != request.name || params.status.phase != 'Pending' ||
        has(params.metadata.deletionTimestamp)
      reason: Forbidden
      message: the pod is starting, and may already have a job; try again once it runs
    - expression: >-
        params.metadata.name != request.name || params.metadata.labels['berth.dev/protected'] != 'idle' ||
        params.status.phase != 'Running' || has(params.metadata.deletionTimestamp)
      reason: Forbidden
      message: the runner may have just taken a job; Berth removes it once its node is cordoned or tainted
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: berth-starting-pods
spec:
  policyName: berth-starting-pods
  validationActions: [Deny]
  paramRef:
    parameterNotFoundAction: Allow
    selector:
      matchExpressions:
        - {key: berth.dev/protected, operator: In, values: ["true", idle]}
        - {key: berth.dev/role, operator: In, values: [runner, workflow, step]}
