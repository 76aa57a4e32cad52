from django import forms

from notifications.email.models import Frequency


class PreferenceForm(forms.Form):
    frequency = forms.TypedChoiceField(
        label="Write to me", choices=Frequency.choices, coerce=Frequency, widget=forms.RadioSelect
    )
