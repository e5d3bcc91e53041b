"""--unit against the real systemd: system units for root, user units for alice."""

from tests.vm.account import patiently


def install(account, name, service):
    """systemd loads a new unit when it is first named."""
    directory = "/etc/systemd/system" if account.name == "root" else ".config/systemd/user"
    text = f"[Service]\n{service}\n".encode()
    account.run(f"mkdir -p {directory}; cat > {directory}/{name}.service", input=text)


def watch(account, name, unit, *options, own=True):
    """With an hour's interval, only a signal can fire it."""
    scope = ["--user-unit"] if own and account.name != "root" else []
    added = account.ctl("watch", "add", name, "--unit", unit, "--every", "1h", *scope, *options)
    account.until(name, checks=1)
    return added.stderr


def test_a_start_and_a_restart_are_seen_but_a_reload_of_systemd_is_not(account):
    install(account, "ut-web", "ExecStart=/bin/sleep 3600")
    watch(account, "ut-up", "ut-web")
    account.systemctl("start ut-web")
    assert account.until("ut-up", state="done")["checks"] == 1

    watch(account, "ut-back", "ut-web", "--after-false")
    watch(account, "ut-down", "ut-web", "--not")
    account.systemctl("daemon-reload")
    account.systemctl("daemon-reexec")
    patiently(lambda: not account.call("check", "ut-down")["error"], "systemd")
    assert [account.call("check", name)["state"] for name in ("ut-back", "ut-down")] == [
        "pending"
    ] * 2
    account.systemctl("restart ut-web")
    account.until("ut-back", state="done")
    account.until("ut-down", state="done")
    account.systemctl("stop ut-web")


def test_a_state_that_lasts_only_a_moment(account):
    install(account, "ut-job", "Type=oneshot\nExecStart=/bin/true")
    watch(account, "ut-ran", "ut-job", "--unit-state", "inactive", "--after-false")
    account.systemctl("start ut-job")
    assert account.until("ut-ran", state="done")["last_check"]["output"] == "inactive"


def test_a_misspelt_unit_is_pointed_out(account):
    assert "Did you mean pepewatchd.service?" in watch(account, "ut-typo", "pepewachd", "--not")
    assert "there is no" in account.call("check", "ut-typo")["error"]
    account.call("cancel", "ut-typo")


def test_a_user_hears_a_system_unit_fail(accounts):
    alice, root = accounts
    install(root, "ut-bad", "ExecStart=/bin/false")
    watch(alice, "ut-failed", "ut-bad", "--unit-state", "failed", own=False)
    root.systemctl("start ut-bad", check=False)
    alice.until("ut-failed", state="done")
    root.systemctl("reset-failed ut-bad")


def test_the_bus_goes_away_and_comes_back(accounts):
    alice, _ = accounts
    install(alice, "ut-late", "ExecStart=/bin/sleep 3600")
    watch(alice, "ut-bus", "ut-late")
    alice.systemctl("stop dbus.socket dbus.service")
    assert "bus" in alice.call("check", "ut-bus")["error"]
    alice.systemctl("start dbus.socket dbus.service")
    alice.systemctl("start ut-late")
    assert alice.until("ut-bus", state="done")["checks"] == 1
    alice.systemctl("stop ut-late")
