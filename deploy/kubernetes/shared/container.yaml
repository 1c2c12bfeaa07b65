# How the container differs from the sidecar.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: whystop
spec:
  template:
    spec:
      containers:
        - name: whystop
          env:
            - name: WHYSTOP_LISTEN
              value: 0.0.0.0:8484
            - name: WHYSTOP_LABEL
              value: "" # the callers are other pods
          ports:
            - name: proxy
              containerPort: 8484
          lifecycle:
            # SIGTERM closes the port at once, so first let every node take the pod out of the Service.
            preStop:
              sleep: {seconds: 10}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
