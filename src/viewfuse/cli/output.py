"""Where a result goes, and what is printed of it."""

import io
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeVar

from cyclopts import Parameter

from viewfuse.cli.flags import OUTPUT, Json
from viewfuse.cli.terminal import printable, reporting, tell
from viewfuse.cli.values import parse_path
from viewfuse.errors import InputError

if TYPE_CHECKING:
    from viewfuse.workflow.compare import Benchmark, Comparison
    from viewfuse.workflow.result import Result

Found = TypeVar("Found", bound="Result | Comparison | Benchmark")


@Parameter(name="*", group=OUTPUT, show_default=False)
@dataclass(frozen=True, kw_only=True)
class Output:
    """The flags that say what becomes of a result.

    Parameters
    ----------
    output
        The folder for the results, or - to print the labels as CSV and write no file.
    overwrite
        Replace an earlier result in that folder. Other files are never touched.
    figures
        Also save each figure of the report as a file of this format.
    quiet
        Print no summary and no progress, only warnings and errors.
    """

    output: Annotated[str | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)] = (
        None
    )
    overwrite: bool = False
    figures: Literal["svg", "pdf"] | None = None
    json: Json = False
    quiet: Annotated[bool, Parameter(name=["--quiet", "-q"])] = False

    def deliver(
        self,
        run: Callable[[], Found],
        inputs: Sequence[Path] = (),
        *,
        keep: bool = True,
        describe: Callable[[Any], list[str]] | None = None,
    ) -> Found:
        """Check the destination, run, then write and print. `keep` writes even without -o."""
        from viewfuse.cli.summary import findings, next_steps
        from viewfuse.store.csv_json import to_json, write_csv
        from viewfuse.store.folders import FIGURE, check_directory, unused_directory

        directory = self.directory()
        unnamed = self.output is None and keep
        if self.figures and not (directory or unnamed):
            raise InputError("--figures needs a folder for its files. Add -o DIR.")
        if directory or unnamed:
            place = directory or unused_directory()
            check_directory(place, overwrite=self.overwrite, inputs=inputs)
        with reporting(quiet=self.quiet):
            result = run()
            # Named only now, since another run may have taken the name in the meantime.
            directory = unused_directory() if unnamed else directory
            summary = result.summary
            if directory:
                overwrite = self.overwrite and not unnamed
                summary = result.write(directory, overwrite=overwrite, figures=self.figures)

        lines = describe(result) if describe else findings(result.summary)
        if self.output == "-":
            if isinstance(sys.stdout, io.TextIOWrapper):
                sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")
            write_csv(result.labels, sys.stdout)  # type: ignore[union-attr]  # a benchmark refuses -
            if not self.quiet:
                tell("\n".join(lines))
        elif self.json:
            print(to_json(summary | {"directory": directory}))
        elif not self.quiet:
            saved = "Nothing was written; add -o DIR to keep the results."
            if directory:
                names = (
                    f"figure-*.{self.figures}" if FIGURE.fullmatch(x) else x
                    for x in summary["files"]
                )
                saved = f"Results in {directory}: {', '.join(dict.fromkeys(names))}"
            steps = next_steps(summary, directory) if directory else []
            print(printable("\n".join([*lines, "", saved, *steps])))
        return result

    def directory(self) -> Path | None:
        """The folder that -o names, if any."""
        if self.output == "-" and self.json:
            raise InputError("-o - and --json both need standard output. Leave one of them out.")
        if self.output in (None, "-"):
            return None
        if not self.output or self.output.startswith("-"):
            raise InputError(f"-o needs the name of a folder, not {self.output!r}.")
        return parse_path(self.output)


DEFAULT_OUTPUT = Output()
