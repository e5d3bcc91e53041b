"""Logout, reboot and power cuts, for a user and for root at once."""

from tests.vm.account import patiently

# A login on a terminal of its own: type each argument at a prompt, then log out.
LOGIN = r"""
import os, pty, sys
pid, terminal = pty.fork()
if not pid:
    os.execvpe("runuser", ["runuser", "-l", sys.argv[1]], {**os.environ, "TERM": "xterm"})
for line in [*sys.argv[2:], "exit"]:
    seen = b""
    while b"PROMPT> " not in seen:
        seen += os.read(terminal, 4096)
    sys.stdout.buffer.write(seen)
    os.write(terminal, line.encode() + b"\n")
os.waitpid(pid, 0)
"""
PROFILE = b"PS1='PROMPT> '\neval \"$(pepectl shell-init bash)\"\n"


def log_in(account, *lines):
    typed = " ".join(f'"{line}"' for line in lines)
    return account.machine.run(f"python3 - {account.name} {typed}", input=LOGIN.encode()).stdout


def fires(account, name):
    found = account.records(f"WATCH_ID={name}")
    return [record for record in found if f"Watch {name} fired" in record["MESSAGE"]]


def test_a_watch_fires_with_nobody_logged_in_and_the_next_login_shows_it(accounts, machine):
    for account in accounts:
        account.run("cat > .bash_profile", input=PROFILE)
        said = log_in(account, "pepectl watch add rebooted --probe 'test -e /run/up' --every 2")
        assert "goes to this shell" in said
        account.run("mv .bash_profile profile")
    machine.reboot()
    machine.run("touch /run/up")
    for account in accounts:
        patiently(lambda: fires(account, "rebooted"), "the fire")  # noqa: B023
    assert machine.run("loginctl list-sessions --no-legend").stdout == ""

    for account in accounts:
        account.until("rebooted", state="done", delivery="held")
        machine.run(f"cd {account.home}; mv profile .bash_profile")
        # The command gives a daemon that is slow under emulation the time to answer.
        assert log_in(account, "pepectl status", "pepectl status").count("✅ rebooted") == 1
        machine.run(f"cd {account.home}; mv .bash_profile profile")
        account.until("rebooted", delivery="delivered")
        assert len(fires(account, "rebooted")) == 1


def test_power_cuts_lose_nothing_and_fire_nothing_twice(accounts, machine):
    machine.run("sync")
    keys = {}
    for account in accounts:
        keys[account] = account.add(
            "cut", "--probe", "test -e /run/go", "--every", "2", "--deliver", "terminal:cut",
            "--then", "echo ran >> ran; sync ran .",
        )["key"]  # fmt: skip
    machine.power_cut()
    machine.boot()
    for account in accounts:
        assert account.until("cut", state="pending")["key"] == keys[account]
    machine.run("touch /run/go")
    fired = {}
    for account in accounts:
        fired[account] = account.until("cut", state="done")["fired_at"]
        # Or else a second message would say that its outcome is unknown.
        succeeded = {"state": "succeeded", "exit_code": 0, "output": "", "error": None}
        account.until("cut", then_result=succeeded)
    machine.power_cut()
    machine.boot()
    machine.run("touch /run/go")
    for account in accounts:
        assert account.until("cut", state="done", delivery="held")["fired_at"] == fired[account]
        assert account.json("attach", "--session", "cut", "--count", "1")["id"] == keys[account]
    machine.power_cut()
    machine.boot()
    machine.run("touch /run/go")
    for account in accounts:
        assert account.until("cut", delivery="delivered")["fired_at"] == fired[account]
        assert "terminal:cut" not in account.ctl("outbox", "list", "--json").stdout
        assert account.run("cat ran").stdout == "ran\n"
