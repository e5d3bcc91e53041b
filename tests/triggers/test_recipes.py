"""Each command of docs/recipes.md, as a shell would run it, first waits and then fires."""

import os
import re
import shutil
import socket
import ssl
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import trustme

from tests.support.network import reserved_port
from tests.support.polling import eventually
from tests.support.programs import need
from tests.triggers.network.web_server import WebServer
from tests.triggers.test_journald import journal  # noqa: F401
from tests.triggers.watcher import append

PAGE = (Path(__file__).parents[2] / "docs/recipes.md").read_text()
SCRIPT = re.search(r"(?s)## Watches in a script\n.*?```sh\n(.*?)```", PAGE)[1]
RECIPES = {
    found[1]: found[0]
    for found in re.finditer(r"(?m)^pepectl add '(.+?)'.*", PAGE.replace(SCRIPT, ""))
}
(NIGHTLY,) = re.findall(r"pepectl run .*", PAGE)


def follow(watcher, name, *replacements):
    command = RECIPES[name]
    for old, new in replacements:
        assert old in command
        command = command.replace(old, str(new))
    watcher.pepe.run("sh", "-c", f"{command} --every 1")
    assert watcher.pepe.checked(name)["error"] is None
    watcher.unmet(name)


def test_no_recipe_is_left_out():
    source = Path(__file__).read_text()
    assert len(RECIPES) == PAGE.replace(SCRIPT, "").count("\npepectl add")
    assert not [
        name for name in RECIPES if not re.search(rf'follow\(\s*watcher,\s+"{name}"', source)
    ]


@pytest.mark.own_daemon
def test_the_nightly_job_is_expected_again(daemon):
    daemon.run("sh", "-c", NIGHTLY.replace("/srv/backup.sh", "true").replace("phone", "log"))
    assert daemon.until("backup", state="done")["delivery"] is None
    assert daemon.client.show("backup-missed")["condition"] == "no run of backup for 1d 2h"


@pytest.mark.own_daemon
def test_the_script_of_watches_runs_twice(daemon):
    script = SCRIPT.replace("/srv", str(daemon.work)).replace("90 --alert", "100 --alert")
    daemon.run("sh", "-ec", script)
    assert daemon.run("sh", "-ec", script).stderr.count("is already pending") == 2


def test_web_recipes(watcher):
    with closing(WebServer()) as web:
        site, web.body = (
            "app.example.com",
            b'{"version": "1.41", "replication": {"lag_seconds": 9}}',
        )
        follow(watcher, "release live", (f"{site}/health", web.url))
        follow(watcher, "caught up", ("db2.example.com/status", web.url))
        follow(watcher, "status changed", (f"{site}/status.txt", web.url))
        follow(watcher, "site down", (site, web.url))
        web.body = b'{"version": "1.42.0", "replication": {"lag_seconds": 0.4}}'
        watcher.fired("caught up")
        watcher.fired("release live")
        assert watcher.fired("status changed")["text"] == web.body.decode()
    assert watcher.pepe.until("site down", fires=1)["text"] == "🚨 site down"


def test_file_recipes(watcher):
    work = watcher.work
    (work / "degraded").write_text("1\n")
    follow(watcher, "deploy", ("/var/log", work))
    (work / "length").write_text("412\n")
    (work / "last-run").touch()
    follow(watcher, "queue drained", ("redis-cli llen jobs", "cat length"))
    follow(watcher, "export", ("/srv/export", work), ("06:00", "+1h"), ("1m", "1"))
    follow(watcher, "raid whole", ("/sys/block/md0/md", work))
    follow(watcher, "reboot needed", ("/run", work))
    follow(watcher, "upload", ("/srv/incoming", work), ("--settled 1m", "--settled 1"))
    append(work / "deploy.log", "Deploy complete\n")
    (work / "length").write_text("0\n")
    (work / "rows.csv").touch()
    follow(watcher, "backup silent", ("/var/backups", work))
    watcher.pepe.client.edit("backup silent", stale=1)
    (work / "degraded").write_text("0\n")
    (work / "reboot-required").touch()
    (work / "db.dump").touch()
    for name in ("deploy", "raid whole", "reboot needed", "upload", "queue drained", "export"):
        assert watcher.fired(name)["text"] == f"✅ {name}"
    assert watcher.fired("backup silent")["text"] == "🚨 backup silent"
    eventually(lambda: (work / "db.sum").exists() and (work / "db.sum").read_text())


def test_tag(watcher):
    git = need("git"), "-c", "user.name=test", "-c", "user.email=test@example.com"
    watcher.pepe.run(*git, "init")
    watcher.pepe.run(*git, "commit", "--allow-empty", "-m", "First")
    follow(watcher, "tag", ("https://git.example.com/app.git", watcher.work))
    watcher.pepe.run(*git, "tag", "v2.0")
    watcher.fired("tag")


@pytest.mark.own_daemon
def test_certificate(watcher):
    authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)

    def install(days):
        expiry = datetime.now() + timedelta(days)
        authority.issue_cert("127.0.0.1", not_after=expiry).configure_cert(context)

    install(90)
    with closing(WebServer(tls=context)) as web:
        authority.cert_pem.write_to_path(bundle := watcher.work / "ca.pem")
        watcher.pepe.env["SSL_CERT_FILE"] = str(bundle)
        follow(watcher, "cert expiring", ("www.example.com", f"127.0.0.1:{web.server_port}"))
        install(5)
        assert 4 <= watcher.pepe.until("cert expiring", fires=1)["last_check"]["value"] <= 5


def test_host(watcher):
    with reserved_port() as port:
        with socket.create_server(("127.0.0.1", port)):
            follow(watcher, "web1 is back", ("web1:22", f"127.0.0.1:{port}"))
        watcher.noted("refused", "web1 is back")
        with socket.create_server(("127.0.0.1", port)):
            watcher.fired("web1 is back")


def test_jobs_and_services(watcher, systemd):
    name = f"dump{os.getpid()}"
    job = watcher.pepe.spawn(shutil.copy(need("sleep"), watcher.work / name), "600")
    systemd.set("backup.service", "inactive")
    systemd.set("nginx.service", "active")
    follow(watcher, "backup")
    follow(watcher, "nginx stopped")
    follow(watcher, "dump ended", ("pg_dump", name))
    systemd.set("backup.service", "activating", "inactive")
    systemd.set("nginx.service", "activating", "active")
    job.kill()
    assert watcher.fired("backup")["text"] == "✅ backup"
    assert watcher.fired("nginx stopped")["text"] == "🚨 nginx stopped"
    assert watcher.fired("dump ended")["text"].startswith("✅ dump ended (how it ended is not")


def test_joined(watcher):
    server = watcher.pepe.spawn("sleep", "600")
    (watcher.work / "server.pid").write_text(f"{server.pid}\n")
    with reserved_port() as db, reserved_port() as cache:
        follow(watcher, "stack up", ("db:5432", db), ("cache:6379", cache))
        follow(watcher, "server up", ("8080", db))
        server.kill()
        assert watcher.fired("server up")["failed"]
        with socket.create_server(("127.0.0.1", db)):
            watcher.unmet("stack up")
            with socket.create_server(("127.0.0.1", cache)):
                watcher.fired("stack up")


def test_journal(unstarted, journal):  # noqa: F811
    watcher = unstarted
    watcher.pepe.start(under=journal.inside)
    follow(watcher, "oom", ("kernel", "SYSLOG_IDENTIFIER=job"))  # Only the kernel logs as it.
    journal.log("Out of memory: Killed process 42 (java)")
    assert watcher.pepe.until("oom", fires=1)["text"] == "🚨 oom"


def test_dns_and_disk(start_apart):
    watcher = start_apart()
    watcher.shell("mkdir disk; mount -t tmpfs -o size=1m disk disk")
    follow(watcher, "dns moved", ("www.example.com", "www.test"))
    follow(watcher, "disk filling", ("/var", "disk"))
    append(watcher.work / "hosts", "203.0.113.7 www.test\n")
    watcher.shell("head -c 970000 /dev/zero > disk/big")
    watcher.fired("dns moved")
    assert watcher.pepe.until("disk filling", fires=1)["last_check"]["value"] == 93
