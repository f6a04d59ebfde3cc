"""The chart, and the part of a kubelet's work that turns one of its Pods into a process."""

import base64
import json
import os
import re
from pathlib import Path
from tempfile import NamedTemporaryFile, mkdtemp

import yaml

from deploy.checks.programs import output_of

ROOT = Path(__file__).parents[2]
CREDENTIALS = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"]
MODES = ["job", "operator"]
JOB = b"method: kmeans\ninput: s3://data/points.zarr\noutput: s3://data/out\n"
EVERY_OPTION = {
    "overwrite": True,
    "imagePullSecrets": ["registry"],
    "worker": {
        "replicas": 3,
        "threads": 4,
        "memory": "7.5Gi",
        "nodeSelector": {"pool": "spot"},
        "tolerations": [{"key": "spot", "operator": "Exists"}],
    },
    "secrets": ["bucket"],
    "env": {"AWS_ENDPOINT_URL": "http://127.0.0.1:9000"},
    "serviceAccountName": "default",
    "podLabels": {"team": "true"},
    "tlsSecret": "tls",
    "networkPolicy": {
        "dashboardFrom": [{"podSelector": {"matchLabels": {"app": "monitor"}}}],
        "egress": [{"ports": [{"port": 443}]}],
    },
    "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
    "volumeMounts": [{"name": "data", "mountPath": "/data"}],
    "user": None,
}


def helm(verb, *flags, name="trial", job=JOB, **values):
    with NamedTemporaryFile() as job_file:
        job_file.write(job)
        job_file.flush()
        flags = (*flags, "--set-file", f"job={job_file.name}", "--values", "-")
        values = json.dumps({"image": "daskweak:trial", **values})
        return output_of("helm", verb, name, ROOT / "deploy/chart", *flags, stdin=values)


def render(**options):
    """The chart's objects, by kind."""
    return {item["kind"]: item for item in yaml.safe_load_all(helm("template", **options)) if item}


def pod_specs(objects):
    """By role. A Job's Pods all have one spec."""
    if "Job" in objects:
        return dict.fromkeys(["runner", "worker"], objects["Job"]["spec"]["template"]["spec"])
    spec = objects["DaskJob"]["spec"]
    cluster = spec["cluster"]["spec"]
    return {"runner": spec["job"]["spec"]} | {
        role: cluster[role]["spec"] for role in ("scheduler", "worker")
    }


def _expand(text, environment):
    """As Kubernetes does: $(NAME) is a variable, and $$ a dollar."""
    return re.sub(
        r"\$\$|\$\((\w+)\)",
        lambda found: environment.get(found[1], found[0]) if found[1] else "$",
        text,
    )


class Container:
    """The command, environment and volumes of a Pod. `given` is what its controller would add."""

    def __init__(self, spec, objects, secrets, folder, **given):
        [container] = spec["containers"]
        self.environment = dict(given)
        for source in container.get("envFrom", []):
            self.environment |= secrets[source["secretRef"]["name"]]
        for variable in container["env"]:
            self.environment[variable["name"]] = _expand(variable["value"], self.environment)
        words = container["command"] + container["args"]
        self.command = [_expand(word, self.environment) for word in words]

        self.mounts = {}
        volumes = {volume["name"]: volume for volume in spec["volumes"]}
        for mount in container["volumeMounts"]:
            self.mounts[mount["mountPath"]] = place = Path(mkdtemp(dir=folder))
            for name, content in _files(volumes[mount["name"]], objects, secrets).items():
                (place / name).write_bytes(content)

    def start(self, programs, hostname=None):
        """With this machine's Python in place of the image, and folders in place of mounts."""

        def moved(text):
            return re.sub(r"/etc/daskweak/\w+", lambda found: str(self.mounts[found[0]]), text)

        scratch = self.mounts["/tmp"]
        environment = {name: moved(value) for name, value in self.environment.items()}
        environment |= {"PATH": os.environ["PATH"], "PYTHONUNBUFFERED": "1"}
        environment |= {"HOME": str(scratch), "TMPDIR": str(scratch)}
        command = [moved(word) for word in self.command]
        if hostname:
            command = [
                "unshare",
                "--uts",
                "sh",
                "-c",
                'hostname "$0"; exec "$@"',
                hostname,
                *command,
            ]
        return programs.start(*command, env=environment, cwd=scratch)


def _files(volume, objects, secrets):
    if "configMap" in volume:
        config = objects["ConfigMap"]
        assert volume["configMap"]["name"] == config["metadata"]["name"]
        return {name: base64.b64decode(text) for name, text in config["binaryData"].items()}
    if "secret" in volume:
        secret = secrets[volume["secret"]["secretName"]]
        return {name: text.encode() for name, text in secret.items()}
    return {}
