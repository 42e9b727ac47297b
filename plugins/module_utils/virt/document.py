# SPDX-License-Identifier: GPL-3.0-or-later
"""libvirt's XML, read and changed by parts.

A part is a path from the root: `cputune/vcpupin` is every such element, `cpu/@mode` an attribute, and `vcpu/text()`
an element's text. Its value is text, or None where the document has no such part.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Iterable, Mapping
from typing import Optional
from xml.etree import ElementTree
from xml.etree.ElementTree import Element
from xml.parsers import expat

from ..errors import EpycError

Parts = dict[str, Optional[str]]

_MAX_DEPTH = 100
# Where libvirt itself would write a new element, so that a diff shows the change and no reordering.
_ORDER = (  # noqa: SIM905
    "name uuid title description metadata maxMemory memory currentMemory memoryBacking vcpu iothreads iothreadids "
    "cputune numatune resource os features cpu clock on_poweroff on_reboot on_crash pm devices launchSecurity"
).split()
# Attributes that some releases of libvirt write out and others leave unsaid.
_IMPLIED = {("topology", "dies"): "1", ("topology", "clusters"): "1"}


def parse(text: str, what: str) -> Element:
    """Prefixes and comments stay as they are: other tools' `<metadata>` must survive an edit."""
    builder, parser, depth = ElementTree.TreeBuilder(insert_comments=True), expat.ParserCreate("utf-8"), 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal depth
        depth += 1
        if depth > _MAX_DEPTH:
            raise EpycError(f"{what} nests elements past the limit of {_MAX_DEPTH}")
        builder.start(tag, attributes)

    def end(tag: str) -> None:
        nonlocal depth
        depth -= 1
        builder.end(tag)

    def refuse_doctype(*_: object) -> None:
        raise EpycError(f"{what} has a DOCTYPE, which libvirt's XML does not use; remove it")

    parser.StartElementHandler, parser.EndElementHandler = start, end
    parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = builder.data, refuse_doctype
    parser.CommentHandler = lambda comment: builder.comment(comment) if depth else None
    try:
        parser.Parse(text.lstrip("\ufeff \t\r\n").encode("utf-8", "replace"), True)
    except expat.ExpatError as error:
        raise EpycError(f"{what} is not well-formed XML: {error}") from None
    return builder.close()


def show(root: Element) -> str:
    tidy = copy.deepcopy(root)
    ElementTree.indent(tidy)
    return ElementTree.tostring(tidy, encoding="unicode").replace(" />", "/>") + "\n"


def element(tag: str, *children: Element, text: object = None, **attributes: object) -> Element:
    """Attributes that are None are left out."""
    made = Element(tag, {name: str(value) for name, value in attributes.items() if value is not None})
    made.text = None if text is None else str(text)
    made.extend(children)
    return made


def join(elements: Iterable[Element]) -> str | None:
    """Elements as a part's value."""
    bare = [copy.copy(one) for one in elements]
    for one in bare:
        one.tail = None
    return "".join(ElementTree.tostring(one, encoding="unicode") for one in bare) or None


def split(value: str | None) -> list[Element]:
    return list(parse(f"<part>{value or ''}</part>", "a recorded part of a domain"))


def kilobytes(amount: str | None, unit: str | None) -> int:
    """In libvirt, `G` and `GiB` are binary, `GB` is decimal, and no unit means KiB."""
    match = re.fullmatch(r"(b|bytes?)|([kmgtpe])(ib|b)?", (unit or "k").lower())
    digits = (amount or "").strip()
    if not match or not digits.isdecimal():
        return 0
    scale = 1 if match[1] else (1000 if match[3] == "b" else 1024) ** ("kmgtpe".index(match[2]) + 1)
    return int(-(-int(digits) * scale // 1024))


def meaning(one: Element) -> object:
    """Equal for elements that libvirt takes for the same, however it has rewritten them."""
    attributes = {name: value for name, value in one.items() if _IMPLIED.get((one.tag, name)) != value}
    for name in attributes.keys() & {"size", "memory"} if one.tag in ("page", "cell") else ():
        attributes[name] = str(kilobytes(attributes[name], attributes.pop("unit", None)))
    children = [meaning(child) for child in one if isinstance(child.tag, str) and child.tag != "alias"]
    return one.tag, sorted(attributes.items()), (one.text or "").strip(), sorted(children, key=repr)


def read(root: Element, part: str) -> str | None:
    path, _, last = part.rpartition("/")
    if not _is_plain(part):
        return join(root.findall(part))
    owner = root.find(path)
    return None if owner is None else owner.get(last[1:]) if last[0] == "@" else (owner.text or "").strip() or None


def differing(root: Element, parts: Mapping[str, str | None]) -> list[str]:
    def sense(part: str, value: str | None) -> object:
        return value if _is_plain(part) else sorted((meaning(one) for one in split(value)), key=repr)

    found = {part: read(root, part) for part in parts}
    return [
        part for part, value in parts.items() if found[part] != value and sense(part, found[part]) != sense(part, value)
    ]


def write(root: Element, parts: Mapping[str, str | None]) -> None:
    """Elements that hold a part come and go with it."""
    for part in differing(root, parts):
        value, (path, _, last) = parts[part], part.rpartition("/")
        chain = [root]
        for tag in filter(None, path.split("/")):
            if (child := chain[-1].find(tag)) is None:
                _insert(chain[-1], [child := Element(tag)])
            chain.append(child)
        owner = chain[-1]
        if last == "text()":
            owner.text = value
        elif last[0] != "@":
            _replace(owner, owner.findall(last), split(value))
        elif value is None:
            del owner.attrib[last[1:]]
        else:
            owner.set(last[1:], value)
        while chain[1:] and not (len(chain[-1]) or chain[-1].attrib or (chain[-1].text or "").strip()):
            chain[-2].remove(chain.pop())


def _is_plain(part: str) -> bool:
    last = part.rpartition("/")[2]
    return last == "text()" or last[0] == "@"


def _replace(parent: Element, old: list[Element], new: list[Element]) -> None:
    if old:
        position = list(parent).index(old[0])
        parent[:] = [*parent[:position], *new, *(child for child in parent[position:] if child not in old)]
    elif new:
        _insert(parent, new)


def _insert(parent: Element, new: list[Element]) -> None:
    later = _ORDER[_ORDER.index(new[0].tag) + 1 :] if parent.tag == "domain" and new[0].tag in _ORDER else []
    position = next((index for index, child in enumerate(parent) if child.tag in later), len(parent))
    parent[position:position] = new
