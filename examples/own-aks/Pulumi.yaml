name: own-aks
runtime: python
config:
  pulumi:disable-default-providers:
    value: [kubernetes]
