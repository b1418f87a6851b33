"""The programs that a sandbox runs."""

import shutil
from pathlib import Path

from ..plan.toolchain import programs

KUBERNETES = ("kubernetes-server==1.34.3", "kubernetes-client==1.34.3", "etcd==3.4.16")
PULUMI = ("pulumi-core==3.125.0", "pulumi-sdk-python==3.125.0")
GO = ("go-nocgo>=1.25",)


def kubernetes_programs() -> Path:
    return programs(KUBERNETES, "kube-*", "kubectl", "etcd")


def pulumi_programs() -> Path:
    found = shutil.which("pulumi")
    return Path(found).parent if found else programs(PULUMI, "pulumi*")
