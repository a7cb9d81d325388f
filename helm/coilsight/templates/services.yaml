apiVersion: v1
kind: Service
{{ include "coilsight.metadata" (list . "") }}
spec:
  type: {{ .Values.service.type }}
  selector: {{- include "coilsight.labels" . | nindent 4 }}
  ports:
    - {name: http, port: 8000, targetPort: http}
    - {name: grpc, port: 50051, targetPort: grpc}
---
# Headless: its name resolves to every pod, so that a gRPC client can balance over them.
apiVersion: v1
kind: Service
{{ include "coilsight.metadata" (list . "-grpc") }}
spec:
  clusterIP: None
  selector: {{- include "coilsight.labels" . | nindent 4 }}
  ports:
    - {name: grpc, port: 50051, targetPort: grpc}
