image:
  repository: coilsight
  tag: ""  # by default <appVersion>-gpu or <appVersion>-cpu
  pullSecrets: []
  hasTensorrt: false  # true for an image of your own with TensorRT, which `engine: tensorrt` needs

gpu: true
replicas: 1  # more than one needs database.secret

recipes:
  # Any volume source that holds a folder for each recipe.
  volume: {}
  claimName: coilsight-recipes  # used when `volume` is empty. Several replicas need ReadWriteMany.
  writable: true  # for teaching from the console

# The text of the line file, as with `--set-file line=line.toml`.
line: ""

# Compiled engines. On a claim they outlive the pod, which saves compiling at the next start.
engineCache:
  claimName: ""

auth:
  secret: coilsight-api-key  # with the key `api-key`
  namedKeys: false  # true where that secret has `keys.toml` instead
  allowAnonymous: false

tls:
  secret: ""  # of type kubernetes.io/tls

# The PLC sees one server's frames, so either protocol needs `replicas: 1`.
plc:
  modbusAllow: ""  # the addresses or networks that may use Modbus, with commas. Giving any turns it on.
  opcuaSecret: ""  # the server's certificate, of type kubernetes.io/tls. Giving it turns OPC UA on.
  opcuaTrustSecret: ""  # client certificates that need no key
  serviceType: LoadBalancer

mes:
  secret: ""  # with the keys `url` and `secret`, for the webhook

database:
  secret: ""  # with the key `url`, for PostgreSQL. Without it, SQLite on a claim that outlives the release.
  size: 20Gi
  storageClassName: ""

# Further `coilsight serve` options, such as {engine: onnx-cuda, queue_size: 128}.
settings: {}

resources:
  requests: {cpu: 2, memory: 4Gi}
nodeSelector: {}
tolerations: []

service:
  type: ClusterIP

autoscaling:
  enabled: false  # needs an adapter that offers coilsight_queue_depth as a pod metric
  maxReplicas: 4
  queueDepth: 16

monitoring:
  enabled: false  # needs the Prometheus Operator
  labels: {}
