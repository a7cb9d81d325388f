{{- with .Values.line }}
apiVersion: v1
kind: ConfigMap
{{ include "coilsight.metadata" (list $ "-line") }}
data:
  line.toml: {{ toJson . }}
{{- end }}
