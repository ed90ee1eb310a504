# What `berth run --components=arch` needs. The end-to-end tests run it with these rights and no others.
# With --arch-namespaces, berth-arch can be bound in each of them instead of cluster-wide.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-arch
rules:
  # Pull secrets are read by name, and never listed.
  - {apiGroups: [""], resources: [secrets, serviceaccounts], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
---
# This role and the next are for a certificate that Berth issues itself. With --cert-dir, leave them out.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-arch-registration
rules:
  # To learn the names that the certificate must bear, and to set caBundle.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [mutatingwebhookconfigurations]
    resourceNames: [berth-arch]
    verbs: [list, watch, patch]
---
# Bind it in Berth's own namespace only.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-arch-certificate
rules:
  - {apiGroups: [""], resources: [secrets], resourceNames: [berth-arch-tls], verbs: [list, watch, patch]}
  # RBAC cannot limit a create by name.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
---
# Only for --evict-incompatible-pods.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: berth-arch-eviction
rules:
  - {apiGroups: [""], resources: [pods], verbs: [list, watch]}
  - {apiGroups: [""], resources: [pods/eviction], verbs: [create]}
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
