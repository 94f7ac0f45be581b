"""`carmood enrol`: learn the driver's voice and usual tone."""

import shlex
from argparse import ArgumentParser, Namespace
from pathlib import Path

from carmood.cli.options import add_analysis_options, override, read_config
from carmood.errors import CarmoodError
from carmood.events import Enrol, driver_name
from carmood.plumbing.display import printable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="*", type=Path, metavar="FILE", help="the driver's calm talk (default: use the microphone)")
    add("--profile", type=Path, metavar="FILE", help="where to keep the voice (default: the config's profile)")
    add("--driver", metavar="NAME", help="keep it as this driver's, in the config's `profiles`")
    add("--device", metavar="NAME", help="a microphone from `carmood devices` (default: the system's)")
    add_analysis_options(parser)


def run(arguments: Namespace) -> None:
    from carmood.driver.roster import profile_path
    from carmood.drives.enrol import enrol, enrol_live, read_talk
    from carmood.drives.player import find_drives

    config = read_config(arguments)
    use = f"--profile {config.driver.profile}"
    if arguments.driver is not None:
        if not (name := driver_name(arguments.driver)) or arguments.profile or not config.driver.profiles:
            raise CarmoodError("--driver needs a name, no --profile, and a --config with `profiles` under [driver]")
        config = override(config, driver=override(config.driver, profile=profile_path(config.driver, name)))
        use = f"`carmood ctl driver {shlex.quote(name)}`"
    if arguments.files:
        paths = [drive.path for drive in find_drives(arguments.files)]
        seconds = enrol(config, read_talk(paths, config.audio, None))
    else:
        from carmood.service.orders import SWITCHED_OFF, is_off
        from carmood.sources.microphone import Microphone

        if is_off():
            raise CarmoodError(SWITCHED_OFF)
        seconds = Enrol().seconds
        with Microphone(config.audio) as microphone:
            print(f"Talk calmly, alone, until {seconds:g} s of speech have been heard.", flush=True)
            for heard_s in enrol_live(config, microphone):
                print(f"{heard_s:.0f} s", flush=True)
    print(f"Learnt the driver's voice from {seconds:.0f} s of speech. Use it with {printable(use)}")
