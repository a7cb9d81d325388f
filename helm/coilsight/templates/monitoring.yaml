{{- if .Values.monitoring.enabled }}
{{- $labels := ternary "" (toYaml .Values.monitoring.labels | nindent 4) (empty .Values.monitoring.labels) }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "coilsight.metadata" (list . "") }}{{ $labels }}
spec:
  selector:
    matchLabels: {{- include "coilsight.labels" . | nindent 6 }}
  endpoints:
    - port: http
      interval: 15s
      {{- if .Values.tls.secret }}
      scheme: https
      tlsConfig: {insecureSkipVerify: true}  # pods are scraped by address, and no secret is sent
      {{- end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "coilsight.metadata" (list . "") }}{{ $labels }}
spec: {{- .Files.Get "files/alerts.yaml" | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
{{ include "coilsight.metadata" (list . "-dashboard") }}
    grafana_dashboard: "1"
data:
  coilsight.json: {{ .Files.Get "files/dashboard.json" | quote }}
{{- end }}
