# The sandbox, with a pool of every kind. `make up` rehearses it.
# The salt of the empty passphrase, which the sandbox uses. Keep no secret in this stack.
encryptionsalt: v1:1uzDfsb4mOw=:v1:NctSAnXvxtWINfi+:IfCtMpetxrUQM+1bU1g/dGNPBuk35A==
config:
  hardpoint:cluster: {kind: existing, context: hardpoint-sandbox, kubernetesVersion: "1.34.3"}

  hardpoint:pools:
    system:
      role: system
      machine: {cpus: 8, memory: 32Gi}
      nodes: [system-1, system-2]
    kvm:
      machine: {cpus: 8, memory: 32Gi, virtualization: true}
      nodes: [kvm-1, kvm-2]
      hypervisor: kvm
    mshv:
      machine: {cpus: 8, memory: 32Gi, virtualization: true}
      nodes: [mshv-1, mshv-2]
      hypervisor: mshv
      taints: ["dedicated=mshv:NoSchedule"]
    load:
      machine: {cpus: 8, memory: 32Gi, arch: arm64}
      nodes: [load-1, load-2]
      taints: ["dedicated=k6:NoSchedule"]
    gpu:
      machine: {cpus: 24, memory: 220Gi, gpus: {pciId: "10DE:20B5", count: 1}}
      nodes: [gpu-1, gpu-2]
      gpu: {variant: container, mig: all-1g.10gb}
      taints: ["nvidia.com/gpu=present:NoSchedule"]
    passthrough:
      machine: {cpus: 64, memory: 256Gi, virtualization: true, gpus: {pciId: "10DE:1EB8", count: 4}}
      nodes: [passthrough-1, passthrough-2]
      gpu: {variant: default}
      taints: ["dedicated=vms:NoSchedule"]
    vgpu:
      machine: {cpus: 64, memory: 256Gi, virtualization: true, gpus: {pciId: "10DE:2236", count: 2}}
      nodes: [vgpu-1, vgpu-2]
      gpu: {variant: vgpu, vgpuProfile: A10-12Q}
      taints: ["dedicated=vms:NoSchedule"]
    nvlink:
      machine: {cpus: 128, memory: 900Gi, arch: arm64, nvlink: true, gpus: {pciId: "10DE:2941", count: 4}}
      nodes: [nvlink-1, nvlink-2, nvlink-3, nvlink-4, nvlink-5]
      gpu: {variant: container}
      taints: ["nvidia.com/gpu=present:NoSchedule"]

  # On a real cluster, leave `source` out and each add-on comes from upstream.
  hardpoint:addons:
    gpuOperator:
      source: stand-in
      vgpuManager: {repository: example.com/nvidia, version: "580.95.02"}
      vgpuDeviceManager: {enabled: true}
    kubevirt: {source: stand-in}
    cdi: {source: stand-in}
    mnnvl: {source: stand-in}
    grove: {source: stand-in}
    k6: {source: stand-in}
    feast: {source: stand-in}

  hardpoint:workloads:
    functions:
      kind: deployment
      image: example.com/functions:1.4
      platforms: [amd64]
      hypervisor: kvm
      replicas: 3
      resources: {cpu: 500m, memory: 128Mi}
      ports: {http: 8080}
      health: {path: /healthz}
    greeter:
      kind: helm
      chart: charts/greeter
      platforms: [amd64, arm64]
      pool: load
      values: {greeting: Hello from dev}
    storage:
      kind: manifests
      objects:
        - apiVersion: storage.k8s.io/v1
          kind: StorageClass
          metadata: {name: disks}
          provisioner: sandbox.hardpoint.dev
          volumeBindingMode: WaitForFirstConsumer
    isolated:
      kind: deployment
      image: example.com/functions:1.4
      platforms: [amd64]
      pool: mshv
      hypervisor: mshv
      resources: {cpu: 500m, memory: 128Mi}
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
      replicas: 2
      resources: {cpu: 2, memory: 8Gi, nvidia.com/gpu: 1}
    workstation:
      kind: vm
      image: quay.io/containerdisks/ubuntu:24.04
      pool: passthrough
      cpus: 4
      memory: 16Gi
      gpus: 1
      disk: 100Gi
      storageClass: disks
      after: [storage]
    desktop:
      kind: vm
      image: quay.io/containerdisks/ubuntu:24.04
      pool: vgpu
      cpus: 2
      memory: 8Gi
      gpus: 1
    train:
      kind: job
      image: example.com/train:7
      platforms: [arm64]
      pool: nvlink
      replicas: 2
      mnnvl: true
      resources: {nvidia.com/gpu: 4}
    llm:
      kind: podCliqueSet
      pool: nvlink
      mnnvl: true
      cliques:
        router: {image: "example.com/router:1", platforms: [amd64, arm64], pool: system}
        decode: {image: "example.com/llm:1", platforms: [arm64], replicas: 2, resources: {nvidia.com/gpu: 4}}
    soak:
      kind: k6TestRun
      pool: load
      parallelism: 2
      separate: true
      resources: {cpu: 1, memory: 1Gi}
      after: [functions]
      scriptText: |
        import http from "k6/http";
        export const options = { vus: 2, duration: "10s" };
        export default function () { http.get("http://functions.default:8080/"); }
    zone:
      kind: k6LoadZone
      pool: load
      tokenSecret: k6-token
      resources: {cpu: 2, memory: 4Gi}
    credit:
      kind: featureStore
      project: credit
      cronJob: {schedule: "0 2 * * *"}
