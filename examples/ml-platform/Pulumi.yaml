name: ml-platform
description: Inference, nightly training and the usual charts, on AKS
runtime: python
