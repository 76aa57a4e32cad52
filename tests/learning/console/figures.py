"""Reading the figures on the Insights page, and the lists behind them."""

import re
from html import unescape


def figures_on(page):
    """Each link's address and number. One address never has two numbers."""
    found = re.findall(r'<a class="figure" href="([^"]+)">([\d,]+)', page.html)
    figures = {(unescape(url), int(count.replace(",", ""))) for url, count in found}
    assert len(dict(figures)) == len(figures)
    return dict(figures)


def events_behind(visitor, url):
    """Through all of a list's pages."""
    page = visitor.open(url)
    assert page.status == 200, url
    ids = re.findall(r'<a class="row" href="/feedback/([^/]+)/"', page.html)
    if older := re.search(r'rel="next" href="([^"]+)"', page.html):
        return ids + events_behind(visitor, url.partition("?")[0] + unescape(older[1]))
    return ids
