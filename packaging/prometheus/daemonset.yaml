# Sensors of every node with an AMD GPU. docs/prometheus.md says how to build the image, and what
# counters and processes need besides.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpmu
  labels: {app.kubernetes.io/name: gpmu}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: gpmu}
  template:
    metadata:
      labels: {app.kubernetes.io/name: gpmu}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9741"}
    spec:
      automountServiceAccountToken: false
      # The label of AMD's GPU operator. On a node without GPUs, gpmu would only idle.
      nodeSelector: {feature.node.kubernetes.io/amd-gpu: "true"}
      tolerations:
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: gpmu
          image: gpmu:0.1.0
          args: [--sysfs, /host/sys, serve, --listen, "0.0.0.0:9741"]
          ports:
            - {name: metrics, containerPort: 9741}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            runAsNonRoot: true
            runAsUser: 65534
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
      volumes:
        - name: sys
          hostPath: {path: /sys}
