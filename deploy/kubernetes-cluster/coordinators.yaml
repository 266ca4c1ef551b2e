# Three coordinators on a PostgreSQL database of yours. Needs the ConfigMap of
# ../kubernetes/config.yaml, and two Secrets, which are made by command to stay out of version control:
#   picket keygen keys && kubectl create secret generic picket-keys --from-file=keys
#   kubectl create secret generic picket-env --from-literal=PICKET_TOKEN="$(openssl rand -hex 32)" \
#       --from-literal=PICKET_CLUSTER=postgres://picket:PASSWORD@db/picket
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: picket
  labels: &labels {app.kubernetes.io/name: picket, app.kubernetes.io/component: coordinator}
spec:
  # workers.yaml names each of them.
  replicas: 3
  # The first is not ready until a worker has joined, and the others must not wait for that.
  podManagementPolicy: Parallel
  serviceName: picket-fleet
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
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: coordinator
          image: picket:0.2.0
          command:
            - picket
            - run
            - /etc/picket/config/picket.yaml
            - --data=/var/lib/picket/data
            - --api=0.0.0.0:7420
            - --advertise=$(POD_IP)
            - --workers=0
            - --fleet=tcp://0.0.0.0:7421
            - --keys=/etc/picket/keys
            - --log=json
          env:
            - name: POD_IP
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            # Named, so that no pod starts without it and fires every item by itself.
            - name: PICKET_CLUSTER
              valueFrom:
                secretKeyRef: {name: picket-env, key: PICKET_CLUSTER}
          envFrom:
            - secretRef: {name: picket-env}
          ports:
            - {name: api, containerPort: 7420}
            - {name: fleet, containerPort: 7421}
          startupProbe:
            httpGet: {path: /healthz, port: api}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /healthz, port: api}
            timeoutSeconds: 5
          # A follower is ready once it has caught up, with or without workers, and takes hooks.
          readinessProbe:
            httpGet: {path: /readyz, port: api}
            periodSeconds: 2
            timeoutSeconds: 5
          resources:
            requests: {cpu: 250m, memory: 512Mi}
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: data, mountPath: /var/lib/picket}
            - {name: config, mountPath: /etc/picket/config, readOnly: true}
            - {name: keys, mountPath: /etc/picket/keys, readOnly: true}
      volumes:
        - name: config
          configMap: {name: picket}
        - name: keys
          secret: {secretName: picket-keys, defaultMode: 0440}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests: {storage: 10Gi}
---
apiVersion: v1
kind: Service
metadata:
  name: picket
  labels: &labels {app.kubernetes.io/name: picket, app.kubernetes.io/component: coordinator}
spec:
  selector: *labels
  ports:
    - {name: api, port: 7420, targetPort: api}
---
apiVersion: v1
kind: Service
metadata:
  name: picket-fleet
  labels: &labels {app.kubernetes.io/name: picket, app.kubernetes.io/component: coordinator}
spec:
  clusterIP: None
  # Workers rejoin a restarted coordinator without waiting for its probe.
  publishNotReadyAddresses: true
  selector: *labels
  ports:
    - {name: fleet, port: 7421, targetPort: fleet}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: picket
  labels: &labels {app.kubernetes.io/name: picket, app.kubernetes.io/component: coordinator}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: *labels
