from urllib.parse import quote, unquote


class AnyText:
    """Any text as one segment of a path, with `~` where a URL would have `%`.

    Browsers and proxies resolve `..` and merge slashes even where they are percent-encoded.
    """

    regex = ".+"

    def to_url(self, text: str) -> str:
        escaped = quote(text, safe=":@").replace("~", "%7E")
        return (escaped if text.strip(".") else escaped.replace(".", "%2E")).replace("%", "~")

    def to_python(self, segment: str) -> str:
        text = unquote(segment.replace("%", "%25").replace("~", "%"))
        if "\0" in text:
            raise ValueError("No identifier holds a NUL character.")
        return text
