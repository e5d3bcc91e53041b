"""A yes needs evidence: the rules of probes, under real shells."""

import subprocess

import pytest

from tests.support.programs import need

NOT = {"negate": True}
ZERO = {"equals": "0"}
CURL = "curl -s 127.0.0.1:1"  # Nothing listens on port 1.


@pytest.fixture(autouse=True)
def files(tmp_path):
    (tmp_path / "empty").mkdir()
    (tmp_path / "app.log").write_text("started\n")
    scripts = {
        "db": "echo 'Is the server running?' >&2; exit 2",
        "svc": 'echo "$1: down"; exit 3',
        "systemctl": "echo inactive; exit 3",
        "nay": "exit 1",
        "writer": "echo 'write error: Broken pipe' >&2; exit 1",
        "killed": "kill $$",
    }
    for name, body in scripts.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)


def absent(text):
    return {"contains": text, "negate": True}


# Each with a part of its error.
BROKEN = [
    (f"{CURL} | grep -q busy", NOT, "exit 7 from curl"),
    (f"! {CURL} | grep -q busy", {}, "exit 7 from curl"),
    (CURL, absent("busy"), "exit 7"),
    (f'[ "$({CURL})" != busy ]', {}, "exit 7 from curl"),
    (f"{CURL} | cat", {}, "exit 7"),
    ("ls nodir | wc -l", {"below": 1}, "exit 2 from ls: ls: cannot access"),
    ("ls nodir | wc -l", {"above": 5}, "exit 2"),
    ("ls nodir | wc -l", {"changed": True}, "exit 2"),
    ("find nodir -type f | wc -l", ZERO, "exit 1 from find"),
    ("cat nofile | grep -c ERROR", {"below": 1}, "nofile: No such file"),
    ("cat nofile | grep -c ERROR || true", ZERO, "nofile"),
    ('test -z "$(ls nodir)"', {}, "nodir"),
    ('test -z "$(ls nodir)" || exit 1', {}, "nodir"),
    ("test -z \"`ls nodir`\"", {}, "nodir"),
    ("git -C / status --porcelain | wc -l", ZERO, "exit 128 from git: fatal: not a git"),
    ("git -C / status --porcelain", absent("M"), "exit 128"),
    ("cd nodir; ls *.lock", NOT, "cd: nodir"),
    ("cd nodir; ls", {"contains": "app.log"}, "cd: nodir"),
    ("cd nodir; seq 9999 >&2; false", {}, "cd: nodir"),
    ("./db", {"contains": "running"}, "2>&1"),
    ("echo wait; ./db", {"contains": "running"}, "2>&1"),
    ("seq 2000; pg_isready_x", {"contains": "ready"}, "not found"),
    ("seq 2000; pg_isready_x 2>&1", {"contains": "ready"}, "not found"),
    ("pg_isready_x 2>&1 | grep -q ready", {}, "exit 127"),
    (". ./nofile; true", {}, "nofile"),
    ("./typo; true", {}, "exit 127"),
    ("cat app.log | gunzip | grep -c ERROR", ZERO, "not in gzip format"),
    (f"{CURL} -o /dev/null -w '%{{time_total}}'", {"below": 1}, "exit 7"),
    ("./db 2>/dev/null | wc -l", ZERO, "exit 2 from db"),
    (f'n=$({CURL} | wc -l); [ "$n" -eq 0 ]', {}, "exit 7"),
    (f"if {CURL} | grep -q busy; then exit 1; fi", {}, "exit 7"),
    (f"{CURL} | grep -q busy || exit 0", {}, "exit 7"),
    (f"set -e; {CURL} | grep -q busy", NOT, "exit 7"),
    (f"trap 'rm -f x' EXIT; {CURL} | grep -q busy", NOT, "exit 7"),
    ('trap "echo oops" ERR; test -z "$(ls nodir)"', {}, "nodir"),
    (f"{CURL} | cat; (true)", {}, "exit 7"),
    (f"({CURL} | cat)", {}, "exit 7"),
    (f"f() {{ {CURL} | cat; }}; f", {}, "exit 7"),
    (f"{CURL} | while read -r line; do echo $line; done", {}, "exit 7"),
    (f"diff <({CURL}) /dev/null", {}, "exit 7"),
    ("grep x app.log | wc -l; cat nofile | wc -l", {"contains": "1", **NOT}, "nofile"),
    ("for f in nofile app.log; do cat $f; done | grep -c ERROR", ZERO, "nofile"),
    ("{ cat nofile | sort; } | wc -l", ZERO, "nofile"),
    ("cat nofile; cat app.log", absent("ERROR"), "nofile"),
    ("echo title; cat nofile", absent("ERROR"), "nofile"),
    ("cat nofile || exit 1", absent("ERROR"), "nofile"),
    ('grep -q "$(cat nofile)" app.log', {}, "nofile"),
    (f'echo "$({CURL})" | grep -qv busy', {}, "exit 7"),
    ("cd empty && grep -q x typo", NOT, "exit 2"),
    ("true; grep -q x typo", NOT, "exit 2"),
    ('[ "$(./db)" -gt 5 ]', NOT, "integer expression expected, after exit 2"),
    ("echo; ./db", {"equals": "up", **NOT}, "exit 2"),
    ("sh -c 'echo []; exec ./db'", absent("busy"), "exit 2"),
    ("[ a b c d e ]", NOT, "too many arguments"),
    ("sh -c 'kill -9 $$' | wc -l", ZERO, "SIGKILL"),
    ("cat ready.txt 2>&1 | grep -q ready", {}, "exit 1 from cat: 2>&1"),
    ("cat ready.txt |& tail -1 | grep -qi READY", {}, "exit 1 from cat"),
    ("cat ready.txt 2>&1 | grep -c ready", {"above": 0}, "exit 1 from cat"),
    ("cat nofile 2>&1 | grep -q ERROR", NOT, "exit 1 from cat"),
    ("ls done.flag 2>&1 | grep -q done.flag", {}, "exit 2 from ls"),
    ('x=$(cat ready.txt 2>&1); echo "$x" | grep -q ready', {}, "exit 1 from cat"),
    ("[[ $(cat ready.txt 2>&1) == *ready* ]]", {}, "exit 1 from cat"),
    (f"trap : DEBUG; {CURL} | grep -q busy", NOT, "DEBUG trap"),
    (f"(trap - DEBUG; {CURL} | wc -l)", ZERO, "DEBUG trap"),
    (f"echo 'trap : DEBUG' >rc; . ./rc; {CURL} | wc -l", ZERO, "DEBUG trap"),
    ("sh -c 'ls nodir | wc -l'", ZERO, "nodir"),
    ("eval 'ls nodir | wc -l'", ZERO, "nodir"),
    ("timeout 5 bash -c 'cat nofile | grep -q x'", NOT, "nofile"),
    (f"{CURL} | wc -l & wait", ZERO, "& hides"),
    ("ls nodir | grep -q x & wait $!", NOT, "& hides"),
    ("exec 2>&1; cat nofile | grep -q x", NOT, "exit 1 from cat"),
    ('exec 2>&1; test -z "$(cat nofile)"', {}, "exit 1 from cat"),
    ("{ cat nofile | grep -q x; } 2>&1", NOT, "exit 1 from cat"),
    ("(cat nofile | grep -q x) 2>&1", NOT, "exit 1 from cat"),
    (f"true; ({CURL} | grep -q busy)", NOT, "exit 7 from curl"),
    (f"! (cd empty && {CURL} | grep -q busy)", {}, "exit 7 from curl"),
    ("! grep -q x <nofile", {}, "nofile"),
    ('[ -z "$(<nofile)" ]', {}, "nofile"),
    ("while read -r line; do exit 1; done <nofile; echo 0", ZERO, "nofile"),
    ("cat nofile 2>&1", absent("ERROR"), "2>&1 hides"),
    ("cat nofile 2>&1; cat app.log", absent("ERROR"), "exit 1 from cat"),
    ("exec 2>&1; ./db", {"equals": "up", **NOT}, "exit 2 from db"),
    ("./writer | gunzip | wc -l", ZERO, "from gunzip"),
    ("./killed | wc -l", ZERO, "SIGTERM"),
    ("! echo a | ./killed", {}, "SIGTERM"),
    ("if ./killed; then echo 1; else echo 0; fi", ZERO, "SIGTERM"),
    ("sh -c './killed | grep -q x'", NOT, "Terminated"),
    ("sh -c 'git -C / status | wc -l'", ZERO, "fatal: not a git"),
    (f'x=$({CURL}) || x=$({CURL}); [ "$x" != busy ]', {}, "exit 7"),
    ("cat nofile; zcat nofile || echo 0", ZERO, "cat: nofile"),
    (f"true # don't\n{CURL} | grep -q busy", NOT, "exit 7 from curl"),
    ("cat nofile | # the log\n grep -q x", NOT, "exit 1 from cat"),
    ("cat nofile | 2>/dev/null grep -q x", NOT, "exit 1 from cat"),
    ("cat nofile | grep -q $'a\\tb'", NOT, "exit 1 from cat"),
    (f"cat nofile | grep -q {'x' * 1000}", NOT, "exit 1 from cat"),
]  # fmt: skip

NOT_MET = [
    ("echo null", {"equals": "busy", **NOT}),
    ("sh -c 'cat nofile | grep -q x'", {}),
    ("grep -q x <nofile", {}),
    (r"printf 'caf\303\251'", {"equals": "cafe\u0301", **NOT}),
    ("./svc web", absent("web: down")),
    ("cat ready.txt | tail -1", {"contains": "ready"}),
    ("cat ready.txt || true", {"contains": "ready"}),
    ("cat ready.txt 2>&1", {"contains": "ready"}),
    ("seq 9999; cat ready.txt 2>&1; seq 9999", {"contains": "ready"}),
    ("cat ready.txt; sleep 0.3", {"contains": "ready"}),
    ("cat ready.txt", {"fail_matches": "ready"}),
    ("curl -sS 127.0.0.1:1 2>&1", {"contains": "127.0.0.1"}),
    ("./db running", {"contains": "running"}),
    ("./db running", absent("running")),
    ("set -x; grep ready app.log || true", {"contains": "ready"}),
    ("exec 2>&1; set -eux; test -e ready || echo no", {"contains": "ready"}),
    ("sh -xc 'test -e ready || echo no'", {"contains": "ready"}),
    (f"{CURL} | grep -q ok", {}),
    (CURL, {"contains": "ok"}),
    ("echo >/dev/tcp/127.0.0.1/1", {}),
]

MET = [
    ("./systemctl is-active web 2>&1 | grep -qx active", NOT),
    ('[ "$(./systemctl is-active web 2>&1)" = inactive ]', {}),
    ("echo null", {"equals": "null"}),
    ("ls job.lock 2>&1 | grep -q 'No such'", {}),
    ("cat nofile 2>&1 | grep -c 'nofile: No such'", {"above": 0}),
    ("cat app.log 2>&1 | grep -q ERROR", NOT),
    ("sh -c 'echo Welcome >&2; ls empty' | wc -l", ZERO),
    ("n=$(cat nofile) || n=$(cat nofile2 || echo 0); echo $n", ZERO),
    ("./writer 2>/dev/null | head -0 # it's #1", {}),
    ("./systemctl is-active web 2>&1", {"equals": "active", **NOT}),
    ("./svc web 2>&1", {"equals": "web: down"}),
    ("./nay 2>&1", absent("busy")),
    ("ls job.lock 2>&1", NOT),
    ("./writer | head -0 | grep -q x", NOT),
    ("sleep 9 & kill $!; wait $! || true", {}),
    ("sh -c 'cat nofile app.log | grep -q started'", {}),
    ("n=$(<nofile) || n=0; echo $n", ZERO),
    (r"printf 'cafe\314\201'", {"equals": "caf\xe9"}),
    ("ls empty | wc -l", ZERO),
    ("set -x; cat app.log", {"contains": "started"}),
    ("exec 2>&1; grep ERROR app.log | wc -l", ZERO),
    ("exec 2>&1; cat nofile app.log | grep -q started", {}),
    ("sleep 9 & ls empty 2>&1 |& wc -l && true &>/dev/null", ZERO),
    ("ls empty/*.lock 2>/dev/null | wc -l", ZERO),
    ("grep ERROR app.log | wc -l", ZERO),
    ("grep -c ERROR app.log", ZERO),
    ("cat app.log | grep -q ERROR", NOT),
    ("yes | head -1", {"equals": "y"}),
    ("./svc web | grep -q down", {}),
    ("./svc web | grep -q down && echo bad", {"contains": "bad"}),
    ('state=$(./svc web); echo "$state" | grep -q down', {}),
    ("./svc web", {"equals": "web: down"}),
    ("sh -c 'echo No resources found >&2' | grep Pending | wc -l", ZERO),
    ('test -z "$(pgrep nosuchprocess)"', {}),
    ('rm nofile; test -z "$(./nay)"', {}),
    ("{ ls nodir || true; } | wc -l", ZERO),
    ('n=$(cat nofile) || n=0; echo "$n"', ZERO),
    ('[ "$(cat nofile || echo 0)" = 0 ]', {}),
    ("(cat nofile) || echo 0", ZERO),
    ("set -o pipefail; cat nofile | sort || echo 0", ZERO),
    ("rm nofile; test -d empty", {}),
    ("echo n=0 >env; source ./env; echo $n | cat", ZERO),
    ("rm nofile; echo 0", ZERO),
    ("./db; test -d empty", {}),
    ("if ./db; then echo 1; else echo 0; fi", ZERO),
    ("./db && echo 1 || echo 0", ZERO),
    ("for d in a b; do ls $d 2>/dev/null; done | wc -l", ZERO),
    ("ls a 2>/dev/null | wc -l >/dev/null; cat app.log | sort | grep -c x", ZERO),
    ("f() { echo 0; }; ls a >/dev/null 2>&1; f", ZERO),
    ("ls job.lock", NOT),
    ("kill -0 4194305", NOT),
    ("curl -sf 127.0.0.1:1", NOT),
    ("./db 2>&1", {"contains": "running"}),
    ("./db", {"fail_matches": "running"}),
    ("./db", {"contains": "running", "unless": True}),
    ("echo version 17 >&2", {"contains": "17"}),
    ("./db; sleep 600", {"contains": "running"}),
    ("echo a; echo b >&2; sleep 600", {"contains": ("a", "b")}),
    ("ls app.log | xargs grep ERROR | wc -l", ZERO),
    ("cat nofile app.log | sort", {"contains": "started"}),
    (f"{CURL} -o /dev/null -w '%{{http_code}}'", {"equals": "200", **NOT}),
    ("seq 999999 >big; curl -sS file://$PWD/big | head -1", {"equals": "1"}),
]


@pytest.mark.parametrize(("command", "rules", "cause"), BROKEN)
def test_a_broken_probe_is_an_error(answer, command, rules, cause):
    result = answer(command, **rules)
    assert result.startswith("error: ") and cause in result


@pytest.mark.parametrize(("command", "rules"), NOT_MET)
def test_a_plain_no_stays_one(answer, command, rules):
    assert answer(command, **rules) == "no"


@pytest.mark.parametrize(("command", "rules"), MET)
def test_a_sound_probe_fires(answer, command, rules):
    assert answer(command, **rules) == "yes"


def test_a_no_has_the_failure_in_its_note_but_that_of_an_unless_needs_evidence(observe):
    seen, _ = observe(f"{CURL} | grep -q ok")
    assert (seen.error, seen.note) == (None, "exit 7 from curl")
    assert observe(f"{CURL} | grep -q ok", unless=True)[0].error == "exit 7 from curl"
    assert observe("cat app.log | grep -q ok", unless=True)[0].error is None


@pytest.mark.parametrize("shell", ["dash", "zsh"])
@pytest.mark.parametrize(
    ("command", "rules", "result"),
    [
        ("ls nodir | wc -l", ZERO, "error: a command complained: ls:"),
        ('test -z "$(ls nodir)"', {}, "error"),
        ("! cat nofile | grep -q x", {}, "error"),
        ("cd nodir; ls *.lock", NOT, "error: cd:"),
        (CURL, absent("busy"), "error: exit 7"),
        ("cat nofile | grep -q x", {}, "no"),
        ("cat nofile app.log | grep -q started", {}, "yes"),
        ("ls empty | wc -l", ZERO, "yes"),
        ("rm nofile; test -d empty", {}, "yes"),
        ("echo 'a|b' >&2", {}, "yes"),
        ("! grep -q x <nofile", {}, "error"),
    ],
)
def test_where_the_shell_cannot_report_stderr_counts_as_failure(
    answer, shell, command, rules, result
):
    assert answer(command, shell=shell, **rules).startswith(result)


@pytest.mark.parametrize(
    "command",
    [
        "false; echo $?; false | true; echo ${PIPESTATUS[*]}",
        "echo a b; echo $_; [[ ab =~ (b) ]]; echo ${BASH_REMATCH[1]} $#",
        "echo $-; set -o",
        "yes | head -1",
        "x=$(exit 3); echo $?; (exit 4)",
        "trap 'echo bye $?' EXIT; trap 'echo oops' ERR; false | true; false",
        "x=$(trap 'echo in' EXIT; echo a); echo $x",
        "set -eu; IFS=; x=$(echo a); echo $x; false; echo never",
        "cat <<EOF\n$LINENO\nEOF",
        "exec 3>a 9>b 10>c; echo x | cat; cat a b c; exec sh -c 'exit 5'",
        "ls /proc/self/fd | cat; env | grep -ci ^_pw # a comment",
        "f() { echo a b; return 3; }; f c; echo $? $_",
        "trap 'echo oops' ERR; x=$(false; echo a); echo $x",
        "! true",
    ],
)
def test_a_command_behaves_as_at_a_prompt(observe, tmp_path, command):
    plain = subprocess.run(
        [need("bash"), "--norc", "-c", command], cwd=tmp_path, capture_output=True, text=True
    )
    seen, _ = observe(command)
    assert (seen.exit_code, seen.output) == (plain.returncode, plain.stdout.rstrip("\n"))


def test_bashrc_is_not_read_in_the_environment_of_an_ssh_login(observe, tmp_path):
    (tmp_path / ".bashrc").write_text("echo welcome\n")
    assert observe("true", env={"SSH_CLIENT": "127.0.0.1 1 22"})[0].output == ""
