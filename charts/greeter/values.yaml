image: docker.io/library/python:3.13-alpine
greeting: Hello
replicas: 2
nodeSelector: {}
tolerations: []
