# Up to ten burst nodes from a Cluster API MachineDeployment. See docs/node-groups.md.
apiVersion: berth.dev/v1alpha1
kind: NodeGroup
metadata:
  name: burst
spec:
  scaleTargetRef: {apiVersion: cluster.x-k8s.io/v1beta2, kind: MachineDeployment, namespace: ci, name: burst}
  minSize: 0
  maxSize: 10
  # Copy these from a real node of the group: kubectl get node NAME -o yaml
  node:
    labels: {example.com/burst: "true"}
    taints:
      - {key: example.com/burst, value: "true", effect: NoSchedule}
    allocatable: {cpu: 15890m, memory: 62Gi, ephemeral-storage: 90Gi}
  scaleDown:
    emptyFor: 5m
