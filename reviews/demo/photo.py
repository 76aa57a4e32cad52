"""A customer's photo of a stove that came in a crushed box. It is drawn, so no file is shipped."""

from functools import cache
from io import BytesIO
from random import Random

from PIL import Image, ImageChops, ImageDraw, ImageFilter, ImageFont

_SIZE = (1600, 1200)
_STEEL, _DARK_STEEL = "#c9ced4", "#7d848d"


@cache
def dented_stove() -> bytes:
    scene, dice = Image.new("RGB", _SIZE, "#ddd8cd"), Random(3)  # noqa: S311
    _table(ImageDraw.Draw(scene), dice)
    _shadows(scene)
    scene = scene.filter(ImageFilter.GaussianBlur(3))
    _box(ImageDraw.Draw(scene))
    _stove(ImageDraw.Draw(scene))
    file = BytesIO()
    _as_if_by_a_phone(scene, dice).save(file, "JPEG", quality=85)
    return file.getvalue()


def _table(pen: ImageDraw.ImageDraw, dice: Random) -> None:
    pen.rectangle((0, 480, *_SIZE), "#a9794c")
    for _ in range(260):
        x, y, shade = dice.randint(-400, 1500), dice.randint(490, 1200), dice.randint(-16, 14)
        grain = (169 + shade, 121 + shade, 76 + shade)
        pen.line((x, y, x + dice.randint(300, 900), y + dice.randint(-6, 6)), grain, 5)
    for y in (482, 640, 860, 1130):
        pen.line((0, y, 1600, y + 6), "#7b5431", 5)


def _shadows(scene: Image.Image) -> None:
    mask = Image.new("L", _SIZE)
    pen = ImageDraw.Draw(mask)
    pen.polygon([(120, 800), (700, 900), (1060, 760), (860, 640)], 150)
    pen.ellipse((930, 950, 1460, 1090), 160)
    scene.paste("#2c1c0e", mask=mask.filter(ImageFilter.GaussianBlur(24)))


def _box(pen: ImageDraw.ImageDraw) -> None:
    faces = {
        "#c79f6b": [(150, 370), (500, 410), (580, 540), (690, 590), (680, 870), (160, 790)],
        "#9c774a": [(690, 590), (790, 520), (820, 400), (900, 350), (890, 710), (680, 870)],
        "#dcb987": [(150, 370), (400, 260), (900, 350), (820, 400), (640, 400), (500, 410)],
        "#7a5a35": [(500, 410), (640, 400), (660, 500), (580, 540)],
        "#b48d5a": [(640, 400), (820, 400), (790, 520), (660, 500)],
        "#5d4326": [(580, 540), (660, 500), (790, 520), (690, 590)],
        "#ecd9ae": [(262, 321), (310, 300), (700, 376), (640, 400)],
        "#f4f1ea": [(210, 560), (450, 592), (452, 740), (213, 704)],
    }
    for colour, corners in faces.items():
        pen.polygon(corners, colour)
    for crease in ((580, 540, 520, 640, 545, 720), (690, 590, 620, 700), (790, 520, 810, 660)):
        pen.line(crease, "#765632", 5, "curve")
    for bar, width in enumerate((4, 9, 3, 6, 10, 3, 4, 8, 3, 9, 5, 3)):
        x, y = 236 + 17 * bar, 640 + 2.4 * bar
        pen.line((x, y, x, y + 50), "#2b2b2b", width)
    pen.text((232, 584), "FRAGILE", "#b3261e", ImageFont.load_default(44))


def _stove(pen: ImageDraw.ImageDraw) -> None:
    pen.rounded_rectangle((980, 770, 1360, 1030), 70, "#b5352a")
    pen.rounded_rectangle((1020, 810, 1060, 1000), 20, "#d4665a")
    pen.rectangle((980, 890, 1360, 950), "#26282c")
    pen.text((1095, 898), "230 g", "#f2f2f2", ImageFont.load_default(42))
    pen.ellipse((1010, 735, 1330, 820), _STEEL, _DARK_STEEL, 5)
    pen.rectangle((1145, 610, 1195, 775), "#c2a04c", "#8a6f2c", 4)
    pen.line((1195, 710, 1290, 700, 1300, 725, 1195, 728), "#30343a", 8, "curve")
    pen.line((1170, 600, 1190, 500, 1230, 470), _DARK_STEEL, 16, "curve")
    pen.ellipse((1095, 565, 1245, 630), _DARK_STEEL, "#4d535b", 5)
    pen.ellipse((1115, 570, 1225, 605), "#3d4249")
    pen.line((1130, 620, 1050, 520, 950, 515), _DARK_STEEL, 20, "curve")
    pen.line((1215, 622, 1300, 560, 1350, 590, 1385, 690), _DARK_STEEL, 20, "curve")  # Bent.


def _as_if_by_a_phone(scene: Image.Image, dice: Random) -> Image.Image:
    falloff = Image.radial_gradient("L").resize(_SIZE).point(lambda level: level * level // 520)
    scene.paste("#1a1208", mask=falloff)
    photo = scene.rotate(-2, Image.Resampling.BICUBIC).crop((80, 60, 1520, 1140)).reduce(2)
    grain = Image.frombytes("L", photo.size, dice.randbytes(photo.width * photo.height))
    return ImageChops.add(photo, grain.point(lambda level: level // 28).convert("RGB"), offset=-4)
