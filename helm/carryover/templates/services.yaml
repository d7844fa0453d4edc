apiVersion: v1
kind: Service
metadata:
  {{- include "carryover.metadata" (list . "gateway") | nindent 2 }}
  {{- with .Values.gateway.service.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  type: {{ .Values.gateway.service.type }}
  selector:
    {{- include "carryover.selector" (list . "gateway") | nindent 4 }}
  ports:
    - { name: http, port: {{ int .Values.gateway.service.port }}, targetPort: http }
{{- if .Values.ledger.deploy }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "carryover.metadata" (list . "ledger") | nindent 2 }}
spec:
  selector:
    {{- include "carryover.selector" (list . "ledger") | nindent 4 }}
  ports:
    - { name: http, port: {{ int .Values.ledger.adminPort }}, targetPort: admin }
{{- end }}
---
# Every pod's admin port, apart from the gateway's Service, which may be a public load balancer.
apiVersion: v1
kind: Service
metadata:
  {{- include "carryover.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    {{- include "carryover.selector" (list . "") | nindent 4 }}
  ports:
    - { name: admin, port: 8788, targetPort: admin }
