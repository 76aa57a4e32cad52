"""Redaction policies, as an operator might write them or get them wrong."""


def raises(document):
    raise RuntimeError(f"cannot redact {document}")


def forgets_to_return(document):
    pass


def returns_a_set(document):
    return {"kept": {1}} if isinstance(document, dict) else document


def drops_the_prompt(document):
    if isinstance(document, dict):
        return {key: value for key, value in document.items() if key != "prompt"}
    return document


def hides_the_word_refund(document):
    if isinstance(document, dict):
        return {key: hides_the_word_refund(value) for key, value in document.items()}
    return document.replace("refund", "***") if isinstance(document, str) else document
