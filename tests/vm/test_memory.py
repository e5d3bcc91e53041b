"""The kernel kills a probe or a job for its memory, and nothing else goes with it."""

LIMIT = "MemoryMax=150M"
HOG = "dd if=/dev/zero of=/dev/null bs=300M count=1"


def victims(machine):
    """Return the names of what the kernel has killed since the last call."""
    lines = machine.run("dmesg --read-clear").stdout.splitlines()
    return [line.split("(")[1].split(")")[0] for line in lines if "Killed process" in line]


def test_a_killed_probe_is_an_error_and_the_daemon_goes_on(account, machine):
    # Each would be a yes if its failure counted as an answer.
    probes = {"hog": (HOG, "--not"), "piped-hog": (f"{HOG} | wc -c", "--below", "1")}
    before = account.property("MainPID")
    account.systemctl(f"set-property --runtime pepewatchd {LIMIT}")
    try:
        for name, (probe, *rule) in probes.items():
            account.add(name, "--probe", probe, *rule, "--every", "1h")
            watch = account.until(name, checks=1)
            account.call("cancel", name)
            assert watch["state"] == "pending"
            assert "SIGKILL" in watch["last_check"]["error"]
    finally:
        account.systemctl("set-property --runtime pepewatchd MemoryMax=infinity")
    assert victims(machine) == ["dd", "dd"]
    assert account.property("MainPID") == before


def test_a_job_outlives_a_killed_child_and_its_own_killing_is_a_failure(account, machine):
    before = account.property("MainPID")
    job = f"until [ -e limited ]; do sleep 2; done; {HOG}; echo went on after $?; exec {HOG}"
    account.log_in(f"pepectl run --detach --name greedy --deliver terminal:greedy sh -c '{job}'")
    (scope,) = account.job_scopes()
    account.systemctl(f"set-property --runtime {scope} {LIMIT}")
    account.run("touch limited")
    watch = account.until("greedy", state="done")
    assert (watch["outcome"], watch["last_check"]["exit_code"]) == ("failed", 137)
    (text,) = account.messages("greedy")
    assert text.startswith("❌ greedy (killed by SIGKILL after ")
    assert "went on after 137" in text
    assert victims(machine) == ["dd", "dd"]
    assert account.property("MainPID") == before
    account.until_jobs(0)
