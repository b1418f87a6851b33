"""Kubernetes' own vocabulary: quantities, names, taints, images and objects."""
