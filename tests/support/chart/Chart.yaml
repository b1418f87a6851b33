apiVersion: v2
name: shop
version: 1.2.3
description: Places its pods in each of the ways that real charts do.
dependencies:
  - {name: agent, version: 1.0.0, alias: logs}
