"""Build HTML so that a string is always text, and only an element is markup."""

from collections.abc import Iterable
from html import escape
from typing import NamedTuple


class Markup(NamedTuple):
    html: str


Content = Markup | str | Iterable["Content"]


def element(tag: str, css_class: str = "", *children: Content, **attributes: object) -> Markup:
    """An underscore in an attribute's name stands for a dash."""
    if css_class:
        attributes["class"] = css_class
    spelled = "".join(
        f' {name.replace("_", "-")}="{escape(str(value))}"' for name, value in attributes.items()
    )
    return Markup(f"<{tag}{spelled}>{_render(children)}</{tag}>")


def _render(content: Content) -> str:
    if isinstance(content, Markup):
        return content.html
    return escape(content) if isinstance(content, str) else "".join(map(_render, content))
