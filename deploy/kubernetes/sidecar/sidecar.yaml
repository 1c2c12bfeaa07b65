# The one definition of whystop's container. The shared Deployment and the Helm chart are built from it too.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: any # the kustomization's target chooses the workloads
spec:
  template: &pod
    metadata:
      labels:
        whystop: enabled # for the PodMonitor
    spec:
      # Covers the shutdown grace, the final scrape, the flush and a preStop pause.
      terminationGracePeriodSeconds: 660
      securityContext: {} # the kustomization looks in it for the pod's user
      initContainers:
        - name: whystop
          image: whystop:local
          restartPolicy: Always # a native sidecar: starts before the application and stops after it
          args: [serve]
          env:
            - name: WHYSTOP_LISTEN
              value: 127.0.0.1:8484
            - name: WHYSTOP_ADMIN_LISTEN
              value: 0.0.0.0:9484
            - name: WHYSTOP_SHUTDOWN_GRACE
              value: "600"
            - name: WHYSTOP_FINAL_SCRAPE
              value: "35" # two scrape intervals and five seconds
            - name: POD_SERVICE
              valueFrom:
                fieldRef: {fieldPath: "metadata.labels['app.kubernetes.io/name']"}
            - name: WHYSTOP_LABEL
              value: service=$(POD_SERVICE)
          ports:
            - name: whystop-admin
              containerPort: 9484
          # The application starts once this passes.
          startupProbe:
            httpGet: {path: /readyz, port: whystop-admin}
            periodSeconds: 1
            failureThreshold: 60
            terminationGracePeriodSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: whystop-admin}
            periodSeconds: 5
            timeoutSeconds: 3
          # Patient, because a restart cuts every stream.
          livenessProbe:
            httpGet: {path: /healthz, port: whystop-admin}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
            terminationGracePeriodSeconds: 5 # a stuck process will not drain
          # No CPU limit: throttling would stall every stream.
          resources:
            requests: {cpu: 100m, memory: 96Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
  # Where a CronJob keeps its pod. The kustomization removes the copy that a workload has no place for.
  jobTemplate:
    spec:
      template: *pod
