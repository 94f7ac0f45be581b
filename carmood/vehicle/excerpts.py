"""A DBC file cut into its messages, so that a flaw in one does not keep the others from being read.

cantools refuses a whole file for one flaw. canmatrix goes on, but gives a flawed message's signals to the one before.
"""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from cantools.database import Database, Message

from carmood.errors import CarmoodError

MAX_BYTES = 5_000_000
_EXTENDED = 1 << 31
_COMMENT = re.compile(r'\bCM_\s++(?:\w++\s++){0,3}"(?:\\"|[^"])*+"(?=\s*+;|[ \t]*+$)|^[ \t]*+//.*', re.MULTILINE)
_STATEMENT = re.compile(r"(?:^|(?<=;))[ \t]*+(?=[A-Z_]+_[\s:])", re.MULTILINE)
_HEADING = re.compile(r"BO_\s+(\d{1,10})\s+(\w+)\s*:\s*(\d+)")
_ATTRIBUTES = '"(GenMsgCycleTime|GenSigStartValue|VFrameFormat|CANFD_BRS)"'
_DEFINITION = re.compile(rf"(BA_DEF_(?:DEF_)?)\s+\w*\s*{_ATTRIBUTES}")
_DETAIL = re.compile(rf"(?:VAL_|SIG_VALTYPE_|SG_MUL_VAL_|BA_\s+{_ATTRIBUTES}\s+(?:SG_|BO_))\s+(\d+)\s+(\w*)")
_LONG_NAME = re.compile(r'BA_\s+"System(?:Message|Signal)LongSymbol"\s+\w+\s+(\d+)\s+(\w*)\s*"(\w+)"')
#: Some files use attributes that they do not define. A file's own definitions replace these.
_DEFINITIONS = """
BA_DEF_ BO_ "GenMsgCycleTime" INT 0 0;
BA_DEF_ SG_ "GenSigStartValue" INT 0 0;
BA_DEF_ BO_ "CANFD_BRS" ENUM "0","1";
BA_DEF_ BO_ "VFrameFormat" ENUM "","","","","","","","","","","","","","","StandardCAN_FD","ExtendedCAN_FD";
"""


class Excerpt(NamedTuple):
    """What a file says about one message."""

    name: str
    #: As the file writes it, where the top bit marks an extended identifier.
    number: str
    length: str
    #: By each signal's full name, its name in the file and the rest of its line.
    signals: dict[str, tuple[str, str]]
    #: Its value tables and attributes, by the signal's name in the file. The message's own come under "".
    details: dict[str, list[str]]
    definitions: dict[tuple[str, ...], str]

    @property
    def identifier(self) -> tuple[int, bool]:
        """One that does not fit 11 bits is extended, with or without the mark."""
        return int(self.number) & ~_EXTENDED, int(self.number) > 0x7FF

    def parse(self) -> Message:
        frame_id, extended = self.identifier
        number = frame_id | _EXTENDED * extended
        lines = [f"BO_ {number} Message: {self.length} Node"]
        # What follows the unit names the receivers, which may be missing.
        lines += [f'SG_ {short}{rest.rpartition(chr(34))[0] or rest}" Node' for short, rest in self.signals.values()]
        for short in ("", *(short for short, _ in self.signals.values())):
            lines += [re.sub(rf"\b{self.number}\b", str(number), line, count=1) for line in self.details.get(short, [])]
        names = {short: parsed_name(name) for name, (short, _) in self.signals.items() if not short.isdigit()}
        text = re.sub(r'"(?:\\"|[^"])*+"|\w+', lambda word: names.get(word[0], word[0]), "\n".join(lines))
        # Signals may overlap in a message that is only read.
        database = Database(strict=False)
        try:
            database.add_dbc_string("\n".join([*self.definitions.values(), text]))
        except Exception as error:  # cantools lets its parser's errors through, of many kinds.
            cause = re.sub(r" at line \d+, column \d+", "", str(error))[:200]
            raise CarmoodError(f"the DBC's message {self.name} cannot be read: {cause!r}") from error
        message = database.messages[0]
        message.name = self.name
        return message


def parsed_name(name: str) -> str:
    """cantools takes no name that begins with a digit."""
    return f"_{name}" if name[:1].isdigit() else name


def read_excerpts(path: Path) -> list[Excerpt]:
    _, *statements = _STATEMENT.split(_COMMENT.sub("", _read_text(path)))
    if not statements:
        raise CarmoodError(f"{path} is no DBC file in ASCII, ANSI or UTF-8")
    definitions: dict[tuple[str, ...], str] = {}
    signals: dict[str, tuple[str, str]] = {}
    details: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    long_names = {found.group(1, 2): found[3] for each in statements if (found := _LONG_NAME.match(each))}
    number, excerpts = "", []
    for statement in (*_DEFINITIONS.splitlines(), *statements):
        ended = statement if ";" in statement.rpartition('"')[2] else f"{statement}\n;"
        if re.match(r"BO_\s", statement):
            signals = {}
            if found := _HEADING.match(statement):
                number, name = found[1], long_names.get((found[1], ""), found[2])
                excerpts.append(Excerpt(name, number, found[3], signals, details[number], definitions))
        elif found := re.match(r"SG_\s+(\w+)(.*)", statement, re.DOTALL):
            signals[long_names.get((number, found[1]), found[1])] = found[1], found[2]
        elif found := _DEFINITION.match(statement):
            definitions[found.groups()] = ended
        elif found := _DETAIL.match(statement):
            details[found[2]]["" if "BO_" in found[0].split() else found[3]].append(ended)
    return [excerpt for excerpt in excerpts if excerpt.name != "VECTOR__INDEPENDENT_SIG_MSG"]


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise CarmoodError(f"cannot read {path}: {error.strerror}") from error
    if len(content) > MAX_BYTES:
        raise CarmoodError(f"{path} is larger than {MAX_BYTES // 10**6} MB, the limit for a DBC")
    # Names are ASCII. Comments and units come in any code page.
    return re.sub(r"\r\n?", "\n", content.decode("utf-8-sig", errors="replace"))
