apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodegroups.berth.dev
spec:
  group: berth.dev
  scope: Cluster
  names:
    kind: NodeGroup
    listKind: NodeGroupList
    plural: nodegroups
    singular: nodegroup
    shortNames: [ng]
    categories: [berth]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Min, type: integer, jsonPath: .spec.minSize}
        - {name: Max, type: integer, jsonPath: .spec.maxSize}
        - {name: Replicas, type: integer, jsonPath: .status.replicas}
        - {name: Nodes, type: integer, jsonPath: .status.nodes.ready}
        - {name: Coming, type: integer, jsonPath: .status.nodes.coming}
        - {name: Empty, type: integer, jsonPath: .status.nodes.empty}
        - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="AbleToGrow")].reason'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Target, type: string, priority: 1, jsonPath: .spec.scaleTargetRef.name}
        - {name: Why, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="AbleToGrow")].message'}
      schema:
        openAPIV3Schema:
          description: Nodes of one shape that are added for unschedulable pods and removed when they stay empty.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: What the group should do. Berth never writes it.
              type: object
              required: [scaleTargetRef, maxSize, node]
              x-kubernetes-validations:
                - rule: self.minSize <= self.maxSize
                  fieldPath: .minSize
                  message: must not exceed maxSize
                - rule: >-
                    self.scaleTargetRef.apiVersion.startsWith('cluster.x-k8s.io/') &&
                    self.scaleTargetRef.kind in ['MachineDeployment', 'MachineSet'] ||
                    has(self.node.labels) && size(self.node.labels) > 0
                  fieldPath: .node.labels
                  message: must tell the group's nodes from all others, as the target has no Machines
              properties:
                scaleTargetRef:
                  description: The object whose replicas are the group's nodes. It must have a scale subresource.
                  type: object
                  required: [apiVersion, kind, name]
                  x-kubernetes-validations:
                    - rule: >-
                        !self.apiVersion.startsWith('cluster.x-k8s.io/') ||
                        !(self.kind in ['MachineDeployment', 'MachineSet']) || has(self.__namespace__)
                      message: namespace is required for Cluster API
                    - rule: >-
                        self.kind == oldSelf.kind && self.name == oldSelf.name &&
                        (has(self.__namespace__) ? self.__namespace__ : '') ==
                        (has(oldSelf.__namespace__) ? oldSelf.__namespace__ : '')
                      message: is immutable but for its apiVersion; create another group
                  properties:
                    apiVersion:
                      description: Such as cluster.x-k8s.io/v1beta2.
                      type: string
                      maxLength: 317
                      pattern: '^([-a-z0-9][-a-z0-9.]*/)?[-a-z0-9][-a-z0-9.]*$'
                    kind: {description: Such as MachineDeployment., type: string, minLength: 1, maxLength: 63}
                    namespace: {description: "Its namespace, if its kind has one.", type: string, minLength: 1, maxLength: 63}
                    name: {description: Its name., type: string, minLength: 1, maxLength: 253}
                minSize:
                  description: The fewest replicas. The group is raised to it.
                  type: integer
                  minimum: 0
                  maximum: 5000
                  default: 0
                maxSize:
                  description: The most replicas that Berth asks for. Nodes above it still go only when they are empty.
                  type: integer
                  minimum: 0
                  maximum: 5000
                node:
                  description: What a new node will be like. Berth does not put any of this on the nodes.
                  type: object
                  required: [allocatable]
                  properties:
                    labels:
                      description: >-
                        Its labels. kubernetes.io/os is linux and kubernetes.io/arch is amd64 unless given. For a target
                        with no Machines, the group's nodes are those that have all of these.
                      type: object
                      maxProperties: 128
                      additionalProperties: {type: string, maxLength: 63}
                    taints:
                      description: The taints that it keeps. A new node with any other counts as still starting.
                      type: array
                      maxItems: 64
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        required: [key, effect]
                        properties:
                          key: {description: The taint's key., type: string, minLength: 1, maxLength: 317}
                          value: {description: Its value., type: string, maxLength: 63}
                          effect: {description: Its effect., type: string, enum: [NoSchedule, PreferNoSchedule, NoExecute]}
                    allocatable:
                      description: >-
                        Its status.allocatable: cpu, memory and whatever else pods request, such as ephemeral-storage or
                        GPUs. pods is 110 unless given. Berth subtracts the DaemonSets itself.
                      type: object
                      maxProperties: 32
                      additionalProperties:
                        x-kubernetes-int-or-string: true
                        anyOf: [{type: integer}, {type: string}]
                        minimum: 0
                        maxLength: 32
                        pattern: '^[+]?([0-9]+([.][0-9]*)?|[.][0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]{1,2})?$'
                      x-kubernetes-validations:
                        - rule: >-
                            ['cpu', 'memory'].all(name, name in self &&
                            (type(self[name]) == int ? self[name] > 0 : self[name].matches('^[+]?[0.]*[1-9]')))
                          message: needs cpu and memory, each more than 0
                provisioning:
                  description: What happens when nodes do not arrive.
                  type: object
                  default: {}
                  properties:
                    timeout:
                      <<: &duration
                        type: string
                        maxLength: 32
                        x-kubernetes-validations:
                          - rule: "self.matches('^(([0-9]{1,6}([.][0-9]+)?)(ms|s|m|h))+$') && duration(self) >= duration('1s')"
                            message: must be a duration of at least 1s such as 30s or 5m
                      description: How long a node may take to become usable. Then Berth gives up on it.
                      default: 15m
                    backoff:
                      <<: *duration
                      description: How long the group then adds no node. It doubles with each failure, up to six times this.
                      default: 5m
                scaleDown:
                  description: When nodes go.
                  type: object
                  default: {}
                  properties:
                    enabled: {description: Whether empty nodes are removed., type: boolean, default: true}
                    emptyFor:
                      <<: *duration
                      description: How long a node must have been empty.
                      default: 10m
            status:
              description: What Berth last saw.
              type: object
              properties:
                observedGeneration: {description: The generation that this status is about., type: integer, format: int64}
                replicas: {description: The target's replicas., type: integer}
                nodes:
                  description: Counts of the group's nodes.
                  type: object
                  properties:
                    ready: {description: Arrived and Ready., type: integer}
                    coming: {description: "Asked for, and still within provisioning.timeout.", type: integer}
                    empty: {description: Those of the ready ones that no pod holds., type: integer}
                    leaving: {description: "Cordoned by Berth, or being deleted.", type: integer}
                pods:
                  description: Counts of unschedulable pods that a new node of the group would take.
                  type: object
                  properties:
                    delayed: {description: Within their scale-up delay., type: integer}
                    unplaced: {description: "Past it, with no room in sight.", type: integer}
                waitingSince:
                  description: Since when replicas have had neither a Machine nor a node.
                  type: string
                  format: date-time
                backoff:
                  description: The last failure to get a node.
                  type: object
                  properties:
                    failures: {description: How many came less than 3 hours apart., type: integer}
                    lastFailureTime: {description: When the last was., type: string, format: date-time}
                    retryTime: {description: The group adds no node before this., type: string, format: date-time}
                    cause: {description: What went wrong., type: string}
                conditions:
                  description: Ready, AbleToGrow and AbleToShrink.
                  type: array
                  x-kubernetes-list-type: map
                  x-kubernetes-list-map-keys: [type]
                  items:
                    type: object
                    required: [type, status, reason, message, lastTransitionTime]
                    properties:
                      type: {description: What it is about., type: string}
                      status: {description: Whether it holds., type: string, enum: ["True", "False", Unknown]}
                      reason: {description: "Why, for programs.", type: string}
                      message: {description: "Why, for people.", type: string}
                      observedGeneration: {description: The generation that it is about., type: integer, format: int64}
                      lastTransitionTime: {description: When its status last changed., type: string, format: date-time}
