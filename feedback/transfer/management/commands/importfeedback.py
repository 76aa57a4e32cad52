import io
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO, cast

from django.core.management import CommandError, CommandParser
from django.core.management.base import OutputWrapper
from django.db import OperationalError
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from feedback.client.documents import compact
from feedback.client.errors import Invalid, Unavailable
from feedback.domain.actors import Actor
from feedback.log.actions import ensure_project
from feedback.log.management.base import DeskCommand
from feedback.log.models import DEFAULT_PROJECT
from feedback.transfer.importer.actions import RowCounts, RowResult, import_rows
from feedback.transfer.importer.preparation import PreparedRow
from feedback.transfer.importer.survey import FileSurvey
from feedback.transfer.readers.rows import BadRow, ColumnMapping, ImportOptions, UnreadableFile
from feedback.transfer.terminal import as_arguments, as_flags, flag_for, printable


class Command(DeskCommand):
    help = "Import feedback from a workbook, CSV, TSV or JSON. Running it twice adds nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", help="a sheet or an export; - for standard input")
        self.add_project_argument(parser)
        parser.add_argument("--dry-run", action="store_true", help="check it, and store nothing")
        parser.add_argument("--show", action="store_true", help="print each new event as JSON")
        parser.add_argument(
            "--date-format", help="day-first, month-first, or a pattern such as %%d/%%m/%%Y"
        )
        parser.add_argument("--decimal", choices=("point", "comma"), help="the decimal mark")
        parser.add_argument("--encoding", help="such as cp1251, if the text comes out wrong")
        parser.add_argument("--sheet", help="which of a workbook's sheets")
        mapping = parser.add_argument_group(
            "mapping", "For a sheet with columns of its own. With none of these, a guess is shown."
        )
        for name, field in ColumnMapping.model_fields.items():
            metavar = "COLUMN" if name.endswith("_column") else "WORD"
            mapping.add_argument(flag_for(name), metavar=metavar, help=field.description)

    def handle(self, *, file: str, project: str, dry_run: bool, show: bool, **given: Any) -> None:
        if project == DEFAULT_PROJECT:  # This may be the first command that a desk is given.
            ensure_project(project)
        actor = Actor.operator(self.projects(project).get().id)
        self._counts, self._shows = RowCounts(), show
        if show and isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(encoding="utf-8")  # JSON is UTF-8, whatever the locale.
        with _opened(file) as stream, self._progress() as self._bar:
            survey = self._survey(stream, _options(given))
            self._say(self.stdout, f"{survey.description}.")
            self._task = self._bar.add_task(
                "Checking" if dry_run else "Importing", total=survey.rows
            )
            try:
                import_rows(survey, self._note, dry_run=dry_run, actor=actor)
            except (Unavailable, OperationalError, KeyboardInterrupt) as error:
                cause = str(error).rstrip(".") or "Interrupted"
                raise CommandError(f"{cause}. Run the same command again to carry on.") from None
        self._sum_up(dry_run)

    def _progress(self) -> Progress:
        console = Console(stderr=True)
        return Progress(
            *Progress.get_default_columns(),
            MofNCompleteColumn(),
            console=console,
            transient=True,
            disable=not console.is_terminal,
            redirect_stdout=False,
        )

    def _survey(self, stream: BinaryIO, options: ImportOptions) -> FileSurvey:
        task = self._bar.add_task("Reading", total=None)
        try:
            return FileSurvey(stream, options, lambda rows: self._bar.update(task, completed=rows))
        except UnreadableFile as error:
            raise CommandError(_refusal(error, options)) from None
        finally:
            self._bar.remove_task(task)

    def _note(self, results: Sequence[RowResult]) -> None:
        self._counts.count(results)
        self._bar.update(self._task, completed=self._counts.rows)
        for row in results:
            if isinstance(row, BadRow):
                self._say(self.stderr, f"{row.place}: {row.cause}")
            elif self._shows and isinstance(row, PreparedRow):
                self._say(self.stdout, compact(row.preview()))

    def _say(self, stream: OutputWrapper, text: str) -> None:
        """On a terminal, prints above the progress bar so as not to garble it."""
        if stream.isatty() and not self._bar.disable:
            self._bar.console.out(printable(text), highlight=False)
        else:
            stream.write(printable(text))

    def _sum_up(self, dry_run: bool) -> None:
        counts = self._counts
        erased = f", {counts.erased:,} erased and left out" if counts.erased else ""
        self.stdout.write(
            f"{counts.added:,} {'would be added' if dry_run else 'added'}, "
            f"{counts.known:,} already there{erased}, {counts.bad:,} bad."
        )
        if counts.bad:
            raise CommandError("Mend the bad rows and run it again: the others will not repeat.")


def _refusal(error: UnreadableFile, options: ImportOptions) -> str:
    cause = printable(error.detail)
    if error.option != "target_column":
        cure = f" Use {flag_for(error.option)}." if error.option else ""
        return f"{cause}{cure} Nothing was stored."
    offered = error.offer["mapping"]
    guess = {name: value for name, value in offered.items() if value or name in options.mapping}
    guess = {"target_column": ""} | guess
    guess["target_column"] = guess["target_column"] or "COLUMN"
    columns = printable(", ".join(error.offer["columns"]))
    return (
        f"{cause} Nothing was stored.\nIts columns: {columns}\n"
        f"If this guess is right, run the command again with:\n  {printable(as_arguments(guess))}"
    )


def _options(given: dict[str, Any]) -> ImportOptions:
    try:
        return ImportOptions.from_input({name: given[name] for name in ImportOptions.model_fields})
    except Invalid as error:
        raise as_flags(error) from None


@contextmanager
def _opened(name: str) -> Iterator[BinaryIO]:
    """The file is read more than once, so input from a pipe is copied to a temporary file."""
    try:
        stream = sys.stdin.buffer if name == "-" else Path(name).open("rb")  # noqa: SIM115
    except OSError as error:
        raise CommandError(f"{name} cannot be read: {error.strerror}.") from None
    with stream, tempfile.TemporaryFile() as copy:
        if not stream.seekable():
            shutil.copyfileobj(stream, copy)
        yield stream if stream.seekable() else cast(BinaryIO, copy)
