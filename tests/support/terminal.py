"""A shell in tmux, which shows what a user would see."""

import shlex
import subprocess

from support.harness import Project, wait_until

PROMPT = "ready>"


class Terminal:
    def __init__(self, project: Project, columns: int, rows: int):
        self._project = project
        for name in ("NO_COLOR", "TMUX"):
            project.env.pop(name, None)
        # Relative, since the path of a socket can't be long.
        self._tmux = ["tmux", "-u", "-S", "../tmux.socket", "-f", "/dev/null"]
        server = project.start(*self._tmux, "-D")
        server.wait_until((project.root / "../tmux.socket").exists, "tmux listens")
        shell = shlex.join(["env", f"PS1={PROMPT} ", "HISTFILE=", "bash", "--norc", "--noprofile"])
        self._call("new-session", "-d", "-x", columns, "-y", rows, "-c", project.root, shell)
        self.wait_for(PROMPT)

    def _call(self, *arguments: object) -> str:
        argv = [*self._tmux, *map(str, arguments)]
        return subprocess.check_output(
            argv, cwd=self._project.root, env=self._project.env, encoding="utf-8"
        )

    def enter(self, line: str) -> None:
        self._call("send-keys", "-l", line)
        self.press("Enter")

    def press(self, key: str) -> None:
        self._call("send-keys", key)

    def resize(self, columns: int, rows: int) -> None:
        self._call("resize-window", "-x", columns, "-y", rows)

    def text(self, colours: bool = False) -> str:
        """With what has scrolled off the top."""
        return self._call("capture-pane", "-p", "-S", "-", *(["-e"] if colours else [])).rstrip()

    def modes(self) -> str:
        return self._call("display", "-p", "cursor=#{cursor_flag} wrap=#{wrap_flag}").strip()

    def wait_for(self, *parts: str) -> str:
        seen = ""

        def shows_them() -> bool:
            nonlocal seen
            seen = self.text()
            return all(part in seen for part in parts)

        try:
            wait_until(shows_them, f"the terminal shows {parts}")
        finally:
            print(seen)
        return seen
