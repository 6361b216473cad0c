apiVersion: v1
kind: Pod
metadata: { name: charts, labels: { app: charts } }
spec:
  containers:
    - name: httpd
      image: busybox:1.37
      command: [httpd, -f, -p, '8080', -h, /charts]
      volumeMounts: [{ name: charts, mountPath: /charts }]
  volumes: [{ name: charts, configMap: { name: charts } }]
---
apiVersion: v1
kind: Service
metadata: { name: charts }
spec:
  selector: { app: charts }
  ports: [{ port: 80, targetPort: 8080 }]
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: { name: charts }
spec: { interval: 1m, url: 'http://charts.default' }
