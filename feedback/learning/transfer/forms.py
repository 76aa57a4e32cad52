from django import forms

from feedback.access.forms import ActionForm
from feedback.learning.transfer.reading.customs import Options


class UploadForm(ActionForm):
    file = forms.FileField(help_text="CSV, TSV, JSON or JSON Lines.")


class OptionsForm(ActionForm):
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
    encoding = forms.CharField(required=False, help_text="Such as cp1251 or shift_jis.")

    def options(self) -> Options:
        return Options.from_input({name: v for name, v in self.cleaned_data.items() if v})
