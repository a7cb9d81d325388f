{{- define "coilsight.name" -}}
{{ ternary .Release.Name (printf "%s-coilsight" .Release.Name) (contains "coilsight" .Release.Name) | trunc 53 | trimSuffix "-" }}
{{- end }}

{{- define "coilsight.labels" -}}
app.kubernetes.io/name: coilsight
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{/* Takes a list: the root, and what to add to the name. */}}
{{- define "coilsight.metadata" -}}
metadata:
  name: {{ include "coilsight.name" (first .) }}{{ last . }}
  labels:
    {{- include "coilsight.labels" (first .) | nindent 4 }}
{{- end }}
