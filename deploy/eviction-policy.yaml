# Kubernetes ignores disruption budgets for Pending pods, and a workflow pod is Pending while it pulls its image.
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
      matchLabels: {berth.dev/protected: "true"}
      matchExpressions:
        - {key: berth.dev/role, operator: In, values: [runner, workflow, step]}
