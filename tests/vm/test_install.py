"""`pepectl service install` and `uninstall` under real systemd."""

from tests.vm.account import Account


def test_install_takes_over_every_watch(account):
    kept = account.add("kept", "--probe", "test -e kept", "--every", "1h")
    account.ctl("service", "uninstall")
    assert account.property("LoadState") == "not-found"
    assert account.json("watch", "show", "kept")["key"] == kept["key"]
    own = account.json("status")
    assert not own["under_systemd"]

    assert str(own["pid"]) in account.ctl("service", "install", "--dry-run").stdout
    assert account.property("LoadState") == "not-found"
    account.ctl("service", "install")
    status = account.call("status")
    assert status["under_systemd"]
    assert status["pid"] != own["pid"]
    assert account.call("show", "kept")["key"] == kept["key"]
    account.call("cancel", "kept")


def test_without_linger_the_install_says_what_to_ask_for(machine):
    machine.run("useradd --create-home --shell /bin/bash bob")
    # His manager knows nothing of these directories.
    elsewhere = "export XDG_CONFIG_HOME=~/'my conf' XDG_STATE_HOME=~/100%"
    typed = f"{elsewhere}; pepectl service install && pepectl status; pepectl doctor; true"
    done = machine.run(typed, user="bob")
    assert "sudo loginctl enable-linger bob" in done.stderr
    assert "sudo loginctl enable-linger bob" in done.stdout
    assert "/home/bob/100%/pepewatch" in done.stdout


def test_a_first_install_that_fails_leaves_the_old_daemon_running(machine):
    machine.run("useradd --create-home --shell /bin/bash carol; loginctl enable-linger carol")
    carol = Account(machine, "carol")
    carol.add("kept", "--probe", "false")
    override = "~/.config/systemd/user/pepewatchd.service.d"
    broken = b"[Service]\nExecStartPre=/bin/false\n"
    carol.run(f"mkdir -p {override}; cat > {override}/broken.conf", input=broken)
    failed = carol.ctl("service", "install", check=False)
    assert failed.returncode == 1
    assert "journalctl --user" in failed.stderr
    assert carol.property("LoadState") == "not-found"
    assert carol.json("status")["watches"]["pending"] == 1
    carol.ctl("stop")
    machine.run("loginctl disable-linger carol")
