apiVersion: v2
name: jobmeter
description: Where the time of training jobs went, why, and what to change
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.25.0-0"
