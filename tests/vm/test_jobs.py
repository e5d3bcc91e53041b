"""A detached job against a logout, and a restart of the service."""

import pytest

from tests.vm.account import patiently

LOGIND = "/etc/systemd/logind.conf.d"


@pytest.fixture(scope="module", params=["no", "yes"])
def kills_at_logout(request, machine):
    # While no user is exempt, root is.
    settings = f"[Login]\nKillUserProcesses={request.param}\nKillExcludeUsers=nobody\n"
    machine.run(f"mkdir -p {LOGIND}; cat > {LOGIND}/test.conf", input=settings.encode())
    machine.run("systemctl restart systemd-logind")
    yield request.param == "yes"
    machine.run(f"rm {LOGIND}/test.conf; sync; systemctl restart systemd-logind")


def test_a_job_survives_logout_and_restarts_of_the_service(accounts, machine, kills_at_logout):
    name = f"kept-{kills_at_logout}".lower()
    for account in accounts:
        said = account.start_job(name, "setsid -f sleep 7777")
        assert "systemd" not in said  # No warning.
        if kills_at_logout:  # This shows that logind does kill.
            patiently(
                lambda: machine.run("pgrep -fx 'sleep 7777'", check=False).returncode == 1,
                "logind to end the login's processes",
            )
        else:
            machine.run("kill $(pgrep -fx 'sleep 7777')")
        account.systemctl("restart pepewatchd")
        assert account.call("check", name)["note"] == "it is running"
        account.systemctl("stop pepewatchd.socket pepewatchd")

    machine.run(f"echo 3 > /run/{name}")
    for account in accounts:
        account.until_jobs(0)
        account.systemctl("start pepewatchd")
        assert account.until(name, state="done")["last_check"]["exit_code"] == 3
        (text,) = account.messages(name)
        assert text.startswith(f"❌ {name} (exit 3 after ")
        assert text.endswith("\nworking\nfinishing")
        assert account.run(f"cat {name}.starts").stdout == "started\n"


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
