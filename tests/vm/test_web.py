"""`pepewatch-web.service` under real systemd, with its confinement, as a user and as root."""

import json
import shlex

import pytest

from tests.vm.account import patiently

UNIT = "pepewatch-web.service"


@pytest.fixture
def url(account):
    port = 4003 if account.name == "root" else 4004
    account.ctl("service", "install", "--web-port", port)
    account.ctl("service", "install")  # It can be repeated, and keeps the port.
    yield f"http://127.0.0.1:{port}"
    account.ctl("service", "uninstall")
    assert account.property("LoadState", UNIT) == "not-found"
    account.ctl("service", "install")


def test_it_logs_in_and_out_survives_a_kill_and_logs_no_token(account, machine, url):
    def curl(path, *options):
        words = ["curl", "-s", "-w", "\n%{http_code}", *options, url + path]
        body, _, status = machine.run(shlex.join(words), check=False).stdout.rpartition("\n")
        return int(status), body

    def until_healthy():
        patiently(lambda: curl("/healthz")[0] == 200, "the dashboard")

    until_healthy()
    assert account.property("UnitFileState", UNIT) == "enabled"
    watch = account.add("shown", "--probe", "test -e shown", "--every", "1h")
    page, token = f"/watches?watch={watch['key']}", account.ctl("serve", "--print-token").stdout
    token, jar = token.strip(), f"/tmp/cookies-{account.name}"
    bearer, browser = ("-H", f"Authorization: Bearer {token}"), ("-b", jar, "-H", f"Origin: {url}")
    assert curl(page)[0] == 401
    assert curl("/login", "-c", jar, "--data-urlencode", f"token={token}")[0] == 303
    patiently(lambda: "test -e shown" in curl(page, *browser)[1], "its page")
    assert curl(f"/watches/{watch['key']}/cancel", "-X", "POST", *browser)[0] == 200
    history = json.loads(curl("/api/watches/shown/history", *bearer)[1])
    assert history[-1]["event"] == "cancelled"

    # The logout is written from inside the confinement, and the next process reads it.
    assert curl("/logout", "-X", "POST", *browser)[0] == 303
    assert account.run(f"ls {account.state}/web-logouts").stdout
    killed = account.property("MainPID", UNIT)
    machine.run(f"kill -KILL {killed}")
    until_healthy()
    restarted = account.property("MainPID", UNIT)
    assert restarted not in (killed, "0")
    assert (curl(page, *browser)[0], curl(page, *bearer)[0]) == (401, 200)

    account.run(f"rm {account.state}/web-token")
    account.systemctl(f"reload {UNIT}")
    patiently(lambda: curl(page, *bearer)[0] == 401, "a new token")
    assert account.property("MainPID", UNIT) == restarted
    journal = machine.run("journalctl --all -t pepewatch-web").stdout
    assert url in journal and token not in journal and "Traceback" not in journal
