"""A reboot and power cuts. A boot is slow, so each has a user's and root's watches and jobs."""

from tests.vm.account import patiently

HOOK = 'eval "$(pepectl shell-init bash)"'


def fires(account, name):
    found = account.records(f"WATCH_ID={name}")
    return [record for record in found if f"Watch {name} fired" in record["MESSAGE"]]


def cut_the_power(machine):
    machine.power_cut()
    machine.boot()


def test_a_reboot_fails_a_job_and_keeps_a_watch_for_the_next_login(accounts, machine):
    for account in accounts:
        account.start_job("stopped")  # It exits 0 for SIGTERM.
        adding = "pepectl watch add rebooted --probe 'test -e /run/up' --every 5"
        assert "goes to this shell" in account.log_in(adding, profile=HOOK)
    machine.reboot()
    machine.run("touch /run/up")
    for account in accounts:
        patiently(lambda: fires(account, "rebooted"), "the fire")  # noqa: B023
    assert machine.run("loginctl list-sessions --no-legend").stdout == ""

    for account in accounts:
        job = account.until("stopped", state="done")
        assert job["outcome"] == "failed"
        assert "the outcome is unknown" in job["text"]

        account.until("rebooted", state="done", delivery="held")
        # The command gives a daemon that is slow under emulation the time to answer.
        shown = account.log_in("pepectl status", "pepectl status", profile=HOOK)
        assert shown.count("✅ rebooted") == 1
        account.until("rebooted", delivery="delivered")
        assert len(fires(account, "rebooted")) == 1


def assert_the_endings_are_told_once(account):
    assert account.until("vanished", state="done")["last_check"]["exit_code"] is None
    assert account.until("finished", state="done")["outcome"] == "met"
    assert [text.partition("\n")[0] for text in account.messages("vanished")] == [
        "❌ vanished (the machine has rebooted, so the outcome is unknown)"
    ]
    assert len(account.messages("finished")) == 1
    assert account.run("cat vanished.starts").stdout == "started\n"


def test_power_cuts_lose_nothing_and_tell_nothing_twice(accounts, machine):
    machine.run("sync")
    keys = {}
    for account in accounts:
        account.start_job("vanished")
        account.start_job("finished")
    for account in accounts:
        keys[account] = account.add(
            "cut", "--probe", "test -e /run/go", "--every", "5", "--deliver", "terminal:cut",
            "--then", "echo ran >> ran; sync ran .",
        )["key"]  # fmt: skip
    # Only the job's own file has its ending.
    daemons = " ".join(account.property("MainPID") for account in accounts)
    machine.run(f"kill -STOP {daemons}; echo 0 > /run/finished")
    for account in accounts:
        account.until_jobs(1)

    cut_the_power(machine)
    for account in accounts:
        assert account.until("cut", state="pending")["key"] == keys[account]
        assert_the_endings_are_told_once(account)
    machine.run("touch /run/go")
    # Or else a second message would say that its outcome is unknown.
    succeeded = {"state": "succeeded", "exit_code": 0, "output": "", "error": None}
    fired = {each: each.until("cut", then_result=succeeded)["fired_at"] for each in accounts}

    cut_the_power(machine)
    machine.run("touch /run/go")
    for account in accounts:
        assert account.until("cut", state="done", delivery="held")["fired_at"] == fired[account]
        assert_the_endings_are_told_once(account)
        assert account.json("attach", "--session", "cut", "--count", "1")["id"] == keys[account]

    cut_the_power(machine)
    machine.run("touch /run/go")
    for account in accounts:
        assert account.until("cut", delivery="delivered")["fired_at"] == fired[account]
        assert account.messages("cut") == []
        assert account.run("cat ran").stdout == "ran\n"
