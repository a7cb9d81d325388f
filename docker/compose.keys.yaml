# Adds keys that may each only send, view or change. docs/deploying.md has the file's form.
services:
  coilsight:
    environment:
      COILSIGHT_KEYS_FILE: /run/secrets/keys
    secrets: [keys]

secrets:
  keys: {file: secrets/keys.toml}
