"""Django's test client, reading pages and posting forms as a browser without scripts does."""

import re
from html.parser import HTMLParser

from django.test import Client

from tests.support.forms import presses_on


class Page(HTMLParser):
    """`text` is what a page says, `buttons` its buttons, and `fields` what its form holds."""

    def __init__(self, response):
        super().__init__()
        self.status, self.html = response.status_code, response.content.decode()
        self.url = "{PATH_INFO}?{QUERY_STRING}".format(**response.request).rstrip("?")
        self.fields, self.buttons, self.links = {}, [], []
        self._words, self._open, self._names, self._in_vote_form = [], {}, {}, False
        self._labelling = None
        self.feed(self.html)
        self.text = _tidy(self._words)

    def name_of(self, label):
        return self._names[label]

    def error_at(self, label):
        error = re.search(rf'id="{self.name_of(label)}-error".*?>(.*?)</p>', self.html, re.DOTALL)
        return re.sub("<.*?>", "", error[1]).strip()

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self._open[tag] = attributes, len(self._words)
        if tag == "form":
            self._in_vote_form = attributes.get("id") == "vote-form"
        elif tag == "a":
            self.links.append(attributes["href"])
        elif tag == "input" and self._in_vote_form:
            if attributes["type"] not in {"radio", "checkbox"} or "checked" in attributes:
                self.fields[attributes["name"]] = attributes["value"]
            if "aria-label" in attributes:
                self._names[attributes["aria-label"]] = attributes["name"]
        elif tag == "option" and self._in_vote_form:
            if "selected" in attributes or not attributes["value"]:
                self.fields[self._open["select"][0]["name"]] = attributes["value"]
        elif tag == "label" and "for" in attributes:
            self._labelling = attributes["for"], len(self._words)
        elif attributes.get("id", "").endswith("-label"):
            self._labelling = attributes["id"].removesuffix("-label"), len(self._words)

    def handle_endtag(self, tag):
        attributes, start = self._open.get(tag, ({}, 0))
        words = self._words[start:]
        if tag == "textarea" and self._in_vote_form:
            self.fields[attributes["name"]] = "".join(words).removeprefix("\n")
        elif tag in {"bdi", "label"} and self._labelling:
            (name, start), self._labelling = self._labelling, None
            self._names.setdefault(_tidy(self._words[start:]), name)
        elif tag == "button":
            self.buttons.append(_tidy(words))

    def handle_data(self, data):
        self._words.append(data)


def _tidy(words):
    return " ".join("".join(words).split())


class Visitor:
    def __init__(self, member=None):
        self.member, self.client = member, Client()
        if member:
            self.client.force_login(member.user)

    def open(self, target, **query):
        url = target if isinstance(target, str) else f"/requests/{target['id']}/"
        return Page(self.client.get(url, query or None, follow=True))

    def post(self, url, /, **data):
        return Page(self.client.post(url, data, follow=True))

    def submit(self, page, button, /, **typed):
        """Press the first button with this label, with its form as the page has it."""
        press = next(each for each in presses_on(page) if each.label == button)
        return self.post(press.url, **press.data | typed)

    def press(self, page, button="send", **typed):
        """As `press_once`, and then again if the page asks for a look at an edit's diff."""
        shown = self.press_once(page, button, **typed)
        then = {"then": typed["then"]} if "then" in typed else {}
        return self.press_once(shown, **then) if "Nothing is sent yet" in shown.text else shown

    def press_once(self, page, button="send", *, mode=None, fill=None, **fields):
        """Post a page's vote form. `fill` names fields by their labels."""
        data = page.fields | {page.name_of(label): text for label, text in (fill or {}).items()}
        modes = [mode] if isinstance(mode, str) else mode or []
        data |= {f"item{index}-mode": each for index, each in enumerate(modes)} | fields
        sent = {name: re.sub(r"\r\n|\r|\n", "\r\n", text) for name, text in data.items()}
        return self.post(page.url, decision=button, **sent)
