apiVersion: apps/v1
kind: Deployment
metadata:
  name: picket-worker
  labels: &labels {app.kubernetes.io/name: picket, app.kubernetes.io/component: worker}
spec:
  selector:
    matchLabels: *labels
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 7420
        runAsGroup: 7420
        fsGroup: 7420
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: worker
          image: picket:0.2.0
          command:
            - picket-worker
            - --join=tcp://picket-0.picket-fleet:7421,tcp://picket-1.picket-fleet:7421,tcp://picket-2.picket-fleet:7421
            - --key=/etc/picket/keys/worker.key
            - --log=json
          resources:
            requests: {cpu: 250m, memory: 128Mi}
            limits: {memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: keys, mountPath: /etc/picket/keys, readOnly: true}
      volumes:
        - name: keys
          secret:
            secretName: picket-keys
            defaultMode: 0440
            # A worker sees its own key, and not the coordinator's.
            items:
              - {key: worker.key, path: worker.key}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: picket-worker
  labels: {app.kubernetes.io/name: picket, app.kubernetes.io/component: worker}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: picket-worker}
  minReplicas: 2
  maxReplicas: 16
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 80}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: picket-worker
  labels: &labels {app.kubernetes.io/name: picket, app.kubernetes.io/component: worker}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: *labels
