"""A real shell on a terminal."""

from tests.support.polling import eventually
from tests.support.programs import need
from tests.support.terminal import Terminal

PROMPT = "ready>"
# A prompt of two lines, since a redraw of those is what overwrites messages.
_STARTUP = {
    "bash": (".bashrc", f"PS1='top line\\n{PROMPT} '\n", 'eval "$(pepectl shell-init bash)"'),
    "zsh": (".zshrc", f"PS1=$'top line\\n{PROMPT} '\n", 'eval "$(pepectl shell-init zsh)"'),
    "fish": (
        ".config/fish/config.fish",
        "set fish_greeting; set fish_autosuggestion_enabled 0\n"
        f"function fish_prompt; echo top line; echo -n '{PROMPT} '; end\n",
        "pepectl shell-init fish | source",
    ),
}
_ARGUMENTS = {"bash": ["--rcfile", "~/.bashrc", "-i"], "zsh": ["-d", "-i"], "fish": ["-i"]}
SHELLS = list(_STARTUP)


class Shell(Terminal):
    def __init__(self, pepe, kind, before="", init=None, env=None, under=(), lines=100):
        name, prompt, usual = _STARTUP[kind]
        (pepe.home / name).parent.mkdir(parents=True, exist_ok=True)
        (pepe.home / name).write_text(f"{prompt}{before}\n{usual if init is None else init}\n")
        # Or fish starts a Python in the background to make completions out of every man page.
        (pepe.home / ".local/share/fish/generated_completions").mkdir(parents=True, exist_ok=True)
        super().__init__(pepe, *under, need(kind), *_ARGUMENTS[kind], env=env, lines=lines)
        self.child.delaybeforesend = None
        self.pid = self.child.pid
        self._count = 0
        self.until_prompt()

    @property
    def cursor_row(self):
        return self.rows[self.screen.cursor.y]

    @property
    def before_cursor(self):
        return self.cursor_row[: self.screen.cursor.x]

    def see(self, text):
        self.until(lambda: text in self.text, repr(text))

    def until_prompt(self):
        self.until(lambda: self.cursor_row == PROMPT, "a prompt")

    def run(self, command="true"):
        """Return at the prompt after the command."""
        self._count += 1
        self.type(f"{command}; printf 'end%s\\n' {self._count}\r")
        self.until(lambda: f"end{self._count}" in self.rows, f"the end of {command}")
        self.until_prompt()

    def hang_up(self):
        self.child.ptyproc.fileobj.close()
        eventually(lambda: not self.child.isalive(), "the shell to end")

    def children(self):
        with open(f"/proc/{self.pid}/task/{self.pid}/children") as file:
            return file.read().split()
