# One List, so that the two kinds can share their fields through anchors.
apiVersion: v1
kind: List
items:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: runnerpools.berth.dev
    spec:
      group: berth.dev
      scope: Namespaced
      names:
        kind: RunnerPool
        listKind: RunnerPoolList
        plural: runnerpools
        singular: runnerpool
        shortNames: [rp]
        categories: [berth]
      versions:
        - name: v1alpha1
          served: true
          storage: true
          subresources:
            status: {}
          additionalPrinterColumns:
            - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
            - {name: Ceiling, type: integer, jsonPath: .status.ceiling}
            - {name: Offered, type: integer, jsonPath: .status.offered}
            - {name: Reserved, type: integer, jsonPath: .status.reserved}
            - {name: Pending, type: integer, jsonPath: .status.pending}
            - {name: Assigned, type: integer, jsonPath: .status.jobs.assigned}
            - {name: Running, type: integer, jsonPath: .status.jobs.running}
            - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
            - {name: Room, type: string, jsonPath: '.status.conditions[?(@.type=="Reserved")].reason'}
            - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
            - {name: Version, type: string, priority: 1, jsonPath: .status.runnerVersion.version}
            - {name: URL, type: string, priority: 1, jsonPath: .spec.github.url}
            - {name: Why, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Reserved")].message'}
          schema:
            openAPIV3Schema:
              description: GitHub Actions runners that take a job only when room for it is reserved.
              type: object
              required: [spec]
              x-kubernetes-validations:
                - rule: self.spec.github.url == oldSelf.spec.github.url || !oldSelf.?status.?scaleSet.?origin.hasValue()
                  fieldPath: .spec.github.url
                  message: is immutable once the pool has a scale set; create another pool
              properties:
                apiVersion: {type: string}
                kind: {type: string}
                metadata:
                  type: object
                  properties:
                    # It becomes a label's value.
                    name: {type: string, maxLength: 63}
                spec:
                  description: What the pool should do. Berth never writes it.
                  type: object
                  required: [github]
                  x-kubernetes-validations:
                    - rule: '!has(self.maxRunners) || self.maxRunners == 0 || self.minRunners <= self.maxRunners'
                      fieldPath: .minRunners
                      message: must not exceed maxRunners
                    - rule: "self.containerMode.startsWith('kubernetes') || !has(self.workflowTemplate) || !has(self.workflowTemplate.spec)"
                      fieldPath: .workflowTemplate
                      message: needs containerMode kubernetes or kubernetes-novolume
                    - rule: >-
                        self.containerMode != 'kubernetes-novolume' || !has(self.workflowTemplate) ||
                        !has(self.workflowTemplate.spec) || !has(self.workflowTemplate.spec.initContainers) ||
                        self.workflowTemplate.spec.initContainers.exists(c, c.name == 'fs-init')
                      fieldPath: .workflowTemplate.spec.initContainers
                      message: replaces the hook's own list, so it must have the hook's container fs-init
                    - rule: "self.containerMode.startsWith('kubernetes') || !self.reserve.containerSteps"
                      fieldPath: .reserve.containerSteps
                      message: needs containerMode kubernetes or kubernetes-novolume
                    - rule: "!has(self.workflowPlacement) || self.containerMode == 'kubernetes-novolume'"
                      fieldPath: .workflowPlacement
                      message: needs containerMode kubernetes-novolume
                    - rule: >-
                        has(self.sizing) || self.?placement.?burst.?exclusive.orValue(true) &&
                        self.?workflowPlacement.?burst.?exclusive.orValue(true)
                      fieldPath: .sizing
                      message: is required with burst, to say when the fixed nodes are full
                    - rule: >-
                        !has(self.sizing) || !self.?placement.?burst.?exclusive.orValue(false) ||
                        has(self.workflowPlacement) && !self.?workflowPlacement.?burst.?exclusive.orValue(false)
                      fieldPath: .sizing
                      message: has no fixed nodes to size when burst is exclusive
                    - rule: '!has(self.maxRunners) || !self.?placement.?burst.hasValue() && !self.?workflowPlacement.?burst.hasValue()'
                      fieldPath: .maxRunners
                      message: cannot go with burst; set burst.maxRunners
                    - rule: '!has(self.autoscale) || !self.?placement.?burst.hasValue() && !self.?workflowPlacement.?burst.hasValue()'
                      fieldPath: .autoscale
                      message: cannot go with burst
                  properties:
                    github:
                      description: Where jobs come from.
                      type: object
                      required: [url]
                      x-kubernetes-validations:
                        - rule: has(self.secretName) || has(self.vault)
                          fieldPath: .secretName
                          message: is required without vault
                        - rule: '!has(self.secretName) || !has(self.vault)'
                          fieldPath: .vault
                          message: cannot go with secretName
                      properties:
                        url:
                          description: >-
                            The organisation, repository or enterprise, such as https://github.com/acme. The address of
                            one of its pages, or for cloning, will do. Immutable once the pool has a scale set.
                          type: string
                          maxLength: 512
                          x-kubernetes-validations:
                            - rule: >-
                                self.matches('^(?i)https?://[][a-z0-9.:-]+(/(orgs|organizations|enterprises)/[a-z0-9._-]+(/[^?#]*)?|/[a-z0-9._-]+(/[a-z0-9._-]+(/(actions|blob|issues|pull|pulls|settings|tree)(/[^?#]*)?)?)?)/*([?#].*)?$')
                                && !self.matches('/[.]{1,2}(/|$)')
                              message: must be the URL of an organisation, a repository or an enterprise, such as https://github.com/acme
                        secretName:
                          <<: &object-name
                            type: string
                            maxLength: 253
                            pattern: '^[a-z0-9]([-a-z0-9.]*[a-z0-9])?$'
                          description: >-
                            A Secret with github_token, or with github_app_id, github_app_installation_id and
                            github_app_private_key. Changes apply at once.
                        vault:
                          description: A vault that has those keys, instead of a Secret.
                          type: object
                          required: [url]
                          x-kubernetes-validations:
                            - rule: has(self.hashicorp) != has(self.azure)
                              message: must set either hashicorp or azure
                            - rule: has(self.secretName) || !has(self.hashicorp) || has(self.hashicorp.role)
                              fieldPath: .secretName
                              message: is required without hashicorp.role
                          properties:
                            url:
                              <<: &service-url
                                type: string
                                maxLength: 512
                                pattern: '^https?://[a-zA-Z0-9.:-]+/?$'
                              description: The vault's address.
                            secretName:
                              <<: *object-name
                              description: >-
                                A Secret to sign in with: token, or role_id and secret_id, for HashiCorp; client_secret or
                                certificate for Azure. Without it Berth signs in as itself, if --vaults lists the vault.
                            refreshInterval:
                              description: Time between readings.
                              type: string
                              maxLength: 32
                              default: 5m
                              x-kubernetes-validations:
                                - rule: duration(self) >= duration('1s')
                                  message: must be a duration of 1s or more
                            hashicorp:
                              description: An entry of a key/value engine, version 2, in HashiCorp Vault.
                              type: object
                              required: [path]
                              properties:
                                mount:
                                  <<: &vault-path
                                    type: string
                                    maxLength: 512
                                    pattern: '^[\w@-][\w.@-]*(/[\w@-][\w.@-]*)*$'
                                  description: Where the engine is mounted.
                                  default: secret
                                path: {<<: *vault-path, description: The entry's path in the engine.}
                                namespace: {<<: *vault-path, description: Vault's namespace.}
                                authMount: {<<: *vault-path, description: "Where the sign-in method is mounted: by default kubernetes, or approle."}
                                role: {description: The role under which Berth signs in as itself., type: string, minLength: 1, maxLength: 253}
                            azure:
                              description: A secret in Azure Key Vault, whose value is a JSON object.
                              type: object
                              required: [secret, tenantId, clientId]
                              properties:
                                secret:
                                  <<: &azure-name
                                    type: string
                                    maxLength: 127
                                    pattern: '^[a-zA-Z0-9][a-zA-Z0-9.-]*$'
                                  description: Its name.
                                tenantId: {<<: *azure-name, description: The Microsoft Entra tenant.}
                                clientId: {<<: *azure-name, description: The application or managed identity to sign in as.}
                                authorityUrl: {<<: *service-url, description: Microsoft Entra in another cloud than the public one.}
                        secretNamespace:
                          description: >-
                            Where that Secret is, and those of the proxies, the feed and the webhook. By default this
                            namespace. It must be one that no job can read. A Secret in another namespace consents by
                            its annotations berth.dev/for-namespaces and berth.dev/for-url.
                          type: string
                          maxLength: 63
                          pattern: '^[a-z0-9]([-a-z0-9]*[a-z0-9])?$'
                        scaleSetName:
                          description: The scale set's name, which jobs put in runs-on. By default the pool's name.
                          type: string
                          minLength: 1
                          maxLength: 63
                        runnerGroup:
                          description: The runner group's name. By default GitHub's default group.
                          type: string
                          maxLength: 255
                        labels:
                          description: Labels for runs-on besides the scale set's name.
                          type: array
                          maxItems: 100
                          x-kubernetes-list-type: set
                          items: {type: string, minLength: 1, maxLength: 255}
                        deletionPolicy:
                          description: >-
                            What deleting the pool does to its scale set. By default one that Berth created is deleted,
                            and one that it adopted is retained.
                          type: string
                          enum: [Delete, Retain]
                        proxy:
                          description: Proxies for Berth's calls to GitHub. Runners get them as http_proxy, https_proxy and no_proxy.
                          type: object
                          properties:
                            http:
                              <<: &proxy-server
                                type: object
                                required: [url]
                                properties:
                                  url:
                                    description: The proxy's address.
                                    type: string
                                    maxLength: 512
                                    pattern: '^https?://[^\s/]+/?$'
                                  secretName:
                                    <<: *object-name
                                    description: A Secret with username and password.
                              description: For http addresses.
                            https:
                              <<: *proxy-server
                              description: For https addresses.
                            noProxy:
                              description: Hosts, domains and networks to reach directly.
                              type: array
                              maxItems: 200
                              x-kubernetes-list-type: atomic
                              items: {type: string, minLength: 1, maxLength: 253}
                        caBundle:
                          description: Certificates to trust besides the system's.
                          type: object
                          required: [configMapName]
                          properties:
                            configMapName:
                              <<: *object-name
                              description: A ConfigMap in this namespace.
                            key:
                              description: The key that holds the PEM certificates.
                              type: string
                              default: ca.crt
                              maxLength: 253
                              pattern: '^[-._a-zA-Z0-9]+$'
                            runnerMountPath:
                              description: If set, runners get the bundle in this folder and trust it.
                              type: string
                              maxLength: 512
                              pattern: '^/'
                    template:
                      description: >-
                        The runner's pod template, with a container named runner. Placeholders derive from it.
                        By default the official image with 1 CPU and 2Gi.
                      type: object
                      properties:
                        metadata: &template-metadata
                          description: Labels and annotations for the pod.
                          type: object
                          properties:
                            labels: {description: The pod's labels., type: object, additionalProperties: {type: string}}
                            annotations: {description: The pod's annotations., type: object, additionalProperties: {type: string}}
                        spec:
                          <<: &pod-spec
                            description: A pod spec. The API server judges it in a dry run; see the Accepted condition.
                            type: object
                            properties:
                              nodeSelector: {description: As in a pod., type: object, additionalProperties: {type: string}}
                              activeDeadlineSeconds: &any {description: As in a pod., x-kubernetes-preserve-unknown-fields: true}
                              <<: {affinity: *any, automountServiceAccountToken: *any, dnsConfig: *any,
                                dnsPolicy: *any, enableServiceLinks: *any, hostAliases: *any, hostIPC: *any,
                                hostNetwork: *any, hostPID: *any, hostUsers: *any, hostname: *any,
                                hostnameOverride: *any, imagePullSecrets: *any, os: *any, overhead: *any,
                                preemptionPolicy: *any, priority: *any, priorityClassName: *any, readinessGates: *any,
                                resourceClaims: *any, runtimeClassName: *any, schedulerName: *any,
                                schedulingGates: *any, securityContext: *any, serviceAccount: *any,
                                serviceAccountName: *any, setHostnameAsFQDN: *any, shareProcessNamespace: *any,
                                subdomain: *any, terminationGracePeriodSeconds: *any, tolerations: *any,
                                topologySpreadConstraints: *any, volumes: *any}
                              nodeName:
                                description: Not allowed.
                                type: string
                                x-kubernetes-validations:
                                  - {rule: "self == ''", message: would bypass the scheduler; use nodeSelector}
                              restartPolicy:
                                description: A pod serves one job.
                                type: string
                                enum: [Never]
                              containers: &containers
                                description: Containers, as in a pod.
                                type: array
                                maxItems: 64
                                x-kubernetes-list-type: map
                                x-kubernetes-list-map-keys: [name]
                                items:
                                  type: object
                                  required: [name]
                                  properties:
                                    <<: {args: *any, command: *any, env: *any, envFrom: *any, image: *any,
                                      imagePullPolicy: *any, lifecycle: *any, livenessProbe: *any, ports: *any,
                                      readinessProbe: *any, resizePolicy: *any, restartPolicy: *any,
                                      restartPolicyRules: *any, securityContext: *any, startupProbe: *any,
                                      stdin: *any, stdinOnce: *any, terminationMessagePath: *any,
                                      terminationMessagePolicy: *any, tty: *any, volumeDevices: *any,
                                      volumeMounts: *any, workingDir: *any}
                                    name: {description: The container's name., type: string, minLength: 1, maxLength: 64}
                                    resources: &resources
                                      description: Requests and limits, which the placeholder takes on.
                                      type: object
                                      properties:
                                        claims: *any
                                        requests: &amounts
                                          description: Quantities by resource name.
                                          type: object
                                          additionalProperties: &quantity
                                            # No type, so that `cpu: 0.5` passes as it does in a pod.
                                            x-kubernetes-preserve-unknown-fields: true
                                            minimum: 0
                                            pattern: '^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][-+]?[0-9]+)?$'
                                        limits: *amounts
                              initContainers: *containers
                              resources: *resources
                          x-kubernetes-validations:
                            - rule: "!has(self.containers) || self.containers.exists(c, c.name == 'runner')"
                              fieldPath: .containers
                              message: must have a container named runner
                    containerMode:
                      description: How jobs run containers.
                      type: string
                      default: none
                      enum: [none, dind, kubernetes, kubernetes-novolume]
                    workflowTemplate:
                      description: >-
                        The workflow pod's template in the Kubernetes modes, with a container named job. The workflow
                        placeholder and the hooks' template both derive from it. By default 1 CPU and 2Gi.
                      type: object
                      properties:
                        metadata: *template-metadata
                        spec:
                          <<: *pod-spec
                          x-kubernetes-validations:
                            - rule: "!has(self.containers) || self.containers.exists(c, c.name == 'job')"
                              fieldPath: .containers
                              message: must have a container named job
                    minRunners:
                      <<: &count {type: integer, format: int32, minimum: 0}
                      description: Idle registered runners to keep, besides those that have jobs.
                      default: 0
                    maxRunners:
                      <<: *count
                      description: The most runners at once, whatever sizing says. 0 takes no jobs.
                    paused:
                      description: Take no jobs, and finish those that are taken.
                      type: boolean
                      default: false
                    reserve:
                      description: Room held ahead of jobs.
                      type: object
                      default: {}
                      properties:
                        spare: &spare
                          <<: *count
                          description: Slots kept ahead of demand.
                          default: 1
                        max: &max
                          <<: *count
                          description: The most unclaimed slots. Unset is no limit.
                        floor:
                          <<: *count
                          description: Jobs that may be taken ahead of room. It is at least 1 whenever the spare is 0.
                          default: 0
                        maxProbe:
                          <<: *count
                          description: How far the spare may grow while offered slots are taken at once. 0 turns probing off.
                          default: 64
                        maxPerSecond: &max-per-second
                          <<: *count
                          description: The most new unclaimed slots a second. Room for taken jobs is not limited.
                          minimum: 1
                          default: 100
                        pendingTimeout: &pending-timeout
                          <<: &duration-or-zero
                            type: string
                            maxLength: 32
                            x-kubernetes-validations:
                              - rule: >-
                                  self == '0' || self.matches('^[+]?(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') &&
                                  (duration(self) == duration('0s') || duration(self) >= duration('1s'))
                                message: must be 0, or a duration of at least 1s such as 30s or 5m
                          description: >-
                            A placeholder that is Pending this long is replaced, and every placeholder ends by itself after
                            1.5 to 2 times this. 0 is never.
                          default: 5m
                        shrinkDelay: &shrink-delay
                          <<: *duration-or-zero
                          description: How long secured slots outlast the demand for them.
                          default: 30s
                        reclaimAfter: &reclaim-after
                          <<: *duration-or-zero
                          description: How long the pool lacks room before other pools' jobs make way as they end. Idle room moves at once. 0 asks for neither.
                          default: 10s
                        schedules: &schedules
                          description: Weekly windows with another spare or minRunners. The first open one applies.
                          type: array
                          maxItems: 32
                          x-kubernetes-list-type: atomic
                          items:
                            type: object
                            required: [start, end, timeZone]
                            x-kubernetes-validations:
                              - rule: has(self.spare) || has(self.minRunners)
                                message: must set spare, minRunners or both
                            properties:
                              days:
                                description: The days on which the window opens. By default all.
                                type: array
                                maxItems: 7
                                x-kubernetes-list-type: set
                                items: {type: string, enum: [Mon, Tue, Wed, Thu, Fri, Sat, Sun]}
                              start:
                                description: When it opens, on the local clock, such as "08:00".
                                type: string
                                pattern: &clock-time '^(([01][0-9]|2[0-3]):[0-5][0-9]|24:00)$'
                              end:
                                description: When it closes. At or before start, it closes on the next day.
                                type: string
                                pattern: *clock-time
                              timeZone:
                                description: An IANA time zone, such as Europe/Berlin or UTC.
                                type: string
                                maxLength: 64
                                x-kubernetes-validations:
                                  - rule: "self.matches('^[A-Za-z][A-Za-z0-9/_+-]*$') && self != 'Local' && timestamp('2000-01-01T00:00:00Z').getHours(self) >= 0"
                                    message: must be a time zone such as Europe/Berlin or UTC
                              spare:
                                <<: *count
                                description: Replaces reserve.spare.
                              minRunners:
                                <<: *count
                                description: Replaces minRunners.
                        image: &image
                          description: The placeholders' image. It must wait for ever with no command given, as a user other than root.
                          type: string
                          minLength: 1
                          maxLength: 512
                          default: registry.k8s.io/pause:3.10
                        prepull: &prepull
                          description: Images that placeholders pull. A slot is secured only once they are on its node.
                          type: array
                          maxItems: 16
                          x-kubernetes-list-type: set
                          items: {type: string, minLength: 1, maxLength: 512}
                        containerSteps:
                          description: Also hold room for one container step's pod, which is as large as the workflow pod.
                          type: boolean
                          default: false
                        priorityClassName: &priority-class-name
                          <<: *object-name
                          description: The runner placeholder's priority class.
                          default: berth-placeholder
                        workflowPriorityClassName:
                          <<: *object-name
                          description: The workflow placeholder's priority class.
                          default: berth-placeholder
                    share: &share
                      description: The pool's part of the room that it competes for. Under a Budget it counts only among that Budget's pools.
                      type: object
                      default: {}
                      properties:
                        weight: {<<: *count, description: Busy pools get room in proportion to this., minimum: 1, maximum: 1000000, default: 1}
                        guaranteed: {<<: *count, description: "Slots that it gets first, when it has work for them.", default: 0}
                        priority:
                          <<: *count
                          description: A higher one gets the next room, and evicts nothing.
                          minimum: -1000000
                          maximum: 1000000
                          default: 0
                    demand:
                      description: Where to learn of jobs that GitHub has not assigned. With no source, Berth probes.
                      type: object
                      properties:
                        webhook:
                          description: Count queued jobs from workflow_job deliveries.
                          type: object
                          required: [secretName]
                          properties:
                            secretName:
                              <<: *object-name
                              description: A Secret with the webhook's secret, under the key secret or as its only key.
                        feed:
                          description: Read queued jobs from a service in the format of PyTorch's HUD.
                          type: object
                          properties:
                            url:
                              description: Its address, whose own parameters are kept. Empty is no feed.
                              type: string
                              maxLength: 2048
                              pattern: '^(https?://[^\s/].*)?$'
                            secretName:
                              description: A Secret with its token, under the key token or as its only key.
                              type: string
                              maxLength: 253
                              pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?)?$'
                            interval:
                              <<: &duration
                                type: string
                                maxLength: 32
                                x-kubernetes-validations:
                                  - rule: "self.matches('^[+]?(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') && duration(self) >= duration('1s')"
                                    message: must be a duration of at least 1s such as 30s or 5m
                              description: Time between readings.
                              default: 15s
                            failureMultiplier:
                              description: While the feed fails, want the spare times this, plus failureBase. Below 1 it counts as 1.
                              type: number
                              maximum: 1000
                              default: 3
                            failureBase:
                              <<: *count
                              description: Slots to add while the feed fails.
                              default: 0
                        poll:
                          description: Read queued jobs from GitHub's REST API. The credentials need to read the repositories' Actions.
                          type: object
                          properties:
                            repositories:
                              description: As OWNER/NAME, or NAME in the pool's organisation. A repository's pool needs none.
                              type: array
                              maxItems: 200
                              items: {type: string, maxLength: 140}
                            interval: {<<: *duration, description: "Time between readings, or more where the rate limit needs that.", default: 15s}
                        shard:
                          description: This cluster's part of a feed's queue, where several clusters serve one label.
                          type: object
                          x-kubernetes-validations:
                            - {rule: self.index < self.count, fieldPath: .index, message: must be less than count}
                          properties:
                            index:
                              <<: *count
                              description: This cluster's number, from 0.
                              default: 0
                            count:
                              <<: *count
                              description: How many clusters there are.
                              minimum: 1
                              default: 1
                            ageThreshold:
                              description: Every cluster claims jobs that have waited this long, in whole minutes. 0 is never.
                              type: string
                              maxLength: 32
                              default: 15m
                              x-kubernetes-validations:
                                - rule: >-
                                    self == '0' || self.matches('^[+]?(([0-9]+([.][0-9]*)?|[.][0-9]+)(ns|us|µs|μs|ms|s|m|h))+$') &&
                                    (duration(self) == duration('0s') || duration(self) >= duration('1m'))
                                  message: must be 0, or a duration of at least 1m
                            freshMultiplier:
                              <<: &multiplier {type: number, minimum: 0, maximum: 1000, default: 1}
                              description: Scales the count of younger jobs before they are split.
                            agedMultiplier:
                              <<: *multiplier
                              description: Scales the count of aged jobs.
                    sizing: &sizing
                      description: Sets the ceiling to what the fixed nodes hold. The request comes from the template.
                      type: object
                      x-kubernetes-validations:
                        - {rule: has(self.uniform) != has(self.measured), message: must have either uniform or measured}
                      properties:
                        uniform:
                          description: Equal nodes, as described here.
                          type: object
                          required: [nodes, allocatable]
                          properties:
                            nodes: {description: How many there are., type: integer, minimum: 1, maximum: 100000}
                            allocatable:
                              <<: *amounts
                              description: What one of them has. A device that is not listed is not there.
                            baselinePercent:
                              description: By resource, the part that other workloads take.
                              type: object
                              additionalProperties: {type: number, minimum: 0, maximum: 100, exclusiveMaximum: true}
                        measured:
                          description: The nodes as they are now, less what other pods request.
                          type: object
                          properties:
                            headroom:
                              <<: *amounts
                              description: Kept free on each node.
                        usablePercent:
                          description: The safety margin, as the part of the room that is used.
                          type: number
                          minimum: 0
                          exclusiveMinimum: true
                          maximum: 100
                          default: 100
                    placement:
                      <<: &placement
                        type: object
                        properties:
                          eligibility: &eligibility
                            description: Labels that the fixed nodes have.
                            type: object
                            maxProperties: 32
                            additionalProperties: &label-value
                              type: string
                              maxLength: 63
                              pattern: '^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$'
                          burst:
                            description: Nodes for what the fixed ones do not hold.
                            type: object
                            required: [nodeLabelKey, maxRunners]
                            properties:
                              nodeLabelKey: &node-label-key
                                description: The label that burst nodes have.
                                type: string
                                maxLength: 317
                                pattern: '^([a-z0-9]([-a-z0-9.]*[a-z0-9])?/)?[A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?$'
                              nodeLabelValues: &node-label-values
                                description: Its values. By default any.
                                type: array
                                maxItems: 64
                                x-kubernetes-list-type: atomic
                                items: {<<: *label-value, minLength: 1}
                              tolerations:
                                <<: &tolerations
                                  type: array
                                  maxItems: 16
                                  x-kubernetes-list-type: atomic
                                  items:
                                    type: object
                                    properties:
                                      key: {description: The taint's key., type: string}
                                      operator: {description: Equal or Exists., type: string}
                                      value: {description: The taint's value., type: string}
                                      effect: {description: The taint's effect., type: string}
                                      tolerationSeconds: {description: For how long., type: integer, format: int64}
                                description: For their taints, after the template's own.
                              maxRunners:
                                <<: *count
                                description: Added to the ceiling, after the margin.
                              exclusive:
                                description: Use only burst nodes. maxRunners is then the whole ceiling.
                                type: boolean
                                default: false
                          scaleUpDelay: &scale-up-delay
                            <<: *duration-or-zero
                            description: How long work waits for room to come free before a node is bought.
                          scaleUpDelayMode: &scale-up-delay-mode
                            description: Has no effect. The delay works with every node autoscaler.
                            type: string
                            enum: [Annotate, Hold]
                          preferredArch: &preferred-arch
                            description: The architecture to use where all the images support it, such as arm64.
                            type: string
                            enum: ['', amd64, arm64, arm, '386', loong64, mips64le, ppc64le, riscv64, s390x]
                      description: Which nodes jobs go to.
                    workflowPlacement:
                      <<: *placement
                      description: As placement, for the workflow pod in kubernetes-novolume mode. By default the same.
                    autoscale:
                      description: >-
                        Moves the ceiling between a floor and the sized one by memory use, from the metrics API. Without sizing, the
                        nodes are measured.
                      type: object
                      properties:
                        floor:
                          <<: *count
                          description: The ceiling when memory is short or unknown.
                          minimum: 1
                          default: 1
                        memoryBudget:
                          <<: *quantity
                          description: The most memory that the pool's pods should use together. By default what the nodes have free.
                        minAvailablePercent:
                          description: The ceiling falls when one of the pool's nodes has less of its memory available.
                          type: number
                          minimum: 0
                          maximum: 100
                          default: 15
                        interval:
                          <<: *duration
                          description: Time between readings.
                          default: 45s
                    resourceMeta:
                      description: Labels and annotations for what Berth makes beside the pods.
                      type: object
                      properties:
                        serviceAccount:
                          description: The runners' service account, unless the template names one.
                          type: object
                          properties:
                            name:
                              <<: *object-name
                              description: By default POOL-berth-runner. An account of another name is made if need be, and outlives the pool.
                            <<: &meta-fields
                              labels: {description: Its labels., type: object, additionalProperties: {type: string}}
                              annotations: {description: Its annotations., type: object, additionalProperties: {type: string}}
                        role: {description: The container hooks' Role., type: object, properties: *meta-fields}
                        roleBinding: {description: Its RoleBinding., type: object, properties: *meta-fields}
                        disruptionBudget: {description: The pool's PodDisruptionBudget., type: object, properties: *meta-fields}
                        runnerSecret: {description: Each runner's Secret., type: object, properties: *meta-fields}
                    rerun:
                      description: Having GitHub run a job again. The credentials need to write the repositories' Actions.
                      type: object
                      properties:
                        onNodeLoss:
                          description: Re-run a job that died with a node of its pods, once its workflow run has ended.
                          type: boolean
                          default: false
                        limit: {description: The most re-runs of one job., type: integer, minimum: 1, maximum: 10, default: 1}
                    lifecycle:
                      description: When Berth gives up on a runner. It never removes one that GitHub calls busy.
                      type: object
                      default: {}
                      properties:
                        startTimeout:
                          <<: *duration
                          description: From being bound to running, image pulls included.
                          default: 10m
                        registerTimeout:
                          <<: *duration
                          description: Running without taking a job while one waits.
                          default: 3m
                        lingerTimeout:
                          <<: *duration
                          description: Still running after its job has ended.
                          default: 30s
                        evictIdleRunners:
                          description: >-
                            Let anybody evict an idle runner. An eviction can then hit one in the moment after it takes a job.
                            No drain or node autoscaler needs this.
                          type: boolean
                          default: false
                status:
                  description: What Berth last saw. It is written at most once a second.
                  type: object
                  properties:
                    observedGeneration: {description: The generation that this status is about., type: integer, format: int64}
                    lease: {description: "The operator's Lease, as NAMESPACE/NAME. While nobody holds it, this status is old.", type: string}
                    validUntil: {description: "From an operator without a Lease, which renews it. After that time, this status is old.", type: string, format: date-time}
                    ceiling: {description: The most at once. Unset is no limit., type: integer}
                    offered: {description: "The capacity last sent to GitHub: a total of jobs, taken or not.", type: integer}
                    wanted: {description: Unclaimed slots that the pool should have., type: integer}
                    reserved: {description: Unclaimed slots that are secured., type: integer}
                    pending: {description: Unclaimed slots that are not secured yet., type: integer}
                    share: &standing
                      description: Its place among the pools that it competes with, in slots.
                      type: object
                      properties:
                        fair: {description: What it would have if all pools had queues without end., type: integer}
                        used: {description: "Those that have room, idle or not.", type: integer}
                        borrowed: {description: Those beyond its fair share. They go back as jobs end and others need them., type: integer}
                        waitsFor: {description: "Up to five pools whose room it waits for, as NAMESPACE/NAME.", type: array, items: {type: string}}
                        budgets: {description: The Budgets that cover it., type: array, items: {type: string}}
                    jobs:
                      description: Counts of jobs.
                      type: object
                      properties:
                        queued: {description: Waiting and not taken. Unset while GitHub hides them and no demand source reports., type: integer}
                        assigned: {description: "Taken, running or not.", type: integer}
                        running: {description: Running., type: integer}
                        withoutRoom: {description: "Taken on the floor, or robbed of their room.", type: integer}
                    runners:
                      description: Counts of runners.
                      type: object
                      properties:
                        starting: {description: Not running yet., type: integer}
                        idle: {description: Running without a job., type: integer}
                        busy: {description: Running a job., type: integer}
                    scaleSet:
                      description: The pool's counterpart at GitHub.
                      type: object
                      properties:
                        id: {description: Its ID; 0 while there is none., type: integer, format: int64}
                        name: {description: Its name., type: string}
                        runnerGroup: {description: "Its group, unless that is the default one.", type: string}
                        origin: {description: Whether Berth created it., type: string, enum: [Created, Adopted]}
                        sessionId: {description: "The open session, which a restarted operator resumes.", type: string}
                        highestOffer: {description: "The highest offer that GitHub may act on or is about to hear, while it is above `offered`.", type: integer}
                    history:
                      description: How `berth jobs` reaches the pool's records.
                      type: object
                      properties:
                        url: {description: Where they are served., type: string}
                        ticket: {description: "Shows that its bearer could read this pool. It lasts two hours at most.", type: string}
                        keySecret: {description: "The Secret that opens all records, as NAMESPACE/NAME.", type: string}
                    reruns:
                      description: Jobs that died with their node, until their workflow run has ended.
                      type: array
                      items:
                        type: object
                        properties:
                          repository: {description: As OWNER/NAME., type: string}
                          run: {description: The workflow run's ID., type: integer, format: int64}
                          runner: {description: The runner that had the job., type: string}
                          since: {description: When it was lost., type: string, format: date-time}
                          runnerLived: {description: The node was that of its workflow or step pod., type: boolean}
                    architectures: &architectures
                      description: What the pool's images allow, kept for when their registry is down.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    images:
                      description: The moving tags of the runner's pod, and the digests that its pods name.
                      type: array
                      x-kubernetes-list-type: atomic
                      items:
                        type: object
                        properties:
                          image: {description: As in the template., type: string}
                          digest: {description: Where that leads., type: string}
                    runnerVersion:
                      description: The runner's version, once one has had a job.
                      type: object
                      properties:
                        version: {description: As GitHub reports it., type: string}
                        acceptedUntil: {description: "When GitHub stops accepting it, if it has said.", type: string, format: date-time}
                        revision: {description: The template's revision that this is about., type: string}
                    defaults:
                      description: What the namespace and the runner's image gave the templates, kept for when they cannot be asked.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    conditions: &conditions
                      description: Whether the pool works, and why it waits.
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

  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata:
      name: workerpools.berth.dev
    spec:
      group: berth.dev
      scope: Namespaced
      names:
        kind: WorkerPool
        listKind: WorkerPoolList
        plural: workerpools
        singular: workerpool
        shortNames: [wp]
        categories: [berth]
      versions:
        - name: v1alpha1
          served: true
          storage: true
          subresources:
            status: {}
            scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas, labelSelectorPath: .status.selector}
          additionalPrinterColumns:
            - {name: Ready, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].status'}
            - {name: Desired, type: integer, jsonPath: .spec.replicas}
            - {name: Ceiling, type: integer, jsonPath: .status.ceiling}
            - {name: Workers, type: integer, jsonPath: .status.readyReplicas}
            - {name: Reserved, type: integer, jsonPath: .status.reserved}
            - {name: Status, type: string, jsonPath: '.status.conditions[?(@.type=="Ready")].reason'}
            - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
            - {name: Why, type: string, priority: 1, jsonPath: '.status.conditions[?(@.type=="Ready")].message'}
          schema:
            openAPIV3Schema:
              description: A Deployment of workers, sized and placed as runners are.
              type: object
              required: [spec]
              properties:
                apiVersion: {type: string}
                kind: {type: string}
                metadata: {type: object, properties: {name: {type: string, maxLength: 63}}}
                spec:
                  description: What the pool should do. Berth never writes it.
                  type: object
                  required: [image]
                  x-kubernetes-validations:
                    - rule: has(self.sizing) || self.?placement.?burst.?exclusive.orValue(true)
                      fieldPath: .sizing
                      message: is required with burst, to say when the fixed nodes are full
                    - rule: '!has(self.sizing) || !self.?placement.?burst.?exclusive.orValue(false)'
                      fieldPath: .sizing
                      message: has no fixed nodes to size when burst is exclusive
                    - rule: '!has(self.sizing) || has(self.template) && has(self.template.resources)'
                      fieldPath: .template
                      message: must request resources, or the pool cannot be sized
                  properties:
                    replicas: {<<: *count, description: "How many workers, as far as the ceiling allows.", default: 1}
                    image: {description: The worker's image., type: string, minLength: 1, maxLength: 512}
                    command:
                      <<: &words {type: array, x-kubernetes-list-type: atomic, items: {type: string}}
                      description: As in a container.
                    args: {<<: *words, description: As in a container.}
                    env:
                      description: As in a container.
                      type: array
                      x-kubernetes-list-type: map
                      x-kubernetes-list-map-keys: [name]
                      items:
                        type: object
                        required: [name]
                        properties:
                          name: {description: The variable's name., type: string, minLength: 1}
                          value: {description: Its value., type: string}
                          valueFrom: {description: Or its source., type: object, x-kubernetes-preserve-unknown-fields: true}
                    template:
                      description: What a worker needs of its node. Removing a field clears it.
                      type: object
                      properties:
                        resources:
                          description: Of the worker's container.
                          type: object
                          properties: {requests: *amounts, limits: *amounts}
                        nodeSelector: {description: As in a pod., type: object, additionalProperties: *label-value}
                        tolerations: {<<: *tolerations, description: "As in a pod; 16 at most."}
                        priorityClassName: {description: As in a pod., type: string, maxLength: 253}
                        nodeAffinity:
                          description: As in a pod's affinity.
                          type: object
                          properties:
                            requiredDuringSchedulingIgnoredDuringExecution:
                              description: Where workers may go.
                              type: object
                              required: [nodeSelectorTerms]
                              properties:
                                nodeSelectorTerms:
                                  description: Any one of these is enough.
                                  type: array
                                  minItems: 1
                                  x-kubernetes-list-type: atomic
                                  items: &node-term
                                    description: All its requirements must hold.
                                    type: object
                                    properties:
                                      matchExpressions: &requirements
                                        description: Requirements on a node.
                                        type: array
                                        x-kubernetes-list-type: atomic
                                        items:
                                          type: object
                                          required: [key, operator]
                                          properties:
                                            key: {description: The label or field., type: string}
                                            operator:
                                              description: How it is compared.
                                              type: string
                                              enum: [In, NotIn, Exists, DoesNotExist, Gt, Lt]
                                            values: {<<: *words, description: What it is compared with.}
                                      matchFields: *requirements
                            preferredDuringSchedulingIgnoredDuringExecution:
                              description: Where they would rather go.
                              type: array
                              x-kubernetes-list-type: atomic
                              items:
                                type: object
                                required: [weight, preference]
                                properties:
                                  weight: {description: How much., type: integer, minimum: 1, maximum: 100}
                                  preference: *node-term
                    reserve:
                      description: Warm room for new workers. Without it there is none.
                      type: object
                      properties:
                        spare: *spare
                        max: *max
                        maxPerSecond: *max-per-second
                        pendingTimeout: *pending-timeout
                        shrinkDelay: *shrink-delay
                        reclaimAfter: *reclaim-after
                        schedules: *schedules
                        image: *image
                        prepull: *prepull
                        priorityClassName: *priority-class-name
                    share: *share
                    sizing: *sizing
                    placement:
                      description: Which nodes workers go to.
                      type: object
                      properties:
                        eligibility: *eligibility
                        burst:
                          description: Nodes for what the fixed ones do not hold.
                          type: object
                          required: [nodeLabelKey, maxWorkers]
                          properties:
                            nodeLabelKey: *node-label-key
                            nodeLabelValues: *node-label-values
                            tolerations: {<<: *tolerations, description: "For their taints, after the template's own."}
                            maxWorkers: {<<: *count, description: "Added to the ceiling, after the margin."}
                            exclusive:
                              description: Use only burst nodes. maxWorkers is then the whole ceiling.
                              type: boolean
                              default: false
                        scaleUpDelay: *scale-up-delay
                        scaleUpDelayMode: *scale-up-delay-mode
                        preferredArch: *preferred-arch
                status:
                  description: What Berth last saw. It is written at most once a second.
                  type: object
                  properties:
                    observedGeneration: {description: The generation that this status is about., type: integer, format: int64}
                    lease: {description: "The operator's Lease, as NAMESPACE/NAME. While nobody holds it, this status is old.", type: string}
                    validUntil: {description: "From an operator without a Lease, which renews it. After that time, this status is old.", type: string, format: date-time}
                    replicas: {description: Workers that exist., type: integer}
                    readyReplicas: {description: Workers that are ready., type: integer}
                    selector: {description: "Selects them, for autoscalers.", type: string}
                    ceiling: {description: The most at once. Unset is no limit., type: integer}
                    wanted: {description: Unclaimed slots that the pool should have., type: integer}
                    reserved: {description: Unclaimed slots that are secured., type: integer}
                    pending: {description: Unclaimed slots that are not secured yet., type: integer}
                    share: *standing
                    architectures: *architectures
                    conditions: *conditions
