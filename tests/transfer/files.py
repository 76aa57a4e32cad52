"""Files to import, and what comes of them."""

import io
import json
from dataclasses import dataclass, field

import openpyxl

from feedback.transfer.exports import export, query_from
from feedback.transfer.importer.actions import RowCounts, import_rows
from feedback.transfer.importer.survey import FileSurvey
from feedback.transfer.readers.rows import BadRow, ImportOptions

HEADER = "source,category,target_type,target_id"


def sheet(columns, *rows):
    """CSV in the desk's own columns, with these after them. Its targets are r1, r2 and so on."""
    lines = [f"human,rating,run,r{number},{row}" for number, row in enumerate(rows, 1)]
    return "\n".join([f"{HEADER},{columns}", *lines, ""])


def workbook(**sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for cells in rows:
            page.append(cells)
    book.save(file)
    return file.getvalue()


def row(target_id="r1", **more):
    return {"source": "human", "category": "rating", "target_type": "run"} | {
        "target_id": target_id,
        **more,
    }


def json_lines(*rows):
    return "".join(f"{json.dumps(each)}\n" for each in rows)


def survey_of(file, **options):
    stream = io.BytesIO(file if isinstance(file, bytes) else file.encode())
    return FileSurvey(stream, ImportOptions.from_input(options))


def read(file, **options):
    """The bodies of a file's good rows, and the causes of its bad ones by place."""
    found = list(survey_of(file, **options).drafts())
    bad = {str(each.place): each.cause for each in found if isinstance(each, BadRow)}
    return [each.draft.body for each in found if not isinstance(each, BadRow)], bad


def bodies(file, **options):
    good, bad = read(file, **options)
    assert bad == {}
    return good


def targets(good):
    return [body["target"]["id"] for body in good]


@dataclass
class Report(RowCounts):
    causes: dict = field(default_factory=dict)

    def note(self, outcomes):
        self.count(outcomes)
        self.causes |= {str(o.place): o.cause for o in outcomes if isinstance(o, BadRow)}


def imported(project, file, *, dry_run=False, **options):
    report = Report()
    import_rows(survey_of(file, **options), report.note, dry_run=dry_run, actor=project.operator)
    return report


def exported(project, file_format="jsonl", *, as_pairs=False, **filters):
    query = query_from(filters)
    return b"".join(export(query, file_format, as_pairs=as_pairs, actor=project.operator))


def records(project, **options):
    return [json.loads(line) for line in exported(project, **options).decode().splitlines()]


def signal(action, **fields):
    names = {"artifact_type": "email", "artifact_id": "e1", "producer": "sales"}
    return {"action": action, **names, "artifact_version": 1, "task_type": "follow_up"} | fields


def edit(original, corrected, **fields):
    return signal("edit", payload={"original": original, "corrected": corrected}) | fields
