"""Have a daemon store one of everything."""

import os
import resource
import tarfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingUnixStreamServer

from tests.promises.talking import ask, proposal
from tests.support import model_server
from tests.support.network import reserved_port
from tests.support.polling import eventually
from tests.triggers.test_journald import Journal

# Wherever the daemon runs, so that an archived watch finds the files of a later test.
ANYWHERE = "/proc/self/cwd"
PAGE = "<html><head><script>build = 1</script></head><body><p>Sold &amp; out</p></body></html>"
JOB = "echo begun; until [ -e finish ]; do sleep 0.02; done; echo over; exit 23"
_NEVER = 50 * 365 * 86400  # What stays pending must do so for a later test too.
_ENVIRONMENT = {"GREETING": "¡hola!", "PATH": "/usr/bin:/bin"}

# For --changed: output that a later release might read otherwise.
BASELINES = {
    "with stderr": ("cat version; echo warning >&2", {}),
    "in colour": (r"printf '\033[1m%s\033[0m \r\n\n' $(cat version)", {}),
    "piped": ("cat version | sort", {}),
    "matched": ('echo "v$(cat version) of 9"; echo v7', {"matches": r"v(\d+)"}),
    "list of one": (r'echo "{\"a\": [\"v$(cat version)\"]}"', {"field": "a"}),
    "object": (r'echo "{\"a\": {\"z\": $(cat version), \"b\": null}}"', {"field": "a"}),
    "null": (r"""sed 's/1/null/; s/.*/{"a": &}/' version""", {"field": "a"}),
}


def configure(pepe, model):
    settings = f'[agent]\napproval_timeout = {_NEVER}\n[targets]\nphone = "terminal:phone"\n'
    pepe.configure(model.config + settings, limits='keep_finished = "36500d"')


def describe(client):
    """Return all that a daemon shows of its state, but for what depends on when and where."""
    watches = [each for each in client.watches() if each["id"] != "running"]
    outbox = [each for each in client.outbox() if each["watch"] != "running"]
    for each in (*watches, *outbox):
        each.pop("next_check_at", None)
        each.pop("host", None)
        each["held"] = [held["target"] for held in each["held"]]
        if each.get("state") == "pending" and each["trigger"]["kind"] != "probe":
            del each["last_check"], each["checks"]  # These look again at every start.
            for part in each.get("parts", ()):
                del part["last_check"]
    return {
        "watches": watches,
        "outbox": outbox,
        "history": client.collect("chat.history", conversation="ops"),
        "approvals": client.collect("approvals.list"),
    }


@contextmanager
def serving_page(pepe):
    """Serve the file page.html on page.sock, whose name an archive can keep, unlike a port."""

    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write((pepe.work / "page.html").read_bytes())

        def log_message(self, *_):
            pass

    (pepe.work / "page.html").write_text(PAGE)
    with ThreadingUnixStreamServer(str(pepe.work / "page.sock"), Page) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def _probe(command):
    return {"kind": "probe", "command": command}


class Filler:
    def __init__(self, pepe, model, directory):
        """`directory` is the watches' name for `pepe.work`."""
        self.pepe, self.model = pepe, model
        inherited = {} if directory == ANYWHERE else pepe.env
        self.place = {"cwd": str(directory), "environment": inherited | _ENVIRONMENT}

    def add(self, name, trigger, **options):
        usual = self.place | {"interval": _NEVER, "max_checks": 9}
        self.pepe.client.add(name, trigger, **usual | options)
        if "after" not in options:
            self.pepe.checked(name)

    def add_paused(self, triggers):
        for name, trigger in triggers.items():
            self.add(name, trigger)
            self.pepe.client.pause(name)

    def format_1(self, port, pid):
        """What every release can store. Nothing listens on `port` yet."""
        pepe, model, add = self.pepe, self.model, self.add
        add("held ñ", _probe("echo up"), message="It is {output}.",
            deliver=["terminal:ops", "phone"])  # fmt: skip
        add("acted", _probe("true"), then="echo done")
        pepe.until("acted", lambda watch: (watch["then_result"] or {}).get("output"))
        add("failed", _probe("echo BAD"), fail_matches="^BAD$", then="true")
        add("expired", _probe("false"), max_checks=1, notify_expiry=True)
        add("cancelled", _probe("false 2"))
        pepe.client.cancel("cancelled")
        add("surroundings", _probe('echo "$GREETING" $(umask)'), changed=True, times=2, umask=0o027)

        (pepe.work / "version").write_text("1\n")
        (pepe.work / "app.log").write_text("DONE before\n")
        add("changed", _probe("cat version"), changed=True)
        add("marked", _probe("test -e up"), after_false=True, then="touch acted")
        add("unmarked", _probe("test -e version"), after_false=True)
        add("star", {"kind": "file", "path": "*.csv"})
        add("log", {"kind": "log", "path": "app.log"}, contains="DONE", message="{output}")
        model.script(model_server.verdict(False))
        self.add_paused({
            "settled": {"kind": "file", "path": "upload", "settled": 0.1},
            "pid": {"kind": "pid", "pid": pid},
            "port": {"kind": "port", "address": f"127.0.0.1:{port}"},
            "url": {"kind": "url", "url": f"http://127.0.0.1:{port}/health", "status": 204},
            "unit": {"kind": "unit", "name": "backup.service", "states": ["failed"]},
            "agent": {"kind": "agent", "question": "Is it over?", "evidence": "echo $GREETING"},
        })  # fmt: skip

        model.script(model_server.say("Hello."), proposal(pepe, "asked", "echo $GREETING"))
        ask(pepe.client, "Hello?", **self.place)
        ask(pepe.client, "Watch it.", conversation="other", **self.place)

    def format_2(self, port):
        """Needs a journald, and the page."""
        pepe, add = self.pepe, self.add
        for name, (command, rules) in BASELINES.items():
            add(name, _probe(command), changed=True, **rules)
        add("page", self._page("shop"), changed=True)
        add("edited", self._page("edited"), contains="no such text")
        add("proposed", self._page("proposed"), contains="build = 2")
        add("in bash", _probe("[[ -e up ]]"), shell="/bin/bash", notify_errors=True)
        add("stale", _probe("echo 5"), stale=_NEVER)

        built, flag = {"kind": "log", "path": "build.log"}, {"kind": "file", "path": "flag"}
        (pepe.work / "build.log").touch()
        parts = [
            {"trigger": built, "match": {"contains": "BUILT"}},
            {"trigger": flag, "group": 1},
            {"trigger": _probe("test -e abort"), "group": 2, "unless": True},
        ]
        add("joined", None, parts=parts)
        (pepe.work / "build.log").write_text("BUILT\n")
        pepe.until("joined", lambda watch: watch["parts"][0]["last_check"]["met"])
        add("follower", _probe("echo next"), after="joined")

        os.symlink("/bin/sleep", pepe.root / "napping")
        pepe.spawn(pepe.root / "napping", "600")
        self.add_paused({
            "process": {"kind": "process", "name": "napping"},
            "cert": {"kind": "cert", "address": f"127.0.0.1:{port}"},
            "journald": {"kind": "journald", "match": "SYSLOG_IDENTIFIER=job"},
        })  # fmt: skip
        self.end_badly("killed")

    def format_2_events(self):
        """What only a journal holds, since a snapshot has just the result."""
        client = self.pepe.client
        client.edit("edited", contains="build = 2", **self.place)
        self.pepe.checked("edited")
        self.end_badly("killed later")
        self.model.script(model_server.call({"action": "edit", "id": "proposed", "interval_s": 60}))
        ask(client, "More often.", conversation="third", **self.place)
        self.pepe.ctl("run", "--detach", "--name", "running", "--", "sh", "-c",
                      f'cd "$0"; {JOB}', self.pepe.work, cwd="/")  # fmt: skip

    def end_badly(self, name):
        process = self.pepe.spawn("sleep", "600")
        self.add(name, {"kind": "pid", "pid": process.pid}, then="echo once >> ran-again")
        process.kill()
        process.wait()
        watch = self.pepe.until(
            name, lambda watch: (watch["then_result"] or {}).get("exit_code") == 0
        )
        assert watch["outcome"] == "failed", "this needs Linux 6.15"

    def compact(self):
        for _ in range(5):
            self.pepe.client.notify("x" * 60_000, wait=10)

    def run_out_of_room(self):
        pepe = self.pepe
        pepe.client.notify("In the journal.", ["terminal:ops"])
        size = (pepe.state / "journal").stat().st_size
        resource.prlimit(pepe.pid, resource.RLIMIT_FSIZE, (size, size))
        pepe.client.notify("In the reserve.", ["terminal:ops"])
        assert pepe.client.status()["disk_full"]

    def _page(self, name):
        return {"kind": "url", "url": f"http://localhost/{name}", "unix_socket": "page.sock"}


def archive(pepe, path):
    """Save a state directory at `path`, and return what the daemon showed of it. Needs root."""
    journal = Journal(pepe, ("unshare", "--mount"))
    journal.start()
    with model_server.ModelServer() as model, reserved_port() as port, serving_page(pepe):
        configure(pepe, model)
        filler = Filler(pepe.start(under=journal.inside), model, ANYWHERE)
        filler.format_1(port, os.getpid())
        filler.format_2(port)
        filler.compact()
        filler.format_2_events()
        filler.run_out_of_room()
        shown = describe(pepe.client)
        supervisor = pepe.client.show("running")["trigger"]["process"].split(".")[0]
        pepe.kill()
    # No archive can keep a process, so the job ends here, unheard.
    (pepe.work / "finish").touch()
    eventually(lambda: not _is_running(supervisor), "the job to end")
    with tarfile.open(path, "w:gz") as tar:
        for file in sorted(filter(os.path.isfile, pepe.state.rglob("*"))):
            tar.add(file, file.relative_to(pepe.state))
    return shown


def _is_running(pid):
    return os.path.exists(f"/proc/{pid}/exe")
