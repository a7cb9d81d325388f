apiVersion: 1
providers:
  - name: coilsight
    options: {path: /dashboards}
