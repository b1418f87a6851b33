# A production AKS cluster, whose nodes list at about $12 an hour: `hardpoint plan -s prod` has the figures.
# Its images, registry and admin group are placeholders: see docs/aks.md.
config:
  hardpoint:extends: base.yaml

  hardpoint:cluster:
    upgradeChannel: patch
    upgradeWindow: {day: Saturday, start: "02:00"}
    nodeOsWindow: {day: Sunday, start: "02:00", hours: 6}
    autoscaler: {expander: least-waste, balanceSimilarNodeGroups: true}
    adminGroups: [00000000-0000-0000-0000-000000000000]
    registry: {name: hardpointprod, sku: Premium}
    tags: {environment: prod}

  hardpoint:survives: [node]

  hardpoint:pools:
    system:
      count: 3
      zones: [1, 2, 3]
      taints: ["CriticalAddonsOnly=true:NoSchedule"]
    general: {vmSize: Standard_D8s_v5, autoscale: {min: 3, max: 12}, zones: [1, 2, 3]}
    arm: {vmSize: Standard_D8ps_v5, autoscale: {min: 0, max: 6}}
    kvm: {vmSize: Standard_D8s_v5, autoscale: {min: 2, max: 10}, zones: [1, 2, 3]}
    mshv: {vmSize: Standard_D8s_v5, count: 2, taints: ["dedicated=mshv:NoSchedule"]}
    vms: {vmSize: Standard_D16s_v5, vms: true, count: 2, taints: ["dedicated=vms:NoSchedule"]}
    gpu:
      vmSize: Standard_NC24ads_A100_v4
      autoscale: {min: 1, max: 4}
      spot: true
      gpu: {mig: all-1g.10gb}
    load: {vmSize: Standard_D8ps_v5, autoscale: {min: 1, max: 8}, taints: ["dedicated=k6:NoSchedule"]}

  hardpoint:workloads:
    functions:
      kind: deployment
      image: example.com/functions:1.4
      platforms: [amd64]
      hypervisor: kvm
      replicas: 6
      resources: {cpu: 1, memory: 512Mi}
    isolated:
      kind: deployment
      image: example.com/functions:1.4
      platforms: [amd64]
      pool: mshv
      hypervisor: mshv
      replicas: 2
      resources: {cpu: 1, memory: 512Mi}
    report:
      kind: cronJob
      schedule: "0 * * * *"
      image: example.com/report:3
      platforms: [amd64, arm64]
    embed:
      kind: deployment
      image: example.com/embed:2
      platforms: [amd64]
      pool: gpu
      replicas: 10
      resources: {cpu: 2, memory: 8Gi, nvidia.com/gpu: 1}
    legacy:
      kind: vm
      image: quay.io/containerdisks/ubuntu:24.04
      pool: vms
      cpus: 4
      memory: 16Gi
    zone:
      kind: k6LoadZone
      pool: load
      tokenSecret: k6-token
      resources: {cpu: 2, memory: 4Gi}
    credit:
      kind: featureStore
      project: credit
      cronJob: {schedule: "0 2 * * *"}
