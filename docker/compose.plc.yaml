# Adds Modbus TCP and OPC UA. docs/plc.md has the steps.
services:
  coilsight:
    environment:
      COILSIGHT_MODBUS_PORT: 5020
      COILSIGHT_MODBUS_ALLOW: ${PLC_ADDRESSES:?list the addresses that may use Modbus}
      COILSIGHT_OPCUA_PORT: 4840
      COILSIGHT_OPCUA_CERT: /run/secrets/opcua_cert
      COILSIGHT_OPCUA_KEY: /run/secrets/opcua_key
    secrets: [opcua_cert, opcua_key]
    ports: ["502:5020", "4840:4840"]

secrets:
  opcua_cert: {file: secrets/opcua_cert.pem}
  opcua_key: {file: secrets/opcua_key.pem}
