"""From bundles to pods and nodes, and from the verdict to findings."""
