apiVersion: v2
name: lexstream
description: Classifies legislation as it is published.
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
