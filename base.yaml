# What staging and prod share. Each lays its own keys over these.
config:
  hardpoint:cluster: {kind: aks, location: westus3, kubernetesVersion: "1.35"}

  hardpoint:pools:
    system: {role: system, vmSize: Standard_D4s_v5}
    kvm: {vmSize: Standard_D4s_v5, hypervisor: kvm}
    mshv: {vmSize: Standard_D4s_v5, hypervisor: mshv}
