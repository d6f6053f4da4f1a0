# Build the image from the Dockerfile, and push it to a registry that the cluster can reach.
image:
  repository: jobmeter
  tag: "" # The chart's appVersion.
  pullPolicy: IfNotPresent
  pullSecrets: []

# A Secret whose key `token` is a token file. Without one, the chart makes a random token.
existingTokenSecret: ""

root:
  # What needs no token. These two let clients of a Pushgateway, and Prometheus, carry on unchanged.
  anonymous: [push, metrics]
  # More keys of the daemon's config, such as alertmanager or kubernetes-kinds.
  config:
    retention-age: 90d
    retention-size: 16GB
  # RBAC rules for the kinds added there. They get list and watch.
  moreKinds: [] # - {apiGroups: [ray.io], resources: [rayjobs]}
  storage:
    size: 20Gi
    className: ""
  resources:
    requests: {cpu: 50m, memory: 128Mi}
  nodeSelector: {}
  tolerations: []

service:
  name: "" # The release's. Give the Pushgateway's name to take its place.
  port: 9091

node:
  # cAdvisor's series for each pod. Leave them off if Prometheus scrapes the kubelets.
  podSeries: false
  config:
    retention-age: 1d
    retention-size: 1GB
  runtimeClassName: "" # "nvidia", where that is not the nodes' default runtime.
  runtimeDir: /run/jobmeter
  stateDir: /var/lib/jobmeter
  kubeletDir: /var/lib/kubelet
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - operator: Exists

serviceMonitor:
  enabled: false
  labels: {}
  interval: 30s
