{{- if .Values.fail }}{{ fail .Values.fail }}{{ end }}
apiVersion: v1
kind: Secret
metadata:
  name: {{ .Release.Name }}
  annotations: {note: {{ .Values.note | quote }}}
stringData: {password: {{ quote .Values.password }}}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}-web
spec:
  replicas: {{ .Values.web.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      nodeSelector: {{ toJson .Values.web.nodeSelector }}
      tolerations: {{ .Values.web.tolerations | default .Values.tolerations | toJson }}
      containers: [{name: web, image: "example.com/web:1"}]
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-migrate
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
spec:
  template:
    spec:
      restartPolicy: Never
      {{- if not .Values.stubborn }}
      nodeSelector: {{ toJson .Values.migrate.nodeSelector }}
      tolerations: {{ toJson .Values.migrate.tolerations }}
      {{- end }}
      containers: [{name: migrate, image: "example.com/migrate:1"}]
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ .Release.Name }}-test
  annotations: {helm.sh/hook: test}
spec:
  nodeSelector: {lands: nowhere}
  containers: [{name: test, image: "example.com/test:1"}]
{{- with .Values.disk }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: data
  annotations: {helm.sh/resource-policy: {{ . }}}
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests: {storage: 1Gi}
{{- end }}
