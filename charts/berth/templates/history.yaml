{{- if include "berth.keepsHistory" . }}
{{- $name := printf "%s-history" (include "berth.name" .) }}
{{- $history := .Values.history }}
{{- /* Another name, so that the operator's Services and its budget do not select this pod. */}}
{{- $selector := dict "app.kubernetes.io/name" "berth-history" "app.kubernetes.io/instance" .Release.Name }}
apiVersion: v1
kind: Service
{{ include "berth.metadata" (dict "root" . "suffix" "-history") }}
spec:
  selector: {{- toYaml $selector | nindent 4 }}
  ports:
    - {name: http, port: 8084, targetPort: http}

{{- if not (include "berth.lacksStorage" .) }}
---
{{- if not $history.postgresSecret }}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "berth.metadata" (dict "root" . "suffix" "-history" "annotations" (dict "helm.sh/resource-policy" "keep")) }}
spec:
  accessModes: [ReadWriteOnce]
  resources: {requests: {storage: {{ quote $history.storage.size }}}}
  {{- with $history.storage.className }}
  storageClassName: {{ quote . }}
  {{- end }}
---
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "berth.metadata" (dict "root" . "suffix" "-history") }}
spec:
  replicas: 1
  strategy: {type: Recreate}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $selector (include "berth.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      {{- /* OpenShift chooses the group itself, and refuses any other. */}}
      {{- $group := ternary dict (dict "fsGroup" 65532) (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
      securityContext: {{- merge dict (.Values.podSecurityContext | default dict) $group | toYaml | nindent 8 }}
      {{- include "berth.scheduling" . | nindent 6 }}
      containers:
        - name: history
          {{- include "berth.image" . | nindent 10 }}
          args:
            - serve-history
            - --history-addr=:8084
            - --key-file=/etc/berth/key
            - --history-keep={{ $history.keep }}
            - --history-max-records={{ int64 $history.maxRecords }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
          env:
            - name: BERTH_HISTORY
              {{- if $history.postgresSecret }}
              valueFrom: {secretKeyRef: {name: {{ quote $history.postgresSecret }}, key: url}}
              {{- else }}
              value: /var/lib/berth/history.db
              {{- end }}
          ports:
            - {name: http, containerPort: 8084}
          {{- /* It stays ready when its database fails, so that it can say why. */}}
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml $history.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          volumeMounts:
            - {name: key, mountPath: /etc/berth, readOnly: true}
            {{- if not $history.postgresSecret }}
            - {name: records, mountPath: /var/lib/berth}
            {{- end }}
      volumes:
        {{- /* The operator makes it. */}}
        - {name: key, secret: {secretName: {{ $name }}}}
        {{- if not $history.postgresSecret }}
        - {name: records, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- end }}
{{- end }}

{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "berth.metadata" (dict "root" . "suffix" "-history") }}
spec:
  podSelector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 8084}]
      {{- with .Values.networkPolicy.webhookFrom }}
      from: {{- append . (dict "podSelector" (dict "matchLabels" (include "berth.selector" $ | fromYaml))) | toYaml | nindent 8 }}
      {{- end }}
{{- end }}

{{- if .Values.rbac.create }}
---
{{- /* `berth jobs` comes through the API server. The way is open to all, and the tickets decide what they see. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "berth.metadata" (dict "root" . "suffix" "-history-way") }}
rules:
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["{{ $name }}:http"], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "berth.metadata" (dict "root" . "suffix" "-history-way") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-way}
subjects:
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: "system:authenticated"}
{{- end }}
{{- end }}
