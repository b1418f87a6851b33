config:
  hardpoint:cluster: {kind: existing, context: lab, kubernetesVersion: "1.34"}
  hardpoint:pools:
    general:
      machine: {cpus: 8, memory: 32Gi}
      nodes: [general-1, general-2]
    kvm:
      machine: {cpus: 8, memory: 32Gi, virtualization: true}
      nodes: [kvm-1, kvm-2]
      hypervisor: kvm
      taints: ["dedicated=functions:NoSchedule"]
  hardpoint:workloads:
    functions:
      kind: deployment
      image: example.com/functions:1.0
      platforms: [amd64]
      pool: kvm
      hypervisor: kvm
      replicas: 2
      resources: {cpu: 500m, memory: 256Mi}
