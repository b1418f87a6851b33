name: hardpoint
description: Node pools, device plugins and workloads, with placement proved at preview
runtime: python
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
