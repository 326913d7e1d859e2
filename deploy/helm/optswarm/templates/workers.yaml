{{- $values := .Values.workers }}
{{- $args := list "worker" (printf "--join=%s-coordinator:7401" .Release.Name) }}
{{- if $values.allowExec }}{{ $args = append $args "--allow-exec" }}{{ end }}
{{- $pod := dict "root" . "role" "worker" "values" $values "args" $args "keys" (list "ca.pem" "worker.pem" "worker.key") }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-worker
  labels: {{- include "optswarm.labels" $pod | nindent 4 }}
spec:
  {{- if not $values.autoscaling.enabled }}
  replicas: {{ $values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "optswarm.labels" $pod | nindent 6 }}
  template: {{- include "optswarm.pod" $pod | nindent 4 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ .Release.Name }}-worker
spec:
  maxUnavailable: {{ $values.maxUnavailable }}
  selector:
    matchLabels: {{- include "optswarm.labels" $pod | nindent 6 }}
{{- if $values.autoscaling.enabled }}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: {{ .Release.Name }}-worker
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: {{ .Release.Name }}-worker }
  minReplicas: {{ $values.autoscaling.minReplicas }}
  maxReplicas: {{ $values.autoscaling.maxReplicas }}
  metrics:
    - type: External
      external:
        {{- with $values.autoscaling.slotsPerWorker }}
        metric: { name: optswarm_wanted_slots }
        target: { type: AverageValue, averageValue: {{ quote . }} }
        {{- else }}
        metric: { name: optswarm_queued_episodes }
        target: { type: AverageValue, averageValue: {{ quote $values.autoscaling.queuedPerWorker }} }
        {{- end }}
{{- end }}
