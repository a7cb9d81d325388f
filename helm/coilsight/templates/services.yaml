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
{{- if or .Values.plc.modbusAllow .Values.plc.opcuaSecret }}
---
apiVersion: v1
kind: Service
{{ include "coilsight.metadata" (list . "-plc") }}
spec:
  type: {{ .Values.plc.serviceType }}
  {{- if ne .Values.plc.serviceType "ClusterIP" }}
  externalTrafficPolicy: Local  # so that the server sees the PLC's own address
  {{- end }}
  publishNotReadyAddresses: true  # the PLC must be able to read a fault
  selector: {{- include "coilsight.labels" . | nindent 4 }}
  ports:
    {{- if .Values.plc.modbusAllow }}
    - {name: modbus, port: 502, targetPort: modbus}
    {{- end }}
    {{- if .Values.plc.opcuaSecret }}
    - {name: opcua, port: 4840, targetPort: opcua}
    {{- end }}
{{- end }}
