# prod, with multi-node NVLink. ITS THREE GB200 NODES LIST AT $237,000 A MONTH: plan it and rehearse it freely,
# but run `pulumi up` only if you mean it.
config:
  hardpoint:extends: ../../Pulumi.prod.yaml

  hardpoint:pools:
    nvlink:
      vmSize: Standard_ND128isr_NDR_GB200_v6
      count: 3
      taints: ["nvidia.com/gpu=present:NoSchedule"]

  hardpoint:workloads:
    llm:
      kind: podCliqueSet
      pool: nvlink
      mnnvl: true
      cliques:
        router: {image: "example.com/router:1", platforms: [amd64, arm64], pool: general, replicas: 2}
        decode: {image: "example.com/llm:1", platforms: [arm64], replicas: 2, resources: {nvidia.com/gpu: 4}}
