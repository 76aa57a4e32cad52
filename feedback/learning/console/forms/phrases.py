"""The form for the watch list, and for each of the labeler's lists."""

from collections.abc import Sequence
from typing import Any

from django import forms

from feedback.access.settings_forms import SettingsForm
from feedback.client.errors import Invalid


class PhrasesForm(SettingsForm):
    phrases = forms.CharField(
        label="Phrases, one on each line",
        required=False,
        widget=forms.Textarea({"rows": 2, "spellcheck": "false"}),
    )

    def __init__(self, data: Any, *, stored: Sequence[str]) -> None:
        lines = (" ".join(phrase.splitlines()) for phrase in stored)
        super().__init__(data, initial={"phrases": "\n".join(lines)})

    def clean_phrases(self) -> list[str]:
        lines = (line.strip() for line in self.cleaned_data["phrases"].splitlines())
        return list(dict.fromkeys(filter(None, lines)))

    def blame(self, error: Invalid) -> None:
        """Quotes the phrase where a fault names it by its place in the list."""
        phrases = self.cleaned_data.get("phrases", [])
        for fault in error.errors:
            place, cause = fault["field"].rpartition(".")[2], fault["cause"].rstrip(".")
            subject = f"“{phrases[int(place)][:60]}”" if place.isdecimal() else "Refused:"
            self.add_error("phrases", f"{subject} {cause}.")
