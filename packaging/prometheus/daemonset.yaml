# The exporter on every node with an AMD GPU, with the labels of the pods that hold the GPUs.
# docs/fleet.md says how to scrape it, and what counters and processes need besides.
#
# The Pod Security levels baseline and restricted forbid hostPath volumes, so its namespace needs:
#   kubectl label namespace NAME pod-security.kubernetes.io/enforce=privileged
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
      # Scrape with honor_labels, or Prometheus puts this pod's name in the place of the workload's.
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "9741"}
    spec:
      automountServiceAccountToken: false
      # The label of AMD's GPU operator. On a node without GPUs, gpmu would only idle.
      nodeSelector: {feature.node.kubernetes.io/amd-gpu: "true"}
      tolerations:
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: gpmu
          # Build the Containerfile, push the image to your registry, and name it here. Without a
          # host, the name would be looked up on Docker Hub.
          image: localhost/gpmu:0.1.0
          args: [--sysfs, /host/sys, serve, --listen, "0.0.0.0:9741", --workloads=kubelet]
          env:
            # This is the label hostname of --names amd. The pod's own name changes at each rollout.
            - name: NODE_NAME
              valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
          ports:
            - {name: metrics, containerPort: 9741}
          readinessProbe:
            httpGet: {path: /healthz, port: metrics}
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits: {memory: 128Mi}
          securityContext:
            # Only root may open the kubelet's socket.
            runAsUser: 0
            # KFD shows a GPU's partitions only to a container that may use the GPU. If no GPU is
            # partitioned, replace this with allowPrivilegeEscalation: false and
            # capabilities: {drop: [ALL]}.
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: sys, mountPath: /host/sys, readOnly: true}
            - {name: pod-resources, mountPath: /var/lib/kubelet/pod-resources, readOnly: true}
      volumes:
        - name: sys
          hostPath: {path: /sys, type: Directory}
        # The folder is mounted and not the socket, since the kubelet makes a new one at each start.
        - name: pod-resources
          hostPath: {path: /var/lib/kubelet/pod-resources, type: Directory}
