name: typed-stack
runtime: python
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
