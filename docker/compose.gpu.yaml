# Laid over compose.yaml, this serves from one NVIDIA GPU.
services:
  coilsight:
    build: {target: gpu}
    deploy:
      resources:
        reservations:
          devices: [{driver: nvidia, count: 1, capabilities: [gpu]}]
