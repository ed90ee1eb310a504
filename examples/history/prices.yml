# For `berth usage --prices`. These figures are made up.
currency: USD
# For an hour of one CPU, one GiB or one device.
hourly: {cpu: 0.032, memory: 0.004, nvidia.com/gpu: 0.9}
# The first entry whose labels a node has replaces the prices that it names.
nodes:
  - labels: {karpenter.sh/capacity-type: spot}
    hourly: {cpu: 0.011, memory: 0.0015}
  # A pod pays its largest share of any of the node's resources.
  - labels: {node.kubernetes.io/instance-type: metal-64}
    hourly: {node: 1.8}
