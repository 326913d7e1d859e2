{{- define "optswarm.labels" -}}
app.kubernetes.io/name: optswarm
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .role }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- end }}

{{/* The pod of either role. Takes root, role, values, args, ports and keys. */}}
{{- define "optswarm.pod" -}}
metadata:
  labels: {{- include "optswarm.labels" . | nindent 4 }}
spec:
  automountServiceAccountToken: false
  # Service links would be variables named OPTSWARM_..., which optswarm reads as flags.
  enableServiceLinks: false
  # A daemon drains within 5 s.
  terminationGracePeriodSeconds: 15
  imagePullSecrets: {{ toJson .root.Values.image.pullSecrets }}
  nodeSelector: {{ toJson .values.nodeSelector }}
  tolerations: {{ toJson .values.tolerations }}
  securityContext:
    runAsNonRoot: true
    runAsUser: 65532
    runAsGroup: 65532
    fsGroup: 65532
    seccompProfile: { type: RuntimeDefault }
  containers:
    - name: {{ .role }}
      image: "{{ .root.Values.image.repository }}:{{ .root.Values.image.tag | default .root.Chart.AppVersion }}"
      imagePullPolicy: {{ .root.Values.image.pullPolicy }}
      command: [optswarm]
      args: {{ toJson .args }}
      env:
        - { name: OPTSWARM_KEYS, value: /etc/optswarm/keys }
        - { name: OPTSWARM_METRICS, value: "0.0.0.0:7402" }
        - { name: OPTSWARM_LOG_FORMAT, value: json }
      ports:
        - { name: metrics, containerPort: 7402 }
        {{- range $name, $port := .ports }}
        - { name: {{ $name }}, containerPort: {{ $port }} }
        {{- end }}
      startupProbe: { httpGet: { path: /healthz, port: metrics }, periodSeconds: 2, failureThreshold: 150 }
      livenessProbe: { httpGet: { path: /healthz, port: metrics }, timeoutSeconds: 5 }
      readinessProbe: { httpGet: { path: /readyz, port: metrics }, periodSeconds: 3, timeoutSeconds: 3 }
      resources: {{ toJson .values.resources }}
      securityContext:
        allowPrivilegeEscalation: false
        readOnlyRootFilesystem: true
        capabilities: { drop: [ALL] }
      volumeMounts:
        - { name: keys, mountPath: /etc/optswarm/keys, readOnly: true }
        - { name: tmp, mountPath: /tmp }
        {{- if eq .role "coordinator" }}
        - { name: state, mountPath: /var/lib/optswarm }
        {{- end }}
  volumes:
    - { name: tmp, emptyDir: {} }
    - name: keys
      secret:
        secretName: {{ .root.Values.keysSecret | quote }}
        defaultMode: 288 # 0440
        items:
          {{- range .keys }}
          - { key: {{ . }}, path: {{ . }} }
          {{- end }}
{{- end }}
