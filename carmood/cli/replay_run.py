"""The work of `carmood replay`, kept apart from its arguments so that `--help` loads no model code."""

import logging
import os
import sys
from argparse import Namespace
from collections.abc import Generator
from contextlib import ExitStack, closing
from pathlib import Path

from carmood.cli.inputs import read_raw_format
from carmood.cli.options import override, read_config
from carmood.cli.paced import play_back
from carmood.cli.tally import Tally
from carmood.cli.view import open_view
from carmood.drives.fleet import summarise_trip
from carmood.drives.outcome import Outcome
from carmood.drives.parallel import Result, replay_trips
from carmood.drives.player import Audio, Drive, Player, ReplayOptions, find_drives
from carmood.drives.references import References, compare
from carmood.drives.trips import Trip, find_trips
from carmood.errors import CarmoodError
from carmood.report.labelling import printable_lines
from carmood.report.page import Report
from carmood.service.publisher import Publisher
from carmood.sources.files import STDIN

log = logging.getLogger(__name__)

DIFFERS, FAILED = 1, 2


class Replay:
    """Files are shown message by message. A folder, or a comparison, is summed up drive by drive."""

    def __init__(self, arguments: Namespace) -> None:
        self._arguments = arguments
        self._drives = find_drives(arguments.files)
        many = bool(
            arguments.cluster or arguments.group_by or arguments.sort or any(map(os.path.isdir, arguments.files))
        )
        in_turn = arguments.bind or arguments.speed or arguments.report or arguments.profile or STDIN in arguments.files
        self._fleet = many and not in_turn
        self._shown = not arguments.against and bool(not many or arguments.bind or arguments.speed)
        self._job = ReplayOptions(
            read_config(arguments),
            recorded_events=arguments.recorded_events,
            as_recorded=arguments.as_recorded,
            recorded_settings=not arguments.config,
            early_estimates=bool(arguments.bind or (self._shown and (arguments.json or sys.stdout.isatty()))),
            raw=read_raw_format(arguments),
        )
        self._references = arguments.against and References(
            arguments.against, self._drives, update=arguments.update, recorded_events=arguments.recorded_events
        )
        self._tally = Tally(json=arguments.json, group_by=arguments.group_by, sort=arguments.sort)
        self._bus: Publisher | None = None
        self._report: Report | None = None
        self._status = 0

    def run(self) -> int:
        arguments = self._arguments
        # A profile named in the config is the car's; only one named on the command line is changed by a replay.
        with Player(self._job, save_profile=bool(arguments.profile), keep_text=arguments.with_words) as player:
            if arguments.with_words and not player.analyser.recogniser:
                raise CarmoodError("--with-words needs words switched on, and a Vosk model (`carmood models fetch`)")
            if arguments.report:
                self._report = Report(
                    player.analyser,
                    [drive.path for drive in self._drives],
                    with_audio=arguments.with_audio,
                    recorded_events=arguments.recorded_events,
                )
            drives = {drive.path: drive for drive in self._drives}
            trips = find_trips(drive.path for drive in self._with_references(player))
            if self._fleet:
                results = replay_trips(
                    self._job, player.analyser, trips, jobs=arguments.jobs, cluster=arguments.cluster
                )
            else:
                results = self._in_turn(player, trips)
            with closing(results):
                for trip in trips:
                    outcomes = {}
                    for path in trip.paths:
                        try:
                            outcomes[path] = self._conclude(player, drives[path], next(results))
                        except CarmoodError as error:
                            self._fail(path, error)
                    if outcomes and not (self._shown or self._references):
                        self._tally.summary(*summarise_trip(trip, outcomes, player.analyser.bundle.classes))
                # The report is written once the last result has been taken.
                next(results, None)
        if not (self._shown or self._references):
            self._tally.total()
        elif self._references and not arguments.update:
            passed = self._tally.verdict(arguments.tolerance, arguments.alert_tolerance)
            if not (passed or arguments.recorded_events) and any(trip.starts[0] for trip in trips):
                log.info("a drive here began in mid-run; --recorded-events starts from what the monitor knew by then")
            return self._status or (0 if passed else DIFFERS)
        return self._status

    def _with_references(self, player: Player) -> list[Drive]:
        """The drives worth replaying: a missing or faulty reference is told of before the long work, not after."""
        if not self._references or self._arguments.update:
            return self._drives
        if all(map(os.path.isdir, self._arguments.files)):
            for path in self._references.without_drive(self._drives):
                self._fail(path, CarmoodError(f"{path}: its drive is missing; restore that, or delete this reference"))
        drives = []
        for drive in self._drives:
            try:
                self._references.read(drive, player.analyser.bundle.classes)
                drives.append(drive)
            except CarmoodError as error:
                if self._report:
                    self._report.leave_out(drive.path, error)
                self._fail(drive.path, error)
        return drives

    def _in_turn(self, player: Player, trips: list[Trip]) -> Generator[Result]:
        arguments, analyser, report = self._arguments, player.analyser, self._report
        with ExitStack() as stack:
            view = stack.enter_context(open_view(json=arguments.json)) if self._shown else None
            for trip, path in ((each, path) for each in trips for path in each.paths):
                if view and (len(self._drives) > 1 or view.live):
                    view.begin(str(path) if len(self._drives) > 1 else self._drives[0].name)
                publisher = self._publisher(stack) if arguments.bind else None
                try:
                    outcome, track = Outcome(), report.track(path) if report else None
                    for item in play_back(player, path, view, trip=trip, speed=arguments.speed, publisher=publisher):
                        if track:
                            track.add(item)
                        if not self._shown and not isinstance(item, Audio):
                            outcome.add(item)
                    if report and track:
                        report.add(path, track, analyser.recogniser.texts if analyser.recogniser else {})
                except CarmoodError as error:
                    if report:
                        report.leave_out(path, error)
                    yield str(error)
                    continue
                yield outcome
        if report and report.write(arguments.report):
            log.info("wrote %s", arguments.report)

    def _publisher(self, stack: ExitStack) -> Publisher:
        """Each drive counts its messages from 0, so to subscribers each is a new run."""
        if self._bus:
            self._bus.new_run()
        else:
            settings = override(self._job.config.bus, endpoint=self._arguments.bind)
            self._bus = stack.enter_context(Publisher(settings, source="replay"))
            log.info("waiting for a subscriber: carmood listen --connect %s", self._bus.endpoint)
            self._bus.wait_for_subscriber()
        return self._bus

    def _conclude(self, player: Player, drive: Drive, result: Result) -> Outcome:
        if isinstance(result, str):
            raise CarmoodError(result)
        if self._arguments.update:
            self._tally.update(drive.path, self._references.update(drive, result))
        elif self._references:
            reference = self._references.read(drive, player.analyser.bundle.classes)
            self._tally.comparison(drive.path, compare(reference, result, self._arguments.drift))
        return result

    def _fail(self, path: Path, error: CarmoodError) -> None:
        log.error("%s", printable_lines(error))
        self._status = FAILED
        if not self._shown:
            self._tally.failure(path, str(error))
