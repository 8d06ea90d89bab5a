# hwtop's exporter on every node. Build the image from packaging/Containerfile, push it to your
# registry, and name it below.
apiVersion: v1
kind: Namespace
metadata:
  name: hwtop
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: hwtop
  namespace: hwtop
  labels:
    app.kubernetes.io/name: hwtop
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: hwtop
  updateStrategy:
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/name: hwtop
    spec:
      hostPID: true
      hostNetwork: true
      automountServiceAccountToken: false
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      containers:
        - name: hwtop
          image: hwtop:0.1.0
          # The brackets are for IPv6, and do IPv4 no harm.
          args: ["--sysroot", "/host", "--serve", "[$(NODE_IP)]:9738", "-d", "5"]
          env:
            - name: NODE_IP
              valueFrom:
                fieldRef:
                  fieldPath: status.hostIP
            # With these NVIDIA's runtime adds its management library, and claims no card.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          ports:
            - {name: metrics, containerPort: 9738}
          readinessProbe:
            httpGet: {path: /health, port: metrics}
          livenessProbe:
            httpGet: {path: /health, port: metrics}
            initialDelaySeconds: 30
            periodSeconds: 30
            timeoutSeconds: 10
          # No CPU limit: a throttled monitor is late when it is needed most.
          resources:
            requests: {cpu: 20m, memory: 64Mi}
            limits: {memory: 512Mi}
          # Kubernetes has no other way to give it the node's cgroup namespace and devices.
          securityContext:
            privileged: true
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
      volumes:
        - name: host
          hostPath: {path: /}
