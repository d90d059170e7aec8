"""`--kubernetes` and the files in docker/kubernetes, on a real kubelet."""

import json
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.daemons import Kubernetes
from support.harness import BUILD, COORD, REPO, wait_until
from support.remote import check_main_job, copy_main_job
from support.results import Run

IMAGE = "localhost/without-coord:1"
# Each attempt says that it runs, and waits until the file /tmp/go is in its pod.
WAITING = """
suites:
  s:
    matrix: {n: [1, 2]}
    run: touch /tmp/running; until [ -e /tmp/go ] || [ $COORD_ATTEMPT = 2 ]; do sleep 0.1; done
"""


@pytest.fixture(scope="module")
def cluster(docker, coord_image):
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        context = Path(name) / "context"
        context.mkdir()
        (context / "Dockerfile").write_text(f"FROM {coord_image}\nRUN rm -r /opt/coord /workspace")
        docker("build", "--quiet", "--network=none", f"--tag={IMAGE}", context)
        with Kubernetes(docker, Path(name), coord_image, IMAGE) as cluster:
            yield cluster


@pytest.fixture
def start(project, cluster):
    project.env |= cluster.env

    def start(manifest, size, *flags, image=IMAGE):
        if manifest:
            project.write({"coord.yaml": manifest})
        where = ["--kubernetes", size, "--image", image]
        return project.start(*cluster.namespaces.enter_network, COORD, "run", *where, *flags)

    yield start
    wait_until(lambda: not cluster.pods(), "no pod is left", every=0.3)


def await_tests(process, cluster, count):
    """Returns the pods, once a test of WAITING runs in each."""
    process.wait_until(lambda: process.stdout.count("runs on machine") == count, "its pods run")
    pods = sorted(cluster.pods())
    for pod in pods:
        cluster("exec", pod, "--", "sh", "-c", "until [ -e /tmp/running ]; do sleep 0.1; done")
    return pods


def test_the_main_job_passes_in_a_restricted_namespace_from_an_image_without_coord(project, start):
    copy_main_job(project)
    run = project.finish(start(None, "2x4", "--simulate-gpus", 4, "manifests/full.yaml"))
    assert len(run.nodes_used) == 2
    check_main_job(run, run.nodes_used)


def test_a_deleted_pod_is_replaced_and_the_run_passes(project, start, cluster):
    after = "  both: {needs: s, launcher: mpi, nodes: 2, run: [python3, -c, 'import mpi4py.MPI']}"
    process = start(WAITING + after, "2x1", "--simulate-gpus", 1)
    victim, other = await_tests(process, cluster, 2)
    cluster("delete", "pod", victim, "--wait=false")
    cluster("exec", other, "--", "touch", "/tmp/go")
    run = project.finish(process)
    assert (run.exit_code, run.counts) == (0, {"passed": 3})
    assert [one.gpu_names for one in run.attempts if one.outcome == "lost"] == [[f"{victim}:0"]]
    assert len(run["both"].attempt.gpus.keys() - {victim}) == 2
    assert "takes its place" in run.console


@pytest.mark.parametrize("victims", ["coord", "all of its processes"])
def test_no_pod_runs_on_after_sigkill(start, cluster, victims):
    process = start(WAITING, "2x1", "--simulate-gpus", 1)
    await_tests(process, cluster, 2)
    if victims == "coord":
        process.send(signal.SIGKILL)
        wait_until(lambda: not cluster.pods(), "its pods are deleted", every=0.3)
        return
    for pid in process.family():
        subprocess.run(["kill", "-STOP", str(pid)], check=False)
    process.kill_family()

    def phases():
        return {pod["status"]["phase"] for pod in cluster.pods().values()}

    wait_until(lambda: phases() <= {"Succeeded", "Failed"}, "its pods have ended", every=0.3)
    cluster("delete", "pods", "--all")


def test_a_pending_pod_says_why(project, start):
    process = start("suites: {s: {run: 'true'}}", "1x8")
    process.wait_until(lambda: "Insufficient nvidia.com/gpu" in process.stdout, "it says why")
    process.send(signal.SIGINT)
    assert project.finish(process).counts == {"not_run": 1}


def test_a_template_adds_a_volume_and_variables(project, start, cluster):
    cluster("create", "configmap", "site", "--from-literal=word=hello")
    template = """
        spec:
          tolerations: [{key: site, operator: Exists}]
          volumes: [{name: site, configMap: {name: site}}]
          containers:
            - volumeMounts: [{name: site, mountPath: /site}]
              env: [{name: SITE, value: ours}, {name: NVIDIA_VISIBLE_DEVICES, value: GPU-1}]
        """
    project.write({"pod.yaml": template})
    manifest = """
        suites:
          s:
            run: |
              test "$SITE $(cat /site/word)" = "ours hello"
              grep -qzx CUDA_VISIBLE_DEVICES=GPU-1 /proc/$(cat /coord/agent.pid)/environ
        """
    run = project.finish(start(manifest, "1x1", "--simulate-gpus=1", "--pod-template=pod.yaml"))
    assert (run.exit_code, run.counts) == (0, {"passed": 1})


def test_pods_that_cannot_be_deleted_are_named(project, start, cluster):
    process = start(WAITING, "1x1", "--simulate-gpus=1")
    await_tests(process, cluster, 1)
    cluster("delete", "rolebinding", "coord")
    try:
        process.send(signal.SIGINT)
        assert "hint: kubectl delete pods --selector=coord/run=" in process.wait().stderr
    finally:
        cluster("create", "rolebinding", "coord", "--role=coord", "--user=tester")
        cluster("delete", "pods", "--all")


@pytest.mark.parametrize(
    ("template", "flags", "words"),
    [
        ("spec: {hostNetwork: true}", [], "violates PodSecurity"),
        ("{}", ["--kubectl-args", "--namespace default"], 'User "tester" cannot create'),
        ("spec: {containers: [{imagePullPolicy: Never}]}", [], "ErrImageNeverPull"),
    ],
)
def test_a_refusal_of_the_cluster_ends_the_run_with_its_words(
    project, start, template, flags, words
):
    project.write({"pod.yaml": template})
    flags = ["--pod-template", "pod.yaml", *flags]
    manifest = "suites: {s: {gpus: 0, run: 'true'}}"
    run = project.finish(start(manifest, "1x0", *flags, image="localhost/absent"))
    assert (run.exit_code, run.outcomes) == (3, {"s": "not_run"})
    assert words in run.console


def load_objects(name):
    convert = "import json, sys, yaml; json.dump(list(yaml.safe_load_all(sys.stdin)), sys.stdout)"
    with (REPO / "docker/kubernetes" / name).open() as file:
        python = BUILD / "venvs/schemas/bin/python3"
        return json.loads(subprocess.check_output([python, "-c", convert], stdin=file))


def test_the_files_for_a_standing_pool_run_the_main_job(project, cluster, coord_image):
    """They are changed only for what this cluster lacks: GPUs, room, a second machine and DNS."""

    def apply(thing):
        project.write({"object.json": json.dumps(thing)})
        cluster("apply", f"--filename={project.root}/object.json")

    def fitted(name):
        (thing,) = load_objects(name)
        pod = thing["spec"]["template"]["spec"]
        pod["containers"][0] |= {"image": coord_image, "resources": {"requests": {"cpu": "100m"}}}
        return thing, pod

    project.call(COORD, "keygen", "keys")
    cluster("create", "secret", "generic", "coord-keys", f"--from-file={project.root}/keys")
    results = cluster.folder / "results"
    results.mkdir()
    results.chmod(0o777)
    volume = {"capacity": {"storage": "10Gi"}, "hostPath": {"path": str(results)}}
    volume["accessModes"] = ["ReadWriteOnce"]
    apply(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "v"}, "spec": volume}
    )
    try:
        apply(*load_objects("results.yaml"))
        apply(fitted("coordinator.yaml")[0])

        def addresses():
            return list(
                filter(None, (one["status"].get("podIP") for one in cluster.pods().values()))
            )

        wait_until(addresses, "the coordinator has an address", every=0.3)
        agents, pod = fitted("agents.yaml")
        del pod["affinity"]
        pod["hostAliases"] = [{"ip": addresses()[0], "hostnames": ["coord"]}]
        agent = pod["containers"][0]
        agent["args"] = [word.replace("NODE_NAME", "POD_IP") for word in agent["args"]]
        agent["args"].append("--simulate-gpus=4")
        apply(agents)
        console = cluster("logs", "--follow", "job/coord")
        cluster("wait", "job/coord", "--for=condition=Complete", "--timeout=60s")
    finally:
        cluster("delete", "deployments,jobs", "--all", "--cascade=foreground")
    run = Run(results / "run", 0, console)
    assert len(run.nodes_used) == 2
    check_main_job(run, run.nodes_used)
