name: unit-test
runtime: python
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
