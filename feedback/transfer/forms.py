from typing import Any

from django import forms

from feedback.access.forms import ActionForm
from feedback.transfer.models import Upload
from feedback.transfer.options import Mapping, Options


class UploadForm(ActionForm):
    file = forms.FileField(
        help_text="A workbook (.xlsx, .xls, .ods), CSV, TSV, JSON or JSON Lines."
    )


def _column(label: str, help_text: str) -> forms.ChoiceField:
    return forms.ChoiceField(label=label, help_text=help_text, required=False)


class OptionsForm(ActionForm):
    """It has only those fields that the upload's file gives a choice in."""

    sheet = forms.ChoiceField()
    target_column = _column("Target", "Names what each row is about.")
    score_column = _column("Score", "Such as 3, 4/5, 80% or yes.")
    comment_column = _column("Comment", "What the person wrote.")
    date_column = _column("Date", "When the feedback was given.")
    id_column = _column("Row id", "Recognises a row when it is imported again.")
    subject_column = _column("Subject", "The customer, so that they can be erased.")
    target_type = forms.CharField(required=False, help_text="Such as run, thread or ticket.")
    source = forms.CharField(required=False, help_text="Empty means its column, or else human.")
    category = forms.CharField(
        required=False, help_text="Empty means its column, or else rating or comment."
    )
    date_format = forms.CharField(
        required=False,
        widget=forms.TextInput({"list": "date-formats", "autocomplete": "off"}),
        help_text="day-first, month-first, or a pattern such as %d/%m/%Y %H:%M.",
    )
    decimal = forms.ChoiceField(
        label="Decimal mark",
        required=False,
        choices=[
            ("", "As the file shows"),
            ("point", "Point: 1,234.5"),
            ("comma", "Comma: 1.234,5"),
        ],
    )
    encoding = forms.CharField(required=False, help_text="Such as utf-8, cp1251 or shift_jis.")

    def __init__(self, upload: Upload, data: Any = None) -> None:
        offered = upload.offer.get("mapping", {})
        super().__init__(data, initial=upload.options | offered)
        self._asks_for = upload.asks_for
        columns = [("", "None"), *((name, name) for name in upload.offer.get("columns", []))]
        for name in Mapping.model_fields:
            if name not in offered:
                del self.fields[name]
            elif isinstance(field := self.fields[name], forms.ChoiceField):
                field.choices = columns
        if sheets := upload.offer.get("sheets"):
            self.fields["sheet"] = forms.ChoiceField(
                required=False, choices=[(name, name) for name in sheets]
            )
            self.initial.setdefault("sheet", upload.offer.get("sheet"))
        else:
            del self.fields["sheet"]
        if upload.offer.get("sheet"):
            del self.fields["encoding"]

    @property
    def shown(self) -> list[forms.BoundField]:
        """A question shows what settles it, and what has been said so far."""
        asked = Mapping.model_fields if self._asks_for == "target_column" else [self._asks_for]
        return [
            field
            for field in self
            if not self._asks_for
            or field.name in asked
            or field.value()
            or field.name.endswith("_column")
        ]

    def options(self) -> Options:
        given = {n: v for n, v in self.cleaned_data.items() if v or n.endswith("_column")}
        if "sheet" in self.changed_data:  # Another sheet has other columns.
            given = {name: v for name, v in given.items() if name not in Mapping.model_fields}
        return Options.from_input(given)
