"""One machine serves the whole run, because a boot is slow. Give each watch a name of its own."""

import os
from pathlib import Path

import pytest

from tests.support.programs import need
from tests.vm.account import Account
from tests.vm.image import build
from tests.vm.machine import VM
from tests.vm.payload import TODAY, build_payload, install, mount

# No test needs these, and they would run at each boot or reload of systemd.
SPARING = (
    "rm /lib/systemd/*-generators/* && systemctl mask --no-reload --quiet systemd-udevd.service "
    "systemd-udevd-control.socket systemd-udevd-kernel.socket systemd-tmpfiles-setup-dev.service "
    "systemd-random-seed.service systemd-update-utmp.service systemd-update-utmp-runlevel.service"
)


@pytest.fixture(scope="session")
def machine(tmp_path_factory):
    """A running Debian with the wheel installed, and the users root and alice."""
    try:
        for program in ("qemu-system-x86_64", "qemu-img", "debootstrap", "mke2fs", "python3.11"):
            need(program)
    except pytest.skip.Exception as lack:  # They were asked for by name, and none could run.
        pytest.fail(f"The virtual machine {lack.msg}. See docs/testing.md.", pytrace=False)
    usual = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pepewatch-vm")
    cache = build(os.environ.get("PEPEWATCH_VM_CACHE") or usual)
    scratch = tmp_path_factory.mktemp("vm")
    vm = VM(cache, build_payload(cache, scratch), scratch / "machine")
    try:
        vm.boot()
        vm.run(SPARING)
        mount(vm)
        install(vm, TODAY)
        yield vm
    finally:
        vm.destroy()


@pytest.fixture(scope="session")
def accounts(machine):
    """alice and root, each with the service installed and one-second intervals allowed."""
    machine.run("loginctl enable-linger alice")
    both = Account(machine, "alice"), Account(machine, "root")
    for account in both:
        account.run(f"mkdir -p {account.config}")
        quick = b"[limits]\nmin_probe_interval = 1\n"
        account.run(f"cat > {account.config}/config.toml", input=quick)
        account.ctl("service", "install")
    machine.run("sync")
    return both


@pytest.fixture(params=["alice", "root"])
def account(request, accounts):
    return next(each for each in accounts if each.name == request.param)
