{{- $admission := include "berth.servesAdmission" . }}
{{- $jobWebhook := include "berth.servesJobWebhook" . }}
{{- $certificate := and $admission .Values.webhook.certificateSecret }}
{{- $prices := and .Values.pools.enabled (.Values.history | default dict).prices }}
{{- if not (or .Values.pools.enabled $admission) }}
{{- fail "nothing to run: set pools.enabled, or arch.enabled and arch.webhook" }}
{{- end }}
{{- if and .Values.arch.preferred .Values.arch.schedulable (not (regexMatch (printf "(^|,)%s($|[,/])" .Values.arch.preferred) (join "," .Values.arch.schedulable))) }}
{{- fail "arch.preferred must be in arch.schedulable" }}
{{- end }}
{{- if and .Values.placement.burst.nodeLabelValues (not .Values.placement.burst.nodeLabelKey) }}
{{- fail "placement.burst.nodeLabelValues needs placement.burst.nodeLabelKey" }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
{{ include "berth.metadata" (dict "root" . "suffix" "") }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "berth.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- /* Prices are read at the start, so new ones have to bring new pods. */}}
      {{- with merge (ternary (dict "berth.dev/prices" (toJson $prices)) dict (not (empty $prices))) (.Values.podAnnotations | default dict) }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ include "berth.serviceAccount" . | quote }}
      enableServiceLinks: false
      {{- /* A leader that stops waits for the store, which an upgrade restarts too. */}}
      terminationGracePeriodSeconds: 75
      securityContext: {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- include "berth.scheduling" . | nindent 6 }}
      topologySpreadConstraints:
        {{- with .Values.topologySpreadConstraints }}
        {{- toYaml . | nindent 8 }}
        {{- else }}
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "berth.selector" . | nindent 14 }}
        {{- end }}
      containers:
        - name: berth
          {{- include "berth.image" . | nindent 10 }}
          args:
            - run
            - --components={{ list (ternary "pools" "" .Values.pools.enabled) (ternary "arch" "" .Values.arch.enabled) | compact | join "," }}
            - --log-level={{ .Values.log.level }}
            - --log-format={{ .Values.log.format }}
            - --own-namespace={{ .Release.Namespace }}
            - --metrics-addr=:8080
            - --health-probe-addr=:8081
            {{- if .Values.pools.enabled }}
            - --job-webhook-addr={{ if $jobWebhook }}:8082{{ else }}0{{ end }}
            {{- /* Even for one replica, since an upgrade runs two. */}}
            - --leader-elect
            - --leader-elect-namespace={{ .Release.Namespace }}
            - --leader-elect-name={{ include "berth.name" . }}
            - --advertise-host=$(POD_IP)
            - --history-addr=0
            {{- if include "berth.keepsHistory" . }}
            - --history=http://{{ include "berth.name" . }}-history.{{ .Release.Namespace }}.svc:8084
            - --history-key-secret={{ include "berth.name" . }}-history
            {{- end }}
            {{- with (.Values.history | default dict).clusterName }}
            - --cluster-name={{ . }}
            {{- end }}
            {{- with (.Values.history | default dict).nodeLabels }}
            - --history-node-labels={{ join "," . }}
            {{- end }}
            {{- if $prices }}
            - --dashboard-prices=/etc/berth/prices/prices.json
            {{- end }}
            {{- with (.Values.tracing | default dict).endpoint }}
            - {{ printf "--otlp-endpoint=%s" . | quote }}
            {{- end }}
            {{- with .Values.namespaces }}
            - --namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.vaults }}
            - --vaults={{ join "," . }}
            - --vault-token-file=/var/run/berth/vault/token
            {{- end }}
            {{- end }}
            {{- if .Values.arch.enabled }}
            - --webhook-addr={{ if $admission }}:8443{{ else }}0{{ end }}
            {{- with .Values.namespaces }}
            - --arch-namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.arch.excludeNamespaces }}
            - --arch-exclude-namespaces={{ join "," . }}
            {{- end }}
            {{- with .Values.arch.schedulable }}
            - --cluster-schedulable-archs={{ join "," . }}
            {{- end }}
            {{- with .Values.arch.preferred }}
            - --preferred-arch={{ . }}
            {{- end }}
            {{- if .Values.arch.evictIncompatiblePods }}
            - --evict-incompatible-pods
            {{- end }}
            {{- if $certificate }}
            - --cert-dir=/etc/berth/tls
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
            - {name: health, containerPort: 8081}
            {{- if $jobWebhook }}
            - {name: job-webhook, containerPort: 8082}
            {{- end }}
            {{- if $admission }}
            - {name: admission, containerPort: 8443}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: health}
            periodSeconds: 1
            failureThreshold: 120
          livenessProbe:
            httpGet: {path: /healthz, port: health}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: health}
            periodSeconds: 2
            timeoutSeconds: 5
          lifecycle:
            {{- /* Services go on sending to a pod for a moment after it is told to stop. */}}
            preStop: {sleep: {seconds: 3}}
          terminationMessagePolicy: FallbackToLogsOnError
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext: {{- toYaml .Values.securityContext | nindent 12 }}
          {{- if or $certificate $prices .Values.vaults .Values.extraVolumeMounts }}
          volumeMounts:
            {{- if .Values.vaults }}
            - {name: vault-token, mountPath: /var/run/berth/vault, readOnly: true}
            {{- end }}
            {{- if $certificate }}
            - {name: tls, mountPath: /etc/berth/tls, readOnly: true}
            {{- end }}
            {{- if $prices }}
            - {name: prices, mountPath: /etc/berth/prices, readOnly: true}
            {{- end }}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
          {{- end }}
      {{- if or $certificate $prices .Values.vaults .Values.extraVolumes }}
      volumes:
        {{- if .Values.vaults }}
        - {name: vault-token, projected: {sources: [{serviceAccountToken: {audience: vault, path: token}}]}}
        {{- end }}
        {{- if $certificate }}
        - {name: tls, secret: {secretName: {{ quote $certificate }}}}
        {{- end }}
        {{- if $prices }}
        - name: prices
          downwardAPI:
            items: [{path: prices.json, fieldRef: {fieldPath: "metadata.annotations['berth.dev/prices']"}}]
        {{- end }}
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
      {{- end }}

{{- if and .Values.disruptionBudget.enabled (gt (int .Values.replicas) 1) }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "berth.metadata" (dict "root" . "suffix" "") }}
spec:
  maxUnavailable: {{ .Values.disruptionBudget.maxUnavailable }}
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "berth.selector" . | nindent 6 }}
{{- end }}
