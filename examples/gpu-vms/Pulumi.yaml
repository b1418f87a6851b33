name: gpu-vms
runtime: python
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
