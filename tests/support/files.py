"""Small real files, and attachments as the API takes them."""

import hashlib
from base64 import b64encode
from io import BytesIO

from PIL import Image

SCRIPT = "<script>fetch('/?ran'); document.title = 'ran'</script>"
SVG = f'<svg xmlns="http://www.w3.org/2000/svg">{SCRIPT}</svg>'.encode()
HTML = f"<!doctype html>{SCRIPT}".encode()


def picture(colour="teal", kind="PNG", size=(64, 48), mode="RGB"):
    file = BytesIO()
    Image.new(mode, size, colour).save(file, kind)
    return file.getvalue()


PNG, PDF = picture(), picture("orange", "PDF")


def encoded(content):
    return b64encode(content).decode()


def attached(name, content=PNG, **fields):
    return {"name": name, "data": encoded(content), **fields}


def sha256(content):
    return hashlib.sha256(content).hexdigest()


def one_of_each():
    return [
        attached("photo.png"),
        attached("invoice.pdf", PDF),
        {"name": "carrier.log", "text": "".join(f"{n:05} scanned at depot\n" for n in range(900))},
        attached("logo.svg", SVG),
        {"url": "https://shop.example/uploads/label.jpg?size=large"},
        {"name": "unboxing.mov", "left_out": "too_large", "size": 48_000_000},
    ]
