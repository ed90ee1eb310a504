# Queue workers for an autoscaler to drive, with room for two more always warm.
apiVersion: berth.dev/v1alpha1
kind: WorkerPool
metadata: {name: render}
spec:
  replicas: 3
  image: example.com/worker:1
  args: [--queue, frames]
  template:
    resources: {requests: {cpu: 4, memory: 8Gi}}
  reserve:
    spare: 2
    prepull: [example.com/worker:1]
  sizing:
    measured: {headroom: {cpu: 500m, memory: 1Gi}}
  placement:
    preferredArch: arm64
