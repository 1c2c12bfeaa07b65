apiVersion: apps/v1
kind: Deployment
metadata:
  name: whystop-example
  labels:
    whystop: enabled # brings in the sidecar
spec:
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: whystop-example
  template:
    metadata:
      labels: *labels
    spec:
      initContainers:
        - name: whystop
          env:
            - name: WHYSTOP_ROUTE # without it, /openai leads to OpenAI
              value: openai=http://127.0.0.1:8485
      containers:
        - name: application
          image: whystop:local # for its Python
          env:
            - name: OPENAI_BASE_URL
              value: http://127.0.0.1:8484/openai/v1
          command:
            - python
            - -c
            - |
              import itertools, json, os, signal, sys, time, urllib.request

              signal.signal(signal.SIGTERM, lambda *_: sys.exit())
              for ending in itertools.cycle(["truncated", "normal", "normal", "refused", "normal"]):
                  body = json.dumps({"model": "example"}).encode()
                  url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
                  try:
                      urllib.request.urlopen(urllib.request.Request(url, body, {"x-mock-ending": ending})).read()
                  except OSError as error:
                      print(error, file=sys.stderr)
                  time.sleep(1)
        - name: provider
          image: whystop:local
          args: [mock, --listen, "127.0.0.1:8485"]
