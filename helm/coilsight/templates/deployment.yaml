{{- $sqlite := not .Values.database.secret }}
{{- if and $sqlite (or .Values.autoscaling.enabled (gt (int .Values.replicas) 1)) }}
{{- fail "several replicas need PostgreSQL: set database.secret" }}
{{- end }}
{{- $plc := or .Values.plc.modbusAllow .Values.plc.opcuaSecret }}
{{- if and $plc (or .Values.autoscaling.enabled (gt (int .Values.replicas) 1)) }}
{{- fail "a PLC would see only one replica's frames: set replicas to 1, with no autoscaling" }}
{{- end }}
{{- if not (or .Values.auth.secret .Values.auth.allowAnonymous) }}
{{- fail "set auth.secret, or auth.allowAnonymous" }}
{{- end }}
{{- $engine := .Values.settings.engine | default "" }}
{{- if and (eq $engine "tensorrt") (not .Values.image.hasTensorrt) }}
{{- fail "the image has no TensorRT: build one that has, and set image.hasTensorrt" }}
{{- end }}
{{- if and (not .Values.gpu) (has $engine (list "torch" "torch-cpu" "onnx-cuda" "tensorrt")) }}
{{- fail (printf "the CPU image has no %s engine: set gpu, or leave settings.engine out" $engine) }}
{{- end }}
{{- $key := not .Values.auth.allowAnonymous }}
{{- $secrets := dict "auth" (ternary .Values.auth.secret "" $key) "tls" .Values.tls.secret "mes" .Values.mes.secret "opcua" .Values.plc.opcuaSecret "opcua-trust" .Values.plc.opcuaTrustSecret }}
{{- $scheme := ternary "HTTP" "HTTPS" (empty .Values.tls.secret) }}
apiVersion: apps/v1
kind: Deployment
{{ include "coilsight.metadata" (list . "") }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  progressDeadlineSeconds: 1500
  strategy:
    {{- if or $sqlite $plc }}
    type: Recreate
    {{- else if .Values.gpu }}
    # The new pod needs the GPU that the old one holds.
    rollingUpdate: {maxSurge: 0, maxUnavailable: 1}
    {{- else }}
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "coilsight.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "coilsight.labels" . | nindent 8 }}
      annotations:
        coilsight/line: {{ sha256sum .Values.line | quote }}  # so that a changed line file restarts the pods
    spec:
      # Service links would arrive as COILSIGHT_* variables, which the server refuses as unknown settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: {{ add 15 (div (.Values.settings.deadline_ms | default 60000) 1000) }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      imagePullSecrets: [{{ range .Values.image.pullSecrets }}{name: {{ quote . }}}, {{ end }}]
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: coilsight
          image: "{{ .Values.image.repository }}:{{ .Values.image.tag | default (printf "%s-%s" .Chart.AppVersion (ternary "gpu" "cpu" .Values.gpu)) }}"
          ports:
            - {name: http, containerPort: 8000}
            - {name: grpc, containerPort: 50051}
            {{- if .Values.plc.modbusAllow }}
            - {name: modbus, containerPort: 5020}
            {{- end }}
            {{- if .Values.plc.opcuaSecret }}
            - {name: opcua, containerPort: 4840}
            {{- end }}
          env:
            {{- if and $key .Values.auth.namedKeys }}
            - {name: COILSIGHT_KEYS_FILE, value: /secrets/auth/keys.toml}
            {{- else if $key }}
            - {name: COILSIGHT_API_KEY_FILE, value: /secrets/auth/api-key}
            {{- else }}
            - {name: COILSIGHT_ALLOW_ANONYMOUS, value: "true"}
            {{- end }}
            {{- if .Values.tls.secret }}
            - {name: COILSIGHT_TLS_CERT, value: /secrets/tls/tls.crt}
            - {name: COILSIGHT_TLS_KEY, value: /secrets/tls/tls.key}
            {{- end }}
            {{- with .Values.database.secret }}
            - name: COILSIGHT_DATABASE
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: url}
            {{- end }}
            {{- if .Values.line }}
            - {name: COILSIGHT_LINE, value: /line/line.toml}
            {{- end }}
            {{- with .Values.plc.modbusAllow }}
            - {name: COILSIGHT_MODBUS_PORT, value: "5020"}
            - {name: COILSIGHT_MODBUS_ALLOW, value: {{ quote . }}}
            {{- end }}
            {{- if .Values.plc.opcuaSecret }}
            - {name: COILSIGHT_OPCUA_PORT, value: "4840"}
            - {name: COILSIGHT_OPCUA_CERT, value: /secrets/opcua/tls.crt}
            - {name: COILSIGHT_OPCUA_KEY, value: /secrets/opcua/tls.key}
            {{- end }}
            {{- if .Values.plc.opcuaTrustSecret }}
            - {name: COILSIGHT_OPCUA_TRUST, value: /secrets/opcua-trust}
            {{- end }}
            {{- with .Values.mes.secret }}
            - {name: COILSIGHT_WEBHOOK_SECRET_FILE, value: /secrets/mes/secret}
            - name: COILSIGHT_WEBHOOK_URL
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: url}
            {{- end }}
            {{- range $name, $value := .Values.settings }}
            - {name: COILSIGHT_{{ upper $name }}, value: {{ ternary $value (int64 $value) (kindIs "string" $value) | quote }}}
            {{- end }}
          startupProbe:
            httpGet: {path: /health/ready, port: http, scheme: {{ $scheme }}}
            periodSeconds: 2
            failureThreshold: 600  # a first start on a GPU compiles every recipe
          readinessProbe:
            httpGet: {path: /health/ready, port: http, scheme: {{ $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /health/live, port: http, scheme: {{ $scheme }}}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              sleep: {seconds: 5}  # until the Services have stopped sending frames here
          {{- $gpu := ternary (dict "limits" (dict "nvidia.com/gpu" 1)) dict .Values.gpu }}
          resources: {{ merge (deepCopy .Values.resources) $gpu | toJson }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: recipes, mountPath: /recipes, readOnly: {{ not .Values.recipes.writable }}}
            - {name: cache, mountPath: /cache}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.line }}
            - {name: line, mountPath: /line, readOnly: true}
            {{- end }}
            {{- if $sqlite }}
            - {name: coils, mountPath: /data}
            {{- end }}
            {{- range $name, $secret := $secrets }}
            {{- if $secret }}
            - {name: {{ $name }}, mountPath: /secrets/{{ $name }}, readOnly: true}
            {{- end }}
            {{- end }}
      volumes:
        - name: recipes
          {{- .Values.recipes.volume | default (dict "persistentVolumeClaim" (dict "claimName" .Values.recipes.claimName)) | toYaml | nindent 10 }}
        - name: cache
          {{- with .Values.engineCache.claimName }}
          persistentVolumeClaim: {claimName: {{ quote . }}}
          {{- else }}
          emptyDir: {}
          {{- end }}
        - {name: tmp, emptyDir: {}}
        {{- if .Values.line }}
        - name: line
          configMap: {name: {{ include "coilsight.name" . }}-line}
        {{- end }}
        {{- if $sqlite }}
        - name: coils
          persistentVolumeClaim: {claimName: {{ include "coilsight.name" . }}-coils}
        {{- end }}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - name: {{ $name }}
          secret: {secretName: {{ quote $secret }}}
        {{- end }}
        {{- end }}
