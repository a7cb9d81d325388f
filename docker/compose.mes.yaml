# Adds the webhook to the MES. docs/grading.md has the steps.
services:
  coilsight:
    environment:
      COILSIGHT_WEBHOOK_URL: ${MES_URL:?give the address at which the MES takes dispositions}
      COILSIGHT_WEBHOOK_SECRET_FILE: /run/secrets/webhook_secret
    secrets: [webhook_secret]

secrets:
  webhook_secret: {file: secrets/webhook_secret}
