"""`carmood record`: the monitor on the microphone, writing a recording and publishing nothing."""

from argparse import ArgumentParser, Namespace
from collections import Counter
from pathlib import Path

from carmood.cli.inputs import between
from carmood.cli.options import add_analysis_options, read_config, recording_into
from carmood.cli.view import open_view
from carmood.config import MAX_FILE_MB
from carmood.errors import CarmoodError
from carmood.messages import Health, Message


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", nargs="?", type=Path, metavar="DIR", help="where the files go (default: the config's, or ./drives)")
    add("--device", metavar="NAME", help="a microphone from `carmood devices` (default: the system's)")
    add("--seconds", type=between(0.1, 1e7), metavar="S", help="stop after this long (default: at Ctrl-C)")
    add("--file-mb", type=between(1, MAX_FILE_MB), metavar="MB", help="the size limit of one file (default: 100)")
    add("--no-audio", dest="audio", action="store_false", default=None, help="keep only messages and marks")
    add("--json", action="store_true", help="print every message, one JSON object a line")
    add_analysis_options(parser, baseline=True)


def run(arguments: Namespace) -> None:
    from carmood.service.daemon import serve

    config = read_config(arguments)
    folder = arguments.folder or config.record.folder or Path("drives")
    if (folder.suffix.lower() == ".mcap" or folder.exists()) and not folder.is_dir():
        raise CarmoodError(f"a drive may take several files, so name a folder, such as {folder.parent / 'drives'}")
    config = recording_into(config, folder, file_mb=arguments.file_mb, audio=arguments.audio)
    # Health's level is None for a second without sound, and for the first, which has none yet.
    heard: Counter[bool] = Counter()

    with open_view(json=arguments.json) as view:

        def observe(message: Message) -> None:
            view.show(message)
            if isinstance(message, Health):
                heard[message.level_db is not None] += 1
                if not message.recording:
                    raise CarmoodError("stopped, as nothing more is being recorded")

        serve(config, observe=observe, seconds=arguments.seconds, publish=False)
    if heard[False] > 2 and not heard[True]:
        raise CarmoodError("no sound came from the microphone, so the recording has none; try `carmood doctor`")
