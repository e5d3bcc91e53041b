"""The triggers: what each looks at, its own options, and the rules that it takes."""

from pepewatchd.catalog.entries import Kind, Option
from pepewatchd.catalog.rules import RULES, STATE_RULES, TEXT_RULES

NOT_CHECKED = "not checked"  # In the note of a database that wants a password which we lack.
_LARGEST_PID = 2**22  # PID_MAX_LIMIT
_UNREAD = "--file does not read the file, so {flag} has nothing to look at. "

_PROBE = Kind(
    "probe",
    Option(
        "command", "--probe", "command", "CMD",
        "Met when CMD exits 0.",
        "A timeout, a signal and exit status 126, 127 or 255 are errors. So is a yes that rests "
        "on the output of a command that failed.",
    ),
    wording=("{command}",),
    opposite=("{command} fails",),
    rules_decide=True,
    rules=frozenset(RULES),
)  # fmt: skip

# An option of --ask, and with any other trigger one of the whole watch.
EVIDENCE = Option(
    "evidence", "--evidence", "command", "CMD",
    "With --ask: the model judges CMD's output. Otherwise CMD runs once, at the fire, for "
    "--compose to read.",
)  # fmt: skip

_ASK = Kind(
    "agent",
    Option("question", "--ask", "text", "QUESTION", "Met when a model answers yes."),
    wording=("ask: {question} [evidence: {evidence}]", "ask: {question}"),
    opposite=("a no to: {question} [evidence: {evidence}]", "a no to: {question}"),
    options=(EVIDENCE,),
    rules=STATE_RULES,
    why_not={
        "": "With --ask a model judges the output, so {flag} has no part. "
        "Put it in the question, or use --probe, which costs no model call."
    },
    interval=300,
    timeout=120,
    max_checks=720,
    calls_model=True,
)

_FILE = Kind(
    "file",
    Option(
        "path", "--file", "path", "PATH",
        "Met when PATH exists. In quotes, it may have *, ? and **.",
        "The output is the path that matched. A backslash makes * or ? plain, and a leading ~ is "
        "the home directory.",
    ),
    wording=(
        "file {path} is unchanged for {settled}",
        "file {path} is not written for {stale}",
        "file {path} exists",
    ),
    opposite=("file {path} is gone, or has changed within {settled}", "file {path} is gone"),
    options=(
        Option("settled", "--settled", "duration", "D",
               "With --file: wait until nothing in it has changed for D.",
               "Nor may a process have it open for writing."),
    ),
    derived=("pattern",),
    rules=STATE_RULES | {"stale"},
    why_not={
        "": _UNREAD + "Use --log, or --probe 'cat PATH'.",
        "changed": _UNREAD + "Use --probe 'cksum PATH'.",
    },
    is_woken=True,
)  # fmt: skip

_LOG = Kind(
    "log",
    Option(
        "path", "--log", "path", "PATH",
        "Met by a new line that passes --contains and --matches.",
        "It follows rotation. PATH may be a pattern, as for --file.",
    ),
    wording=("no new line in {path} for {stale}", "new line in {path}"),
    options=(
        Option("from_start", "--from-start", "flag",
               help="With --log: the lines that it already has count too.",
               phrase="from its start"),
    ),
    derived=("pattern",),
    rules=TEXT_RULES | {"stale"},
    why_not={
        "": "--log looks at one new line at a time, so {flag} does not apply. "
        "Use --contains or --matches.",
        "negate": "With --log, --not would be met at once, before any line came. To hear that a "
        "log has gone quiet, use --stale D.",
        "after_false": "With --log, {flag} adds nothing, since only new lines count. Leave it out.",
        "times": "With --log, --times counts checks, and a line is seen by one check only. To "
        "count lines, use a probe with grep -c.",
        "changed": "With --log, --changed has no whole output to compare. For any new line, use "
        "--matches ^.",
    },
    is_woken=True,
    is_event=True,
)  # fmt: skip

_INSECURE = Option(
    "insecure", "--insecure", "flag",
    help="With --url or --cert: accept any name and issuer.", phrase="with any certificate",
)  # fmt: skip

_PORT = Kind(
    "port",
    Option(
        "address", "--port", "string", "[HOST:]PORT",
        "Met when the port, or the Unix socket at a path, accepts a connection.",
        "Write IPv6 as [::1]:22. On 5432, 3306 and 6379 the database must also take clients, "
        "whereas tcp://HOST:PORT and unix://PATH are plain connections.",
    ),
    wording=("port {address} accepts a connection",),
    opposite=("port {address} is closed",),
    options=(
        Option(
            "stays_open", "--stays-open", "switch",
            help="With --port: the connection must last a second, or need not last.",
            manual="An earlier hang-up is then not met. --no-stays-open takes any accept.",
            phrase="stays open",
        ),
    ),
    rules=STATE_RULES | TEXT_RULES | {"equals"},
    why_not={
        "": "--port only searches a greeting for text, so it cannot go with {flag}. "
        "Use --url, or a probe that speaks the protocol."
    },
)  # fmt: skip

_URL = Kind(
    "url",
    Option(
        "url", "--url", "string", "URL",
        "Met when a GET answers 2xx, or a postgres://, mysql:// or redis:// is ready.",
        "The rules read the body. The schemes postgresql://, mariadb:// and rediss:// work too.",
    ),
    wording=("{server} at {url} is ready", "{url} answers {status}", "{url} answers 2xx"),
    opposite=(
        "{server} at {url} is not ready",
        "{url} does not answer {status}",
        "{url} does not answer 2xx",
    ),
    derived=("server",),  # The kind of database.
    options=(
        Option("status", "--status", "value", "LIST",
               "With --url: one of these statuses instead, such as 200,204,3xx."),
        Option(
            "header", "--header", "string", "HEADER",
            "With --url: send 'NAME: VALUE', or each line of @FILE.",
            "There may be 64.",
            repeatable=True, secret=True, reads_file=True,
        ),
        Option("method", "--method", "string", "METHOD",
               "With --url: use this method at every check.", phrase="by {}"),
        Option(
            "data", "--data", "string", "TEXT",
            "With --url: POST this body, or that of @FILE.",
            "It is a form unless a Content-Type header says otherwise.",
            secret=True, reads_file=True,
        ),
        Option(
            "raw", "--raw", "switch",
            help="With --url: read an HTML page's source, not the text that it shows.",
            manual="--field always does.",
            phrase="as source",
        ),
        _INSECURE,
        Option("unix_socket", "--unix-socket", "path", "PATH",
               "With --url: connect to this Unix socket.", phrase="through {}"),
    ),
    rules=frozenset(RULES),
    reads_environment=True,  # For its proxy, certificate and database variables.
)  # fmt: skip

_CERT = Kind(
    "cert",
    Option(
        "address", "--cert", "string", "HOST[:PORT]",
        "Met when HOST presents a valid certificate; the days left are the output.",
        "They are the fewest in its chain, so --below 14 (or 14d, or 2w) warns of any expiry. "
        "PORT is 443 by default.",
    ),
    wording=("{address} has a valid certificate",),
    opposite=("{address} has no valid certificate",),
    rules_decide=True,
    options=(_INSECURE,),
    rules=STATE_RULES | {"above", "below", "changed"},
    why_not={"": "--cert has no text for {flag} to look at. Use --below DAYS or --changed."},
    waits_long=True,
    counts_days=True,
    reads_environment=True,  # For its certificate variables.
)  # fmt: skip

OK_STATUS = Option(
    "ok_status", "--ok-status", "words", "N,...|any",
    "With --pid: exit statuses that are a success, or any.",
    "The default is 0. A signal is 128 plus its number.",
    phrase="a success is {}",
)  # fmt: skip

_PID = Kind(
    "pid",
    Option(
        "pid", "--pid", "integer", "N",
        "Met when the process that has this id now has ended.",
        "A status other than 0 is a failed ending.",
        high=_LARGEST_PID,
    ),
    wording=("process {pid} has ended",),
    options=(OK_STATUS,),
    why_not={
        "": "--pid sees a process end, but not its output, so {flag} has nothing to look at. "
        "Use --log on the file that it writes.",
        **dict.fromkeys(
            STATE_RULES,
            "A process runs when --pid is given and ends once, so {flag} makes no sense. "
            "Leave it out, or use --process NAME.",
        ),
    },
    is_woken=True,
    is_event=True,
)  # fmt: skip

_PROCESS = Kind(
    "process",
    Option(
        "name", "--process", "string", "NAME",
        "Met when no process of that name is left.",
        "NAME is the file name of a program or script, or the first word of a process's title. "
        "The pids are the output.",
    ),
    wording=("no process {name} is left",),
    opposite=("process {name} is running",),
    rules=STATE_RULES,
    why_not={
        "": "--process sees whether a process runs, but not its output, so {flag} has nothing to "
        "look at. Use --log on the file that it writes."
    },
)  # fmt: skip

_UNIT = Kind(
    "unit",
    Option(
        "name", "--unit", "string", "NAME",
        "Met when the systemd unit is active.",
        "The state is the output.",
    ),
    wording=("{user}user unit {name} is {states}", "unit {name} is {states}"),
    opposite=("{user}user unit {name} is not {states}", "unit {name} is not {states}"),
    options=(
        Option("states", "--unit-state", "words", "S,...",
               "With --unit: wait for one of these states instead."),
        Option("user", "--user-unit", "flag", help="With --unit: it is a user unit."),
    ),
    rules=STATE_RULES | {"fail_matches"},
    why_not={
        "": "--unit looks at a state, not at output for {flag}. Use --unit-state; "
        "for what the unit logs, --journald NAME."
    },
    is_woken=True,
    reads_environment=True,  # It says where the bus is.
)  # fmt: skip

_JOURNALD = Kind(
    "journald",
    Option(
        "match", "--journald", "string", "MATCH",
        "Met by a new journal entry of a unit, of kernel, or with FIELD=VALUE.",
        "The rules read its message, which is the output.",
    ),
    wording=("no new journal entry of {match} for {stale}", "new journal entry of {match}"),
    rules=TEXT_RULES | {"stale"},
    why_not={
        "": "--journald looks at one new entry at a time, so {flag} does not apply. "
        "Use --contains or --matches.",
        "negate": "With --journald, --not would be met at once, before any entry came. To hear "
        "of silence, use --stale D.",
    },
    is_woken=True,
    is_event=True,
)  # fmt: skip

KINDS = (_PROBE, _ASK, _FILE, _LOG, _PORT, _URL, _CERT, _PID, _PROCESS, _UNIT, _JOURNALD)
