"""The index keeps in step with the record, and a search reads little beyond what it finds."""

import random

import pytest
from django.db import connection
from django.db.models import TextField, Value
from django.db.models.functions import Concat

from feedback.client.search_text import folded
from feedback.log.verify import Tampered, rebuild, verify
from feedback.log.writing import locked
from feedback.records import queries as records_queries
from feedback.records.queries import EVENTS
from feedback.search import index, queries
from feedback.search.index import Corpus, Document
from feedback.search.models import Section, Text
from feedback.search.queries import Search
from feedback.site.celery import app
from reviews.console import inbox
from tests.search.boxes import in_api, in_audit, in_inbox
from tests.support.record import queries_for, submit, submit_many
from tests.support.stored import tables_holding


def test_candidates_are_complete_and_in_order_across_blocks_of_any_size(project, monkeypatch):
    monkeypatch.setattr(queries, "FEW", 40)
    chance, corpus, head = random.Random(1), Corpus("trial", "", list), 5_000_000
    edges = {(1 << bits) + step for bits in (9, 13, 17, 21) for step in (-1, 0, 1)}
    needles = {1, head, *edges, *range(300_000, 301_200, 2), *chance.sample(range(1, head), 60)}
    hay = set(chance.sample(range(1, head), 200)) - needles
    documents = [Document(at, "needle" if at in needles else "hay") for at in needles | hay]
    with locked(project.operator):
        index.store(corpus, project.id, sorted(documents))
    for word, ahead in (("needle", range(1, head + 1)), ("dle", range(head, 0, -1))):
        search, found = Search.for_text(corpus, project.id, [word]), []
        while ahead:
            some, covered = search.candidates(ahead)
            assert all(at in ahead[:covered] for at in some)
            assert len(some) < 600
            found, ahead = found + some, ahead[covered:]
        assert sorted(found) == sorted(needles)


@pytest.mark.parametrize("order", ["newest", "oldest"])
def test_pages_of_a_search_hold_what_reading_everything_would_find(project, monkeypatch, order):
    monkeypatch.setattr(queries, "FEW", 3)
    monkeypatch.setattr(records_queries, "FIRST_STRETCH", 5)
    chance, said = random.Random(2), {}
    for _ in range(12):
        text = " ".join(chance.sample(["Réfund", "fund", "lamp", "clamp", "of"], 2))
        said |= dict.fromkeys(submit_many(project, chance.randint(1, 4), payload={"x": text}), text)
    for text in ("refund", "lamp", "und", "of", "lamp of", "absent"):
        found, query = [], {"text": text, "order": order, "limit": 7}
        while query.get("cursor", "") is not None:
            page = project.agent.ok("GET", "/feedback", params=query)
            found += [each["feedback_id"] for each in page["items"]]
            query["cursor"] = page["next_cursor"]
        expected = [pk for pk, each in said.items() if text in folded(each)]
        assert found == (expected if order == "oldest" else expected[::-1]), text


@pytest.mark.parametrize("few", [1, 500])
def test_decided_requests_are_found_and_never_counted(project, ada, monkeypatch, few):
    monkeypatch.setattr(queries, "FEW", few)
    monkeypatch.setattr(inbox, "PAGE_SIZE", 2)
    for title in ("lamp 1", "rug", "lamp 2", "lamp 3"):
        project.reviewer.decide(project.agent.file(title=title))
    assert "1\u20132 Next" in ada.open("/", view="decided", q="lamp").text
    assert in_inbox(ada, "lamp", view="decided", page=2) == ["lamp 1"]


def test_a_word_that_is_nowhere_reads_no_text(project, ada):
    project.reviewer.decide(project.agent.file())
    pages = ("/feedback/?text=", "/admin/records/event/?q=", "/admin/reviews/request/?q=")
    for url in (*pages, "/admin/reviews/decision/?q=", "/admin/reviews/delivery/?q="):
        assert not [sql for sql in queries_for(ada, f"{url}absent") if " LIKE " in sql], url


def test_a_new_resolution_takes_the_place_of_the_last(project):
    made = submit(project)["feedback_id"]
    for verb, resolution in (("acknowledge", "first"), ("handle", "second")):
        project.agent.ok("POST", f"/feedback/{made}/{verb}", {"resolution": resolution})
    assert (in_api(project.agent, "first"), in_api(project.agent, "second")) == ([], [made])


def stored_in_fts5():
    with connection.cursor() as cursor:
        cursor.execute("SELECT block FROM search_index_data")
        return b"".join(block for (block,) in cursor.fetchall())


def test_erased_text_leaves_the_index(project, ada):
    word = "ǂǂǂǂǁǁǁ"
    request = project.agent.file(title=word, subject_id="gone")
    project.reviewer.decide(request, note=word)
    kept = submit(project, payload={"x": "kept"})["feedback_id"]
    if is_sqlite := connection.vendor == "sqlite":
        # Real terms are digits, which occur by chance. This one can be looked for exactly.
        assert Text.objects.filter(text__contains=word).update(
            terms=Concat("terms", Value(" zqzqzqzq"), output_field=TextField())
        )
        assert b"zqzqzqzq" in stored_in_fts5()
    project.admin.ok("POST", "/erasures", {"subject_id": "gone"})
    assert tables_holding(word) == set()
    assert in_audit(ada, "reviews/decision", word) == []
    assert Search.for_text(EVENTS, project.id, [word]).candidates(range(1, 99)) == ([], 98)
    assert in_api(project.agent, "kept") == [kept]
    if is_sqlite:
        if connection.get_database_version() < (3, 42):
            app.loader.import_default_modules()
            app.tasks[app.conf.beat_schedule["purge index"]["task"]].run()
        assert b"zqzqzqzq" not in stored_in_fts5()
        assert in_api(project.agent, "kept") == [kept]


def test_a_search_and_an_erasure_agree_on_what_is_on_a_thread(project):
    said = {"payload": {"x": "lamp"}}
    places = ({"thread_id": "t"}, {"correlation_id": "t"}, {"thread_id": "u"})
    *on_it, other = (submit(project, **place, **said)["feedback_id"] for place in places)
    assert in_api(project.agent, "lamp", thread_id="t", order="oldest") == on_it
    project.admin.ok("POST", "/erasures", {"thread_id": "t"})
    assert in_api(project.agent, "lamp") == [other]


def test_an_erased_members_address_and_words_are_no_longer_found(project, ada):
    kim, address = project.person("kim"), project.email("kim")
    project.agent.file(title="Lamp", requested_by=address)
    (vote,) = kim.decide(project.agent.file(title="Rug"), note="looks forged")["decisions"]

    def found():
        searches = {"reviews/request": address, "reviews/decision": "forged"}
        return [len(in_audit(ada, model, text)) for model, text in searches.items()]

    assert found() == [1, 1]
    project.admin.ok("POST", "/erasures", {"person": address})
    assert found() == [0, 0]
    assert in_audit(ada, "reviews/decision", "rug") == [vote["id"]]


def test_verify_notices_an_altered_index_and_rebuild_mends_it(project):
    ids = submit_many(project, 103, payload={"x": "needle"})
    start = Section.objects.get(project=project.id, corpus=EVENTS.name).start
    texts = Text.objects.filter(id__gt=start, id__lt=start + 1000).order_by("id")
    first, *_, last = texts.values_list("id", flat=True)
    for alter in (
        lambda: texts.filter(id=first).delete(),
        lambda: texts.filter(id=last).update(terms=""),
        lambda: Text.objects.create(id=last + 500, text="stray", terms="1"),
    ):
        alter()
        with pytest.raises(Tampered, match="search index of feedback"):
            verify(project.row)
        rebuild(project.row)
    assert in_api(project.agent, "needle", order="oldest", limit=200) == ids
