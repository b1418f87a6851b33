"""The CSI drivers whose volumes are known to be disks, local, or shares."""

AZURE_DISK, AZURE_FILE = "disk.csi.azure.com", "file.csi.azure.com"

DISKS = {
    **dict.fromkeys((AZURE_DISK, "kubernetes.io/azure-disk"), "zrs"),
    **dict.fromkeys(("ebs.csi.aws.com", "ebs.csi.eks.amazonaws.com", "kubernetes.io/aws-ebs"), ""),
    **dict.fromkeys(("pd.csi.storage.gke.io", "kubernetes.io/gce-pd"), "regional"),
}
"""Each with the word by which a class's parameters ask for disks that are not tied to one zone."""

LOCAL = (
    "local.csi.openebs.io",
    "openebs.io/local",
    "rancher.io/local-path",
    "topolvm.io",
    "zfs.csi.openebs.io",
)
"""They make each volume on its pod's node."""

SHARES = (
    *(AZURE_FILE, "blob.csi.azure.com", "efs.csi.aws.com", "filestore.csi.storage.gke.io"),
    *("cephfs.csi.ceph.com", "nfs.csi.k8s.io", "smb.csi.k8s.io"),
)
