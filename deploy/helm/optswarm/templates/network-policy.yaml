{{- if .Values.networkPolicy.enabled }}
{{- $coordinator := include "optswarm.labels" (dict "root" . "role" "coordinator") | fromYaml | toJson }}
{{- $workers := include "optswarm.labels" (dict "root" . "role" "worker") | fromYaml | toJson }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-coordinator
spec:
  podSelector: { matchLabels: {{ $coordinator }} }
  policyTypes: [Ingress, Egress]
  ingress:
    - { ports: [{ port: 7400 }], from: {{ toJson .Values.networkPolicy.clients }} }
    - { ports: [{ port: 7401 }], from: [{ podSelector: { matchLabels: {{ $workers }} } }] }
    - { ports: [{ port: 7402 }], from: {{ toJson .Values.networkPolicy.scrapers }} }
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .Release.Name }}-worker
spec:
  podSelector: { matchLabels: {{ $workers }} }
  policyTypes: [Ingress, Egress]
  ingress:
    - { ports: [{ port: 7402 }], from: {{ toJson .Values.networkPolicy.scrapers }} }
  egress:
    - { ports: [{ port: 7401 }], to: [{ podSelector: { matchLabels: {{ $coordinator }} } }] }
    - { ports: [{ port: 53, protocol: UDP }, { port: 53, protocol: TCP }] }
{{- end }}
