image:
  repository: optswarm
  # The chart's appVersion, if empty.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret with the files from `optswarm keygen`. Each pod gets only its own.
keysSecret: optswarm-keys

coordinator:
  retention: 30d
  # What jobs have found, for later jobs to start from. It is kept within `storage`.
  memory:
    enabled: true
    limit: 1G
  storage: 10Gi
  storageClass: ""
  serviceType: ClusterIP
  resources:
    requests: { cpu: 250m, memory: 512Mi }
    limits: { memory: 2Gi }
  nodeSelector: {}
  tolerations: []

workers:
  replicas: 2
  # Lets whoever submits a job run commands in these pods.
  allowExec: false
  # A worker has a slot for each whole core of its limit, and shares the memory among them.
  resources:
    requests: { cpu: "2", memory: 2Gi }
    limits: { cpu: "2", memory: 2Gi }
  nodeSelector: {}
  tolerations: []
  maxUnavailable: 50%
  # Needs an external metric, as prometheus-adapter can serve it.
  autoscaling:
    enabled: false
    minReplicas: 1
    maxReplicas: 20
    # Set it to a worker's cores, to follow optswarm_wanted_slots, which weighs the queue by its time.
    slotsPerWorker: 0
    # While that is 0, it follows optswarm_queued_episodes.
    queuedPerWorker: 4

networkPolicy:
  enabled: true
  # NetworkPolicy peers that may reach the API and the metrics; all, if empty.
  clients: []
  scrapers: []

monitoring:
  # These two need the Prometheus Operator.
  podMonitor: false
  rules: false
  # A ConfigMap for Grafana's dashboard sidecar.
  dashboards: false
  labels: {}
