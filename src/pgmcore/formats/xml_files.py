"""Loads XML annotations, with tags in lower case and no entities."""

import re
from pathlib import Path
from xml.etree.ElementTree import Element, TreeBuilder
from xml.parsers import expat

from pgmcore.formats.dataset import checked_size

_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*\sencoding\s*=\s*["']([\w.-]+)""")


def load_xml(path: Path) -> Element:
    """Raises ValueError with a cause that does not name the file."""

    def refuse_entity(*declaration: object) -> None:
        raise ValueError("XML entities are not expanded; remove the <!ENTITY> declaration")

    def plain(tag: str) -> str:
        return tag.rpartition(":")[2].lower()

    builder, parser = TreeBuilder(), expat.ParserCreate()
    parser.EntityDeclHandler = refuse_entity
    parser.StartElementHandler = lambda tag, attributes: builder.start(plain(tag), attributes)
    parser.EndElementHandler = lambda tag: builder.end(plain(tag))
    parser.CharacterDataHandler = builder.data
    content = checked_size(path).read_bytes()
    # Expat itself knows few encodings.
    declared = _DECLARED_ENCODING.match(content)
    try:
        parser.Parse(content.decode(declared[1].decode()) if declared else content, True)
    except (UnicodeError, LookupError, expat.ExpatError) as error:
        raise ValueError(f"{error}; it must be well-formed XML, best saved as UTF-8") from None
    return builder.close()


def text_at(element: Element, path: str) -> str:
    return element.findtext(path, "").strip()
