"""Build small PDFs from drawing operators. Heights are in points from the foot of a page of 612 by 792."""

import textwrap
import zlib

FONTS = {
    "body": "Times-Roman",
    "bold": "Times-Bold",
    "italic": "Times-Italic",
    "sans": "Helvetica",
    "code": "Courier",
    "dingbats": "ZapfDingbats",
}
# The codes 1 to 4 of the text fonts.
SPECIAL = {"⁄": "fraction", "−": "minus", "ﬁ": "fi", "ı": "dotlessi"}

LOCK = (
    "The lock was rebuilt in stone after the flood, and the work took two years. "
    "Boats paid a toll of one penny to the keeper, who lived in a cottage beside the upper gate."
)
WEIR = (
    "The weir was raised by a foot in the same year, so that the mill had water in summer. "
    "A ladder for the fish was added later, and it is still in use on the northern bank."
)


def show(text):
    for code, character in enumerate(SPECIAL, 1):
        text = text.replace(character, chr(code))
    return f"<{text.encode('cp1252').hex()}> Tj "


def line(y, text, font="body", size=10, x=72):
    return f"BT /{font} 1 Tf {size} 0 0 {size} {x} {y} Tm {show(text)}ET\n"


def paragraph(y, text, font="body", size=10, x=72, width=90):
    """Draw text that is wrapped at `width` characters."""
    lines = textwrap.wrap(text, width)
    return "".join(line(y - 1.2 * size * number, each, font, size, x) for number, each in enumerate(lines))


def scripted(y, text, x=72):
    """Draw a line in which ^{...} is raised and _{...} is lowered."""
    operators = ""
    for part in text.replace("^{", "}^").replace("_{", "}_").split("}"):
        rise = {"^": 4, "_": -2}.get(part[:1], 0)
        operators += f"/body {7 if rise else 10} Tf {rise} Ts {show(part[1:] if rise else part)}"
    return f"BT {x} {y} Td {operators}0 Ts ET\n"


def row(y, *cells, font="body", size=10):
    return "".join(line(y, cell, font, size, 72 + 110 * number) for number, cell in enumerate(cells))


def stream(content, entries=""):
    packed = zlib.compress(content if isinstance(content, bytes) else content.encode("latin-1"))
    return f"<<{entries} /Filter/FlateDecode /Length {len(packed)}>>\nstream\n{packed.decode('latin-1')}\nendstream"


def pdf_file(*pages, page="", resources="", catalog="", objects=(), title=""):
    """Make a file of some pages' operators. Further `objects` are numbered from 10, and the pages 100, 102..."""
    encoding = f"/Encoding <</BaseEncoding/WinAnsiEncoding /Differences [1 /{' /'.join(SPECIAL.values())}]>>"
    fonts = "".join(
        f"/{key} <</Type/Font /Subtype/Type1 /BaseFont/{name} {'' if key == 'dingbats' else encoding}>>"
        for key, name in FONTS.items()
    )
    kids = " ".join(f"{100 + 2 * index} 0 R" for index in range(len(pages)))
    numbered = {
        1: f"<</Type/Catalog /Pages 2 0 R {catalog}>>",
        2: f"<</Type/Pages /Kids [{kids}] /Count {len(pages)} /MediaBox [0 0 612 792]>>",
        3: f"<</Font <<{fonts}>> {resources}>>",
        4: f"<</Title ({title})>>",
        **dict(enumerate(objects, 10)),
    }
    for index, content in enumerate(pages):
        number = 100 + 2 * index
        numbered[number] = f"<</Type/Page /Parent 2 0 R /Resources 3 0 R /Contents {number + 1} 0 R {page}>>"
        numbered[number + 1] = stream(content)
    body = "".join(f"{number} 0 obj\n{text}\nendobj\n" for number, text in numbered.items())
    return f"%PDF-1.5\n{body}trailer <</Root 1 0 R /Info 4 0 R>>\n%%EOF".encode("latin-1")
