"""The Containerized Data Importer."""

from .. import spec
from .declared import AddonComponent


class DataImporter(AddonComponent):
    """The Containerized Data Importer, which can fill disks on every pool that runs VMs."""

    token = "hardpoint:index:DataImporter"
    field, settings = "cdi", spec.Cdi
