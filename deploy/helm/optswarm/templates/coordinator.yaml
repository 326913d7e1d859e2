{{- $values := .Values.coordinator }}
{{- $pod := dict "root" . "role" "coordinator" "values" $values "ports" (dict "api" 7400 "workers" 7401) }}
{{- $_ := set $pod "keys" (list "ca.pem" "coordinator.pem" "coordinator.key" "server.secret" "clients.allow") }}
{{- /* An upgrade with --reuse-values has none for the memory. */}}
{{- $memory := default (dict "enabled" true "limit" "1G") $values.memory }}
{{- $_ := set $pod "args" (list "coordinator" "--listen=0.0.0.0:7400" "--workers-listen=0.0.0.0:7401" "--state=/var/lib/optswarm" (print "--retention=" $values.retention) (ternary (print "--memory-limit=" $memory.limit) "--no-memory" $memory.enabled)) }}
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: {{ .Release.Name }}-coordinator
  labels: {{- include "optswarm.labels" $pod | nindent 4 }}
spec:
  replicas: 1
  serviceName: {{ .Release.Name }}-coordinator
  selector:
    matchLabels: {{- include "optswarm.labels" $pod | nindent 6 }}
  template: {{- include "optswarm.pod" $pod | nindent 4 }}
  volumeClaimTemplates:
    - metadata: { name: state }
      spec:
        accessModes: [ReadWriteOnce]
        {{- with $values.storageClass }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources: { requests: { storage: {{ quote $values.storage }} } }
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}-coordinator
  labels: {{- include "optswarm.labels" $pod | nindent 4 }}
spec:
  type: {{ $values.serviceType }}
  selector: {{- include "optswarm.labels" $pod | nindent 4 }}
  ports:
    - { name: api, port: 7400, targetPort: api }
    - { name: workers, port: 7401, targetPort: workers }
