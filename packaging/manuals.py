"""Makes the man pages and the shells' completion from what describe.cpp writes.

Usage: manuals.py COMMANDS.json VERSION FOLDER, where FOLDER is laid out as an install's share/.
"""

import json
import re
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

import jinja2

# What a shell offers for a value, by what the help calls it.
OFFERS = {
    "FILE": "file",
    "PATH": "file",
    "PNG": "file",
    "JSON": "file",
    "XML": "file",
    "FOLDER": "folder",
    "SELECTOR": "device",
    "WHICH": "adapter",
}


@dataclass
class Option:
    names: list[str]
    value: str
    choices: list[str]
    default: str
    help: str
    required: bool
    repeats: bool

    @property
    def is_positional(self) -> bool:
        return not self.names[0].startswith("-")

    @property
    def shown_value(self) -> str:
        if self.is_positional:
            return self.names[0].upper() + ("..." if self.repeats else "")
        return "|".join(self.choices) or self.value

    @property
    def offer(self) -> str:
        if self.is_positional:
            return "program" if self.names == ["program"] else "trace"
        return "choice" if self.choices else OFFERS.get(self.value, "nothing")

    @property
    def brief(self) -> str:
        """For a list of completions, where a line is all there is."""
        return re.sub(r" \(default: .*", "", self.help)


class Command:
    def __init__(
        self, name: str, summary: str, footer: str, options: list[dict[str, object]]
    ) -> None:
        self.name, self.summary = name, summary.rstrip(".")
        every = [Option(**option) for option in options]  # type: ignore[arg-type]
        self.options = [option for option in every if not option.is_positional]
        self.positionals = [option for option in every if option.is_positional]
        self.offer = self.positionals[0].offer if self.positionals else "nothing"
        # An example starts a line, and goes on in the indented lines below it.
        example = re.compile(r"^Examples?: (.*(?:\n +.*)*)", re.MULTILINE)
        self.examples = [
            line.strip() for found in example.findall(footer) for line in found.splitlines()
        ]
        self.paragraphs = [
            " ".join(part.split()) for part in example.sub("", footer).split("\n\n") if part.strip()
        ]


def roff(text: str) -> str:
    text = text.replace("\\", r"\e").replace("-", r"\-").replace("'", r"\(aq").replace("^", r"\(ha")
    return r"\&" + text if text.startswith(".") else text


def zsh(text: str) -> str:
    """For a description in _arguments' syntax, inside single quotes."""
    return re.sub(r"([][:\\$`])", r"\\\1", text).replace("'", r"'\''")


def fish(text: str) -> str:
    return "'" + text.replace("\\", "\\\\").replace("'", "\\'") + "'"


def main(description: Path, version: str, folder: Path) -> None:
    urr, *commands = [Command(**entry) for entry in json.loads(description.read_text())]
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent / "templates"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        comment_start_string="{##",  # The shells have "${#list}".
    )
    templates.filters.update(roff=roff, zsh=zsh, fish=fish)

    def write(path: str, template: str, command: Command = urr) -> None:
        text = templates.get_template(template).render(
            command=command, commands=commands, version=version
        )
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)

    shutil.rmtree(folder, ignore_errors=True)
    for command in commands:
        write(f"man/man1/urr-{command.name}.1", "command.1.j2", command)
    write("bash-completion/completions/urr", "urr.bash.j2")
    write("zsh/site-functions/_urr", "urr.zsh.j2")
    write("fish/vendor_completions.d/urr.fish", "urr.fish.j2")
    write("man/man1/urr.1", "urr.1.j2")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], Path(sys.argv[3]))
