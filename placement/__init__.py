"""Does this pod fit these nodes, and if not, why. Knows Kubernetes, and no add-on."""
