from django import forms

from feedback.access.settings_forms import SettingsForm
from notifications.email.models import Frequency


class PreferenceForm(SettingsForm):
    frequency = forms.TypedChoiceField(
        label="Write to me", choices=Frequency.choices, coerce=Frequency, widget=forms.RadioSelect
    )
