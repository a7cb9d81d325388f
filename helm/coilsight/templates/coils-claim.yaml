{{- if not .Values.database.secret }}
apiVersion: v1
kind: PersistentVolumeClaim
{{ include "coilsight.metadata" (list . "-coils") }}
  annotations:
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.database.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.database.size }}}
{{- end }}
