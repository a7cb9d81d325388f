apiVersion: v2
name: coilsight
description: Inline surface inspection for steel strip
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.30.0-0"
