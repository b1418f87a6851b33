# A small, cheap AKS cluster. docs/aks.md says what to change before the first `pulumi up`.
config:
  hardpoint:extends: base.yaml

  hardpoint:cluster:
    tier: Free
    protect: false
    tags: {environment: staging}

  hardpoint:pools:
    system: {count: 2}
    kvm: {spot: true, autoscale: {min: 1, max: 3}}
    mshv: {count: 1}
    gpu:
      vmSize: Standard_NC4as_T4_v3
      count: 1
      gpu: {timeSlices: 4}
      taints: ["nvidia.com/gpu=present:NoSchedule"]

  # Public images only, so that this stack deploys as it stands.
  hardpoint:workloads:
    holder:
      kind: deployment
      image: docker.io/library/busybox:1.37.0
      command: [sleep, infinity]
      pool: kvm
      hypervisor: kvm
      resources: {cpu: 100m, memory: 64Mi}
    smoke:
      kind: k6TestRun
      pool: system
      resources: {cpu: 500m, memory: 512Mi}
      scriptText: export default function () {}
