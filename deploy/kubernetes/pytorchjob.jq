# Patches a PyTorchJob so that its unchanged image runs under jobmeter:
#
#   kubectl create --dry-run=client -o json -f job.yaml |
#       jq --arg image REGISTRY/jobmeter:0.1.0 -f pytorchjob.jq | kubectl apply -f -
#
# It is a filter since neither kind of Kubernetes patch can put a word before a command and add to
# lists that may be absent.

def field($name; $path): {name: $name, valueFrom: {fieldRef: {fieldPath: $path}}};

def measured:
  if (.command | length) == 0 then
    error("container \(.name) has no `command`; give it the image's entry point as one")
  else . end
  | .command = ["/opt/jobmeter/bin/pod-run"] + .command
  | .volumeMounts += [
      {name: "jobmeter", mountPath: "/opt/jobmeter"},
      {name: "jobmeter-runtime", mountPath: "/run/jobmeter"}
    ]
  | .env += [
      field("JOBMETER_NODE"; "spec.nodeName"),
      field("JOBMETER_KUBERNETES_NAMESPACE"; "metadata.namespace"),
      field("JOBMETER_KUBERNETES_NAME"; "metadata.labels['training.kubeflow.org/job-name']"),
      {name: "JOBMETER_KUBERNETES_JOB",
       value: "$(JOBMETER_KUBERNETES_NAMESPACE)/$(JOBMETER_KUBERNETES_NAME)"}
    ];

def patched:
  .initContainers += [{
      name: "jobmeter", image: $image,
      command: ["cp", "-R", "/opt/jobmeter/bin", "/opt/jobmeter/lib", "/shared"],
      volumeMounts: [{name: "jobmeter", mountPath: "/shared"}]
    }]
  | .volumes += [
      {name: "jobmeter", emptyDir: {}},
      {name: "jobmeter-runtime",
       hostPath: {path: ($ARGS.named.runtime // "/run/jobmeter"), type: "DirectoryOrCreate"}}
    ]
  | (.containers[] | select(.name == "pytorch")) |= measured;

if .kind != "PyTorchJob" then error("this is a \(.kind), and no PyTorchJob") else . end
| .spec.pytorchReplicaSpecs[].template.spec |=
    if any(.volumes[]?; .name == "jobmeter") then . else patched end
