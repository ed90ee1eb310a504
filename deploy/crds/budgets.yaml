apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: budgets.berth.dev
spec:
  group: berth.dev
  scope: Cluster
  names:
    kind: Budget
    listKind: BudgetList
    plural: budgets
    singular: budget
    categories: [berth]
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
        - {name: Weight, type: integer, jsonPath: .spec.weight}
        - {name: Pools, type: integer, jsonPath: .status.pools}
        - {name: Runners, type: string, jsonPath: .status.used.runners}
        - {name: CPU, type: string, jsonPath: .status.used.cpu}
        - {name: Waiting, type: string, jsonPath: '.status.waiting[0].name'}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: One weight, guarantee and cap for a set of pools. It is cluster-scoped, so that a team cannot raise its own.
          type: object
          required: [spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            spec:
              description: Which pools, and what they may have together. Berth never writes it.
              type: object
              properties:
                namespaceSelector: &selector
                  description: The pools' namespaces, by their labels. Unset is all.
                  type: object
                  properties:
                    matchLabels:
                      description: Labels that must all be there.
                      type: object
                      maxProperties: 64
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      description: Requirements that must all hold.
                      type: array
                      maxItems: 64
                      items:
                        type: object
                        required: [key, operator]
                        x-kubernetes-validations:
                          - rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                            message: values are required for In and NotIn, and only for those
                        properties:
                          key: {description: The label., type: string, minLength: 1, maxLength: 317}
                          operator: {description: How it is compared., type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {description: For In and NotIn., type: array, maxItems: 256, items: {type: string, maxLength: 63}}
                poolSelector:
                  <<: *selector
                  description: The pools, by their labels. Unset is all. Whoever can edit a pool can change those.
                weight:
                  description: Its pools together get room in proportion to this, however many they are.
                  type: integer
                  format: int32
                  minimum: 1
                  maximum: 1000000
                  default: 1
                guaranteed: &amounts
                  description: What its pools get first, when they have work for it, in runners or in what pods request.
                  type: object
                  maxProperties: 32
                  x-kubernetes-validations:
                    - rule: self.all(name, name.matches('^(runners|cpu|memory|pods|ephemeral-storage|hugepages-.*|.*/.*)$') && !name.startsWith('requests.') && !name.startsWith('limits.'))
                      message: each name must be runners, or what pods request, such as cpu, memory or nvidia.com/gpu
                  additionalProperties:
                    anyOf: [{type: integer}, {type: string}]
                    x-kubernetes-int-or-string: true
                    minimum: 0
                    pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$'
                max:
                  <<: *amounts
                  description: The most that they may have, idle and Pending slots included.
            status:
              description: What Berth last saw. It is written at most once a second.
              type: object
              properties:
                observedGeneration: {description: The generation that this status is about., type: integer, format: int64}
                pools: {description: How many it covers., type: integer}
                used:
                  description: What their slots that have room come to, idle or not.
                  type: object
                  additionalProperties: {type: string}
                waiting:
                  description: Up to 100 of its pools that have work and no room for it.
                  type: array
                  items:
                    type: object
                    properties:
                      namespace: {description: The pool's namespace., type: string}
                      name: {description: Its name., type: string}
                      slots: {description: How many more it would use. Without a source of demand that is a guess., type: integer}
                      for: {description: "Whether this Budget's max holds it back, or something else.", type: string, enum: [Budget, Room]}
                conditions:
                  description: Ready.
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
