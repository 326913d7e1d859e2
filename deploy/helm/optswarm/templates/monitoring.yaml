{{- $values := .Values.monitoring }}
{{- if $values.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{ toJson $values.labels }}
spec:
  selector:
    matchLabels: {{- include "optswarm.labels" (dict "root" .) | nindent 6 }}
  podMetricsEndpoints: [{ port: metrics }]
{{- end }}
{{- if $values.rules }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ .Release.Name | quote }}
  labels: {{ toJson $values.labels }}
spec: {{- .Files.Get "files/alerts.yml" | nindent 2 }}
{{- end }}
{{- if $values.dashboards }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-dashboards
  labels: { grafana_dashboard: "1" }
data: {{- (.Files.Glob "files/*.json").AsConfig | nindent 2 }}
{{- end }}
