# Every right that Berth has, by role. templates/rbac.yaml says when and where each role is bound.
nodes:
  - {apiGroups: [""], resources: [nodes], verbs: [list, watch]}
  - {apiGroups: [metrics.k8s.io], resources: [nodes], verbs: [list]}

# To notice when pods are admitted differently, and where their volumes can be used.
admission:
  - {apiGroups: [""], resources: [namespaces], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumes], verbs: [get, list]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses, csinodes], verbs: [list, watch]}
  - {apiGroups: [node.k8s.io], resources: [runtimeclasses], verbs: [list, watch]}
  - {apiGroups: [scheduling.k8s.io], resources: [priorityclasses], verbs: [list, watch]}
  - apiGroups: [admissionregistration.k8s.io]
    resources:
      - mutatingwebhookconfigurations
      - validatingwebhookconfigurations
      - validatingadmissionpolicies
      - validatingadmissionpolicybindings
    verbs: [list, watch]

budgets:
  - {apiGroups: [berth.dev], resources: [budgets], verbs: [list, watch]}
  - {apiGroups: [berth.dev], resources: [budgets/status], verbs: [patch]}

pools:
  # Patching a pool sets its finalizer.
  - {apiGroups: [berth.dev], resources: [runnerpools], verbs: [get, list, watch, patch]}
  - {apiGroups: [berth.dev], resources: [workerpools], verbs: [list, watch]}
  - {apiGroups: [berth.dev], resources: [runnerpools/status, workerpools/status], verbs: [patch]}
  # Each WorkerPool has one.
  - {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, patch]}
  # The templates that a pool's slots stand for.
  - {apiGroups: [apps], resources: [controllerrevisions], verbs: [list, create, delete]}
  # For the end of a crashed runner's log.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
  # For autoscale, and for jobs' peak use.
  - {apiGroups: [metrics.k8s.io], resources: [pods], verbs: [list]}
  # Other people's pods are watched for the room that they take.
  - {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, patch, delete, deletecollection]}
  # To nominate a pinned pod, which keeps other placeholders out of its room.
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  # Credentials are watched by name, and each runner gets a Secret.
  - {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, delete, deletecollection]}
  - {apiGroups: [""], resources: [configmaps, limitranges, resourcequotas], verbs: [list, watch]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [serviceaccounts], verbs: [get, list, watch, create, patch, delete]}
  # Where owners' rights are enforced, giving an object a new owner takes the right to delete it.
  - {apiGroups: [policy], resources: [poddisruptionbudgets], verbs: [list, watch, create, patch, delete]}

access-reviews:
  # To learn whether a job's account can reach credentials, and has what the hooks need.
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}

# The template adds the right to get that one Secret. RBAC cannot limit a create by name.
history-key:
  - {apiGroups: [""], resources: [secrets], verbs: [create]}

credentials:
  - {apiGroups: [""], resources: [secrets], verbs: [list, watch]}

# Berth can grant the hooks only what it has itself.
container-hooks:
  - {apiGroups: [rbac.authorization.k8s.io], resources: [roles, rolebindings], verbs: [get, list, watch, create, patch, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  - {apiGroups: [""], resources: [pods/log], verbs: [get, list, watch]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, list, create, delete, deletecollection]}

node-groups:
  - {apiGroups: [berth.dev], resources: [nodegroups], verbs: [list, watch]}
  - {apiGroups: [berth.dev], resources: [nodegroups/status], verbs: [patch]}
  # To cordon an empty node, and to look at it again.
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [list, watch]}
  # For a target of another kind, grant the same as in these two rules.
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedeployments, machinesets, machinepools], verbs: [list, watch]}
  - apiGroups: [cluster.x-k8s.io]
    resources: [machinedeployments/scale, machinesets/scale, machinepools/scale]
    verbs: [get, patch]
  # Patching a Machine names it for removal.
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [list, watch, patch]}

leader-election:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch, create, patch]}

arch:
  # Pull secrets are read by name, and never listed.
  - {apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}

webhook-callers:
  # To learn the key that the API server calls with, and the names that the certificate must bear.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [berth-arch]
    verbs: [list, watch]

arch-registration:
  # To set caBundle and that key.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [berth-arch]
    verbs: [patch]

arch-certificate:
  - {apiGroups: [""], resources: [secrets], resourceNames: [berth-arch-tls], verbs: [list, watch, patch]}
  # RBAC cannot limit a create by name.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}

arch-eviction:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}

arch-nodes:
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
