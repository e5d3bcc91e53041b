"""A detached job against logout, a restart of the service, a shutdown and a power cut."""

import pytest

from tests.vm.account import patiently
from tests.vm.test_survival import log_in

# It counts its starts, and ends with the status that is written to /run/NAME.
JOB = b"""
echo started >> "$1.starts"; sync "$1.starts" .
echo working
trap 'exit 0' TERM
until [ -s "/run/$1" ]; do sleep 1; done
echo finishing
exit "$(cat "/run/$1")"
"""
LOGIND = "/etc/systemd/logind.conf.d"


@pytest.fixture(autouse=True)
def job_script(accounts, machine):
    for account in accounts:
        account.run("cat > job; echo \"PS1='PROMPT> '\" > .bash_profile", input=JOB)
    yield
    machine.run("rm /root/.bash_profile /home/alice/.bash_profile")


@pytest.fixture(params=["no", "yes"])
def kills_at_logout(request, machine):
    # While no user is exempt, root is.
    settings = f"[Login]\nKillUserProcesses={request.param}\nKillExcludeUsers=nobody\n"
    machine.run(f"mkdir -p {LOGIND}; cat > {LOGIND}/test.conf", input=settings.encode())
    machine.run("systemctl restart systemd-logind")
    yield request.param == "yes"
    machine.run(f"rm {LOGIND}/test.conf; sync; systemctl restart systemd-logind")


def start(account, name, *also):
    """Start the job in a login on a terminal, and log out."""
    command = f"pepectl run --detach --name {name} --deliver terminal:{name} sh job {name}"
    said = log_in(account, command, *also)
    assert f"Started {name}" in said
    patiently(lambda: "working" in account.ctl("watch", "output", name).stdout, "its output")
    return said


def test_a_job_survives_logout_and_restarts_of_the_service(accounts, machine, kills_at_logout):
    name = f"kept-{kills_at_logout}".lower()
    for account in accounts:
        said = start(account, name, "setsid -f sleep 7777")
        assert "systemd" not in said  # No warning.
        if kills_at_logout:  # This shows that logind does kill.
            patiently(
                lambda: machine.run("pgrep -fx 'sleep 7777'", check=False).returncode == 1,
                "logind to end the login's processes",
            )
        else:
            machine.run("kill $(pgrep -fx 'sleep 7777')")
        account.systemctl("restart pepewatchd")
        assert account.json("watch", "check", name)["note"] == "it is running"
        account.systemctl("stop pepewatchd.socket pepewatchd")

    machine.run(f"echo 3 > /run/{name}")
    for account in accounts:
        patiently(lambda: not account.job_scopes(), "the job's scope to go")  # noqa: B023
        account.systemctl("start pepewatchd")
        assert account.until(name, state="done")["last_check"]["exit_code"] == 3
        (text,) = account.messages(name)
        assert text.startswith(f"❌ {name} (exit 3 after ")
        assert text.endswith("\nworking\nfinishing")
        assert account.run(f"cat {name}.starts").stdout == "started\n"


def test_a_power_cut_is_one_failure_and_loses_no_ending(accounts, machine):
    machine.run("sync")
    for account in accounts:
        start(account, "vanished")
        start(account, "finished")
        account.systemctl("stop pepewatchd.socket pepewatchd")
    machine.run("echo 0 > /run/finished")
    for account in accounts:
        patiently(lambda: len(account.job_scopes()) == 1, "one job to end")  # noqa: B023
    for _ in range(2):
        machine.power_cut()
        machine.boot()
        for account in accounts:
            assert account.until("vanished", state="done")["last_check"]["exit_code"] is None
            assert account.until("finished", state="done")["outcome"] == "met"
            assert [text.partition("\n")[0] for text in account.messages("vanished")] == [
                "❌ vanished (the machine has rebooted, so the outcome is unknown)"
            ]
            assert account.run("cat vanished.starts").stdout == "started\n"


def test_a_job_that_exits_0_for_a_shutdown_has_not_succeeded(accounts, machine):
    for account in accounts:
        start(account, "stopped")
    machine.reboot()
    for account in accounts:
        watch = account.until("stopped", state="done")
        assert watch["outcome"] == "failed"
        assert "the outcome is unknown" in watch["text"]


def test_without_linger_a_job_survives_logout_or_run_says_that_it_will_not(
    machine, kills_at_logout
):
    # A user for each case, since a restarted logind keeps an emptied session as "closing".
    user = "dave" if kills_at_logout else "erin"
    machine.run(f"useradd --create-home --shell /bin/bash {user}")
    done = machine.run("cd; pepectl run --detach sleep 8888", user=user)
    assert (f"enable-linger {user}" in done.stderr) == kills_at_logout

    def state():
        return machine.run(f"loginctl show-user --value -p State {user}", check=False).stdout

    def processes(options=""):
        return machine.run(f"pgrep -u {user} {options}", check=False).stdout

    patiently(lambda: state().strip() in ("", "closing"), "the logout")
    if not kills_at_logout:
        assert processes("-fx 'sleep 8888'")
        machine.run(f"loginctl kill-user --signal KILL {user}")
    patiently(lambda: not processes("-fx 'sleep 8888'"), "the job to end")
