password: ""
note: plain
fail: ""
disk: ""
stubborn: false
tolerations: []
web:
  replicas: 1
  nodeSelector: {kubernetes.io/os: linux}
  tolerations: []
migrate:
  nodeSelector:
  tolerations:
