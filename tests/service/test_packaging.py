"""Installed outside the checkout, Pepewatch has its data files and does its job."""

import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest

from tests.support.programs import need, run

CHECKOUT = Path(__file__).parents[2]
SOURCES = ("pepectl", "pepewatchd", "systemd", "man", "pyproject.toml", "README.md", "LICENSE")
SITE = sysconfig.get_path("purelib")
# Dependencies and the build backend come from the test's own environment, so no index is needed.
OFFLINE = ["--no-deps", "--no-index", "--no-build-isolation"]


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    copy = tmp_path_factory.mktemp("repository")
    for name in (*SOURCES, ".gitignore"):
        (shutil.copytree if (CHECKOUT / name).is_dir() else shutil.copy)(
            CHECKOUT / name, copy / name
        )
    git = (need("git"), "-C", copy, "-c", "user.name=test", "-c", "user.email=test@localhost")
    for arguments in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "-m", "Everything"]):
        run(*git, *arguments)
    return copy


@pytest.fixture(scope="module")
def wheel(repository):
    """Built from the sdist, so that what the sdist lacks is missed too."""
    run(sys.executable, "-m", "build", "--no-isolation", repository)
    (built,) = repository.glob("dist/*.whl")
    return built


def test_the_wheel_has_every_data_file(wheel, repository):
    names = set(zipfile.ZipFile(wheel).namelist())
    for source in SOURCES[:4]:
        prefix = "pepectl/share/" if source in ("systemd", "man") else ""
        for path in (repository / source).rglob("*"):
            if path.is_file() and path.suffix != ".pyc":
                assert f"{prefix}{path.relative_to(repository)}" in names
    shared = {Path(name).name for name in names if ".data/data/share/man/" in name}
    assert shared == {page.name for page in (repository / "man").iterdir()}


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_does_the_main_job(pepe, repository, wheel, source):
    venv = pepe.root / "venv"
    run(sys.executable, "-m", "venv", "--without-pip", venv)
    # A path in a .pth file brings its packages, but not the .pth that points at the checkout.
    (next(venv.glob("lib/*/site-packages")) / "dependencies.pth").write_text(SITE)
    origin = wheel if source == "wheel" else f"git+file://{repository}"
    run(venv / "bin/python", "-m", "pip", "install", "--no-compile", "-I", *OFFLINE, origin)

    pepectl, env = venv / "bin/pepectl", {"PATH": "/usr/bin:/bin", "PEPEWATCH_AUTOSTART": "1"}
    where = pepe.run(venv / "bin/python", "-c", "import pepewatchd; print(pepewatchd.__file__)")
    assert where.stdout.startswith(str(venv))
    fired = pepe.run(pepectl, "watch", "add", "installed", "--probe", "true", "--wait", env=env)
    assert fired.stdout.startswith("✅ installed")
    steps = pepe.run(pepectl, "service", "install", "--dry-run", env=env).stdout
    assert "pepewatchd.service" in steps
    assert "complete" in pepe.run(pepectl, "shell-init", "bash", start_new_session=True).stdout
