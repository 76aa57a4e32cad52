"""What each search finds."""

import re


def in_api(api, text=None, **filters):
    params = filters if text is None else filters | {"text": text}
    return [each["feedback_id"] for each in api.ok("GET", "/feedback", params=params)["items"]]


def in_inbox(visitor, q, **query):
    page = visitor.open("/", q=q, **query)
    return re.findall(r'row-title clip"><bdi>(.*?)</bdi>', page.html)


def in_audit(visitor, model, q, **query):
    page = visitor.open(f"/admin/{model}/", q=q, **query)
    assert page.status == 200
    return re.findall(rf"/admin/{model}/([\w-]{{36}})/change/", page.html)
