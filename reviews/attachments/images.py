"""Whether a reviewer's browser can be trusted with an image."""

from io import BytesIO

from PIL import Image

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "AVIF")
# A few kilobytes can unpack to gigabytes. This is past what a phone's camera saves by default.
MOST_PIXELS = 80_000_000


def can_show(content: bytes) -> bool:
    """Reads only the header."""
    try:
        with Image.open(BytesIO(content), formats=_FORMATS) as image:
            return image.width * image.height <= MOST_PIXELS
    except Exception:  # Each format has its own ways to refuse a damaged file.
        return False
