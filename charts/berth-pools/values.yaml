# What every size starts from. It takes all of a size's keys but the name.
defaults: {}
  # spec:
  #   github: {url: https://github.com/acme, secretName: github}
  #   containerMode: dind

# A RunnerPool for each. Mappings merge over the defaults, lists replace them, and null unsets.
sizes: []
  # - name: linux-small
  #   # By default the release's.
  #   namespace: ci
  #   labels: {}
  #   annotations: {}
  #   # Of the container named runner.
  #   resources: {requests: {cpu: 2, memory: 8Gi}}
  #   # Of the container named job, in the Kubernetes container modes.
  #   jobResources: {}
  #   # RBAC rules for the runners' service account, besides those of the container hooks.
  #   extraRules: []
  #   # Any field of the pool.
  #   spec: {maxRunners: 50}

# Other objects to make, as they are.
extraObjects: []
