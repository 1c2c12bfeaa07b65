"""A real kube-apiserver with etcd, on loopback. It has no nodes, so it admits pods and runs none."""

import json
import secrets
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.rig.programs import eventually, output_of, require
from tests.rig.tls import ca_file, write_certificate
from tools.ports import reserved_port

# From Kubernetes 1.36, these are not needed.
WITH_POLICIES = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
]


@dataclass
class Cluster:
    folder: Path

    @property
    def kubeconfig(self):
        return self.folder / "kubeconfig"

    def kubectl(self, *arguments, given=None):
        command = [require("kubectl"), "--kubeconfig", self.kubeconfig, "--cache-dir", self.folder / "cache"]
        return subprocess.run([*command, *arguments], input=json.dumps(given), capture_output=True, text=True)

    def helm(self, *arguments):
        return output_of("helm", "--kubeconfig", self.kubeconfig, *arguments)

    def create(self, item, *flags):
        """The object as the server stores it."""
        done = self.kubectl("create", "--filename=-", "--output=json", *flags, given=item)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)


@contextmanager
def _server(folder, program, *arguments):
    log = folder / f"{program}.log"
    with log.open("w") as out, subprocess.Popen([require(program), *arguments], stdout=out, stderr=out) as process:
        try:
            yield process, log
        finally:
            process.kill()


def _kubeconfig(port, token):
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [
            {"name": "test", "cluster": {"server": f"https://127.0.0.1:{port}", "certificate-authority": ca_file()}}
        ],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
        "current-context": "test",
    }


@contextmanager
def control_plane(folder, *flags):
    cluster, port, token, pem = Cluster(folder), reserved_port(), secrets.token_hex(), folder / "server.pem"
    store, peer = (f"http://127.0.0.1:{reserved_port()}" for _ in range(2))
    write_certificate(pem)
    (folder / "tokens").write_text(f"{token},admin,admin,system:masters\n")
    cluster.kubeconfig.touch(0o600)
    cluster.kubeconfig.write_text(json.dumps(_kubeconfig(port, token)))
    etcd = [
        f"--data-dir={folder}/etcd",
        f"--listen-client-urls={store}",
        f"--advertise-client-urls={store}",
        f"--listen-peer-urls={peer}",
        f"--initial-advertise-peer-urls={peer}",
        f"--initial-cluster=default={peer}",
    ]
    apiserver = [
        f"--etcd-servers={store}",
        "--bind-address=127.0.0.1",
        "--advertise-address=127.0.0.1",
        "--endpoint-reconciler-type=none",
        f"--secure-port={port}",
        f"--tls-cert-file={pem}",
        f"--tls-private-key-file={pem}",
        f"--token-auth-file={folder}/tokens",
        "--authorization-mode=RBAC",
        "--service-account-issuer=https://127.0.0.1",
        f"--service-account-key-file={pem}",
        f"--service-account-signing-key-file={pem}",
        "--service-cluster-ip-range=10.0.0.0/24",
    ]
    with _server(folder, "etcd", *etcd), _server(folder, "kube-apiserver", *apiserver, *flags) as (process, log):

        def ready():
            assert process.poll() is None, log.read_text()
            return cluster.kubectl("get", "--raw=/readyz").returncode == 0

        eventually(ready, patience=120)
        yield cluster
