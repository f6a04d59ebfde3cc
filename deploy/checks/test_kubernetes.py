"""The chart on a real API server, with Kubernetes' own controllers and the real operator.

There is no kubelet, so the checks report how each Pod ends, as a kubelet would.
"""

import json
import os
import secrets
import subprocess
from contextlib import suppress
from importlib.resources import files
from itertools import count

import pytest

from deploy.checks.chart import EVERY_OPTION, MODES, Container, helm, render
from deploy.checks.programs import Programs, eventually, output_of

INDEX = "batch.kubernetes.io/job-completion-index"
ROLE = "dask.org/component"
_numbers = count()


def kubectl(*words):
    return output_of("kubectl", "--kubeconfig", os.environ["KUBECONFIG"], *words)


@pytest.fixture(scope="module", autouse=True)
def _control_plane(tmp_path_factory):
    folder, token = tmp_path_factory.mktemp("control-plane"), secrets.token_hex()
    config, server = os.environ["KUBECONFIG"], "https://127.0.0.1:6443"
    (folder / "tokens.csv").write_text(f"{token},admin,1,system:masters\n")
    output_of("openssl", "genrsa", "-out", folder / "accounts.key", 2048)
    with Programs(folder) as programs:

        def start(command):
            programs.start(*command.split())

        start("etcd")  # It listens on localhost:2379.
        start(f"""kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1
            --advertise-address 127.0.0.1 --endpoint-reconciler-type none --cert-dir .
            --token-auth-file tokens.csv --authorization-mode RBAC --service-account-issuer {server}
            --service-account-key-file accounts.key
            --service-account-signing-key-file accounts.key""")
        authority = f"--certificate-authority={folder}/apiserver.crt"
        kubectl("config", "set-cluster", "trial", "--server", server, authority)
        kubectl("config", "set-credentials", "admin", "--token", token)
        kubectl("config", "set-context", "trial", "--cluster=trial", "--user=admin")
        kubectl("config", "use-context", "trial")
        ready = ["kubectl", "--kubeconfig", config, "get", "--raw", "/readyz"]
        eventually(lambda: subprocess.run(ready, capture_output=True).returncode == 0)

        operator = files("dask_kubernetes") / "operator/deployment/helm/dask-kubernetes-operator"
        kubectl("apply", "--server-side", "-f", operator / "crds")
        kubectl("wait", "--for", "condition=established", "crd", "--all")
        start(f"""kube-controller-manager --kubeconfig {config} --secure-port 0 --leader-elect=false
            --controllers deployment,replicaset,job,garbagecollector,serviceaccount""")
        start("kopf run -m dask_kubernetes.operator.controller --all-namespaces --standalone")
        yield


class Release:
    """The chart, installed in a new namespace that enforces restricted Pod Security."""

    def __init__(self, **values):
        self.namespace = f"trial-{next(_numbers)}"
        kubectl("create", "namespace", self.namespace)
        policy = "pod-security.kubernetes.io/enforce=restricted"
        kubectl("label", "namespace", self.namespace, policy)
        eventually(lambda: self.get("serviceaccounts"))
        rendered = helm("template", **values)
        # Helm only warns of a field that the server does not know.
        strictly = ["--dry-run=server", "--validate=strict", "-f", "-"]
        output_of("kubectl", "-n", self.namespace, "create", *strictly, stdin=rendered)
        helm("install", "--namespace", self.namespace, **values)

        workers = values.get("worker", {}).get("replicas", 2)
        others = 2 if values["mode"] == "operator" else 1
        eventually(lambda: len(self.live_pods()) == workers + others)

    def kubectl(self, *words):
        return kubectl("--namespace", self.namespace, *words)

    def get(self, kinds, *flags):
        return json.loads(self.kubectl("get", kinds, *flags, "-o", "json"))["items"]

    def live_pods(self, selector=""):
        return self.get("pods", "-l", selector, "--field-selector", "status.phase=Pending")

    def end(self, pod, code, conditions=()):
        [container] = pod["spec"]["containers"]
        ended = {"name": container["name"], "state": {"terminated": {"exitCode": code}}}
        status = {
            "phase": "Failed" if code else "Succeeded",
            "containerStatuses": [ended],
            "conditions": [{"type": kind, "status": "True"} for kind in conditions],
        }
        patch = ["--subresource=status", "--type=merge", "-p", json.dumps({"status": status})]
        self.kubectl("patch", "pod", pod["metadata"]["name"], *patch)

    def end_index(self, index, code, conditions=()):
        [pod] = eventually(lambda: self.live_pods(f"{INDEX}={index}"))
        self.end(pod, code, conditions)

    def job_outcome(self):
        """How the Job ends, once Kubernetes has asked for every Pod of it to be stopped."""

        def outcome():
            for pod in self.live_pods():
                if "deletionTimestamp" in pod["metadata"]:
                    with suppress(RuntimeError):  # It may be gone already.
                        self.end(pod, 143)
            conditions = self.get("jobs")[0]["status"].get("conditions", [])
            return [c["reason"] for c in conditions if c["type"] in ("Complete", "Failed")]

        [reason] = eventually(outcome)
        assert self.live_pods() == []
        return reason

    def await_no_cluster(self):
        eventually(lambda: not self.get("daskclusters,daskworkergroups,deployments,services"))
        eventually(lambda: not self.live_pods())


def names(objects):
    return {item["metadata"]["name"] for item in objects}


def selector_of(labels):
    return ",".join(f"{key}={value}" for key, value in labels.items())


@pytest.mark.parametrize("options", [{}, EVERY_OPTION], ids=["defaults", "every option"])
@pytest.mark.parametrize("mode", MODES)
def test_pods_are_created_and_the_service_and_policy_find_them(mode, options):
    if options and mode == "operator":
        options = options | {"autoscaling": {"maximum": 5}}
    release = Release(mode=mode, **options)
    [policy], [service] = release.get("networkpolicies"), release.get("services")
    guarded = release.live_pods(selector_of(policy["spec"]["podSelector"]["matchLabels"]))
    assert names(guarded) == names(release.live_pods())
    served = release.live_pods(selector_of(service["spec"]["selector"]))
    scheduler = release.live_pods(f"{INDEX}=0" if mode == "job" else f"{ROLE}=scheduler")
    assert names(served) == names(scheduler) != set()
    assert names([service]) == {"trial-scheduler"}

    output_of("helm", "uninstall", "trial", "--namespace", release.namespace)
    everything = "pods,services,deployments,networkpolicies,daskclusters,daskautoscalers"
    if mode == "job":  # Its Pods wait for a kubelet's word.
        everything = everything.removeprefix("pods,")
        eventually(lambda: all("deletionTimestamp" in p["metadata"] for p in release.get("pods")))
    eventually(lambda: not release.get(everything))


def test_pod_security_is_really_enforced():
    release = Release(mode="job")
    with pytest.raises(RuntimeError, match='violates PodSecurity "restricted'):
        release.kubectl("run", "careless", "--image=daskweak:trial")


@pytest.mark.parametrize(("code", "reason"), [(0, "SuccessPolicy"), (2, "PodFailurePolicy")])
def test_a_job_s_workers_stop_after_success_and_after_bad_input(code, reason):
    release = Release(mode="job")
    release.end_index(0, code)
    assert release.job_outcome() == reason


def test_a_job_s_runner_is_retried_with_its_workers_but_not_for_ever():
    release = Release(mode="job", retries=1)
    workers = names(release.live_pods(f"{INDEX}!=0"))
    release.end_index(0, 1)
    eventually(lambda: release.live_pods(f"{INDEX}=0"))
    assert names(release.live_pods(f"{INDEX}!=0")) == workers
    release.end_index(0, 1)
    assert release.job_outcome() == "MaxFailedIndexesExceeded"


def test_a_job_s_lost_pods_use_up_no_retry():
    release = Release(mode="job", retries=0)
    for index in (0, 1):
        release.end_index(index, 137, ["DisruptionTarget"])
    eventually(lambda: len(release.live_pods()) == 3)
    release.end_index(0, 0)
    assert release.job_outcome() == "SuccessPolicy"


def test_a_job_stops_at_its_deadline():
    assert Release(mode="job", deadlineSeconds=10).job_outcome() == "DeadlineExceeded"


@pytest.mark.parametrize(("code", "status"), [(0, "Successful"), (1, "Failed")])
def test_the_operator_removes_the_cluster_after_success_and_failure(code, status):
    release = Release(mode="operator", deadlineSeconds=900)
    [runner] = release.live_pods(f"{ROLE}=job-runner")
    assert runner["spec"]["restartPolicy"] == "Never"
    assert runner["spec"]["activeDeadlineSeconds"] == 900
    release.end(runner, code)
    eventually(lambda: release.get("daskjobs")[0]["status"]["jobStatus"] == status)
    release.await_no_cluster()


def test_the_operator_removes_the_cluster_of_a_runner_that_vanished(programs, certificate):
    """Here the scheduler runs, so that the operator can ask it how long it has been idle."""
    values = {"mode": "operator", "tlsSecret": "tls"}
    release = Release(**values)
    [pod] = release.live_pods(f"{ROLE}=scheduler")
    Container(pod["spec"], render(**values), {"tls": certificate()}, programs.folder).start(
        programs
    )
    release.kubectl("delete", "pod", "trial-runner")
    assert release.get("daskclusters")[0]["spec"]["idleTimeout"] == 600
    release.kubectl("patch", "daskcluster/trial", "--type=merge", '-p={"spec":{"idleTimeout":1}}')
    release.await_no_cluster()
