# The text of the job file: --set-file job=job.yaml
job: ""
# Replace an output that holds another job.
overwrite: false

# Built from deploy/Dockerfile, with its tag or digest.
image: ""
imagePullPolicy: IfNotPresent
imagePullSecrets: []

# job: one indexed Job, on any cluster. operator: a DaskJob of the dask-kubernetes operator.
mode: job

# How often a failed runner starts again. Exit code 2 is never retried.
retries: 3
# The whole run, retries included.
deadlineSeconds: 86400
# How long the runner waits for the scheduler and the workers.
waitSeconds: 600

# Each size is the container's request and limit. A worker's are also dask's --nthreads and
# --memory-limit.
worker:
  replicas: 2
  threads: 2
  memory: 4Gi
  nodeSelector: {}
  tolerations: []

# The rest of this block is for mode: operator. In mode: job, the runner and the scheduler share a
# Pod that is sized and placed as a worker's.
runner:
  threads: 2
  memory: 4Gi
  nodeSelector: {}
  tolerations: []
scheduler:
  threads: 1
  memory: 2Gi
  nodeSelector: {}
  tolerations: []
autoscaling:
  # If set, the workers number from worker.replicas to this.
  maximum: 0
# Where the operator runs. It asks the scheduler how busy it is.
operatorNamespace: dask-operator

# Names of Secrets whose keys become environment variables, such as AWS_ACCESS_KEY_ID.
secrets: []
# Variables that are no secret, such as AWS_ENDPOINT_URL or DASK_DASKWEAK__MEMORY_BUDGET.
env: {}
# For credentials that come with a workload identity.
serviceAccountName: ""
podLabels: {}

# The name of a Secret with ca.crt, tls.crt and tls.key. All of dask's traffic then needs them.
tlsSecret: ""

networkPolicy:
  enabled: true
  # Peers that may open the dashboard. kubectl port-forward needs none.
  dashboardFrom: []
  # If there are any rules, the Pods reach only each other, DNS, and what these allow.
  egress: []

# The size of /tmp in each Pod, where workers spill. It is requested too.
scratch: 8Gi
# For input or output on a shared file system.
volumes: []
volumeMounts: []
# null leaves the user to a platform that assigns one.
user: 10001
