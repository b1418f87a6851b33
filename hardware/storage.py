"""The CSI drivers whose volumes are known to be disks, or shares."""

AZURE_DISK, AZURE_FILE = "disk.csi.azure.com", "file.csi.azure.com"

DISKS = {AZURE_DISK: "zrs", "ebs.csi.aws.com": "", "pd.csi.storage.gke.io": "regional"}
"""Each with the word by which a class's parameters ask for disks that are not tied to one zone."""

SHARES = (
    *(AZURE_FILE, "blob.csi.azure.com", "efs.csi.aws.com", "filestore.csi.storage.gke.io"),
    *("cephfs.csi.ceph.com", "nfs.csi.k8s.io", "smb.csi.k8s.io"),
)
