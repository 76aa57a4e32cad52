"""What an editor changed: labels for an edit, and the phrases that it took out."""

from feedback.domain.edits.arguments import text_of
from feedback.domain.edits.labels import LABELS, EditSummary, label_edit
from feedback.domain.edits.lexicon import DEFAULT_LEXICON, Lexicon
from feedback.domain.edits.removals import holds_phrase, phrase_key, removed_phrases

__all__ = [
    "DEFAULT_LEXICON",
    "LABELS",
    "EditSummary",
    "Lexicon",
    "holds_phrase",
    "label_edit",
    "phrase_key",
    "removed_phrases",
    "text_of",
]
