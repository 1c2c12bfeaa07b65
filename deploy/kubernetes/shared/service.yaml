apiVersion: v1
kind: Service
metadata:
  name: whystop
spec:
  selector:
    app.kubernetes.io/name: whystop
  ports:
    - name: proxy
      port: 8484
      targetPort: proxy
