"""Installed from the package index in each way that a user may choose, it does its main job.

They take the last commit, and not the working tree.
"""

import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest

from tests.channels.receivers import receiver
from tests.support.network import reserved_port
from tests.support.polling import eventually
from tests.support.programs import need, run
from tests.support.telegram_server import ALICE, TelegramServer
from tests.triggers.database.servers import PASSWORD, Servers

CHECKOUT = Path(__file__).parents[2]
EXTRAS = "[apprise,mcp]"
WAYS = ["wheel", "wheel with extras", "git", "git with extras", "lowest", "conda"]
GREETING = (
    '{"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"capabilities": {}, '
    '"protocolVersion": "2025-06-18", "clientInfo": {"name": "test", "version": "1"}}}\n'
)


def lowest_versions():
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]
    wanted = project["dependencies"] + extras["apprise"] + extras["mcp"]
    return [each.replace(">=", "==", 1) for each in wanted]


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("wheel")
    run(need("git"), "clone", CHECKOUT, directory)
    run(sys.executable, "-m", "build", directory)
    (built,) = directory.glob("dist/*.whl")
    return built


@pytest.fixture(scope="module")
def install(wheel, tmp_path_factory):
    """Return a function that gives the virtual environment of one of the WAYS."""
    root = tmp_path_factory.mktemp("installs")
    requirements = {
        "wheel": [wheel],
        "wheel with extras": [f"{wheel}{EXTRAS}"],
        "git": [f"git+file://{CHECKOUT}"],
        "git with extras": [f"pepewatch{EXTRAS} @ git+file://localhost{CHECKOUT}"],
        "lowest": [f"{wheel}{EXTRAS}", *lowest_versions()],
        "conda": [f"{wheel}{EXTRAS}"],
    }

    def install(way):
        venv, python = root / way.replace(" ", "-"), sys.executable
        if not venv.exists():
            if way == "conda":
                run(need("micromamba"), "create", "-yp", root / "c", "-c", "conda-forge", "python")
                python = root / "c/bin/python"
            run(python, "-m", "venv", venv)
            run(venv / "bin/pip", "install", "--no-compile", *requirements[way])
        return venv

    return install


@pytest.fixture(scope="module")
def databases():
    with Servers() as servers:
        redis = servers.redis("--requirepass", PASSWORD)
        yield [
            f"redis://:{PASSWORD}@127.0.0.1:{redis}",
            f"postgres://app:{PASSWORD}@127.0.0.1:{servers.postgres()}/shop",
        ]


@pytest.fixture(params=WAYS)
def way(request):
    return request.param


@pytest.fixture
def pepectl(pepe, install, way):
    """Return a function that runs the installed program, which starts its own daemon."""
    pepe.env |= {"PATH": f"{install(way)}/bin:/usr/bin:/bin", "PEPEWATCH_AUTOSTART": "1"}
    return lambda *args, **options: pepe.run("pepectl", *args, **options)


def test_each_library_does_its_part(pepe, pepectl, databases):
    with TelegramServer() as telegram, receiver() as hook, reserved_port() as port:
        pepe.configure(telegram.config())
        targets = "--deliver", f"telegram:{ALICE}", "--deliver", f"webhook:{hook.url}"
        pepectl("add", "deploy", "--log", "deploy.log", "--matches", r"^done \d+", *targets)
        pepectl("stop")
        (pepe.work / "deploy.log").write_text("done 7\n")
        pepectl("watch", "wait", "deploy")
        telegram.wait_for_text("✅ deploy")
        hook.wait_for(1)

        pepectl("run", "--", "sh", "-c", "exit 3", status=3)
        probe = "--probe", """echo '{"jobs": 2}'""", "--field", "jobs", "--below", "3"
        assert pepectl("wait", *probe, "--until", "tomorrow noon").stdout == "2\n"
        for url in databases:
            pepectl("wait", "--url", url)

        token = pepectl("serve", "--print-token").stdout.strip()
        pepe.spawn("pepectl", "serve", "--port", port)
        pepectl("wait", "--url", f"127.0.0.1:{port}/healthz")
        login = {"Authorization": f"Bearer {token}"}
        assert "deploy" in httpx.get(f"http://127.0.0.1:{port}/watches", headers=login).text


def test_an_extra_works_or_says_how_to_install_it(pepe, pepectl, way):
    with receiver() as hook:
        notify = "notify", "hello", "--deliver", hook.url.replace("http", "json", 1)
        if way in ("wheel", "git"):
            assert "-m pip install apprise" in pepectl(*notify, status=1).stderr.replace("'", "")
            assert "-m pip install mcp" in pepectl("mcp", status=1).stderr.replace("'", "")
        else:
            pepectl(*notify)
            hook.wait_for(1)
            server = pepe.spawn("pepectl", "mcp", stdin=subprocess.PIPE)
            print(GREETING, end="", file=server.stdin, flush=True)
            assert '"serverInfo"' in server.stdout.readline()


def test_a_container_needs_no_bash_and_no_etc(pepe, install):
    """Its root has only Python, libraries and BusyBox, and the wait is its first process."""
    venv = install("wheel")
    python = (venv / "bin/python").resolve()
    mounts = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--bind", pepe.work, "/srv"]
    for path in ("/usr/lib", "/lib", "/lib64", python, venv):
        mounts += ["--ro-bind-try", path, path]
    if sys.base_prefix != "/usr":
        mounts += ["--ro-bind", sys.base_prefix, sys.base_prefix]
    for name in ("sh", "cat", "grep", "touch", "test", "sleep", "wc", "ls"):
        mounts += ["--ro-bind", need("busybox"), f"/bin/{name}"]
    script = """
        pepectl add piped --probe 'ls /nowhere | wc -l' --below 1 --dry-run
        pepectl add ready --probe 'cat flag | grep -q go' --wait
        pepectl run -- sleep 0
    """
    (pepe.work / "flag").write_text("go\n")
    container = pepe.spawn(
        need("bwrap"), "--unshare-all", "--as-pid-1", "--die-with-parent", *mounts,
        "--chdir", "/srv", "--clearenv", "--setenv", "PATH", f"{venv}/bin:/bin",
        venv / "bin/pepectl", "wait", "--probe", "touch looked; test -e open", "--",
        "sh", "-c", script,
    )  # fmt: skip
    eventually(lambda: (pepe.work / "looked").exists() or container.poll() is not None)
    (pepe.work / "open").touch()
    stdout, stderr = container.communicate(timeout=60)
    assert container.returncode == 0, stderr
    assert "✅ ready" in stdout
    assert "/nowhere: No such file" in stdout + stderr
    assert "error" in (stdout + stderr).lower()
