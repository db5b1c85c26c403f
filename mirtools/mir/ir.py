"""The few facts that MIR needs from its LLVM IR module.

They are read with patterns, not with LLVM, which is slow to import and knows one version's IR.
"""

import re
from functools import cached_property

_DEFINE = re.compile(r'^[ \t]*define [^@\n]*@("[^"\n]*"|[-\w$.]+)\((.*)', re.MULTILINE)
_GROUP = re.compile(r"^[ \t]*attributes (#\d+) *= *\{(.*)\}", re.MULTILINE)
_METADATA = re.compile(r"^[ \t]*(!\d+) *= *(?:distinct )?(.*)", re.MULTILINE)
_TRIPLE = re.compile(r'^[ \t]*target triple *= *"([^"\n]*)"', re.MULTILINE)
_ATTRIBUTE = re.compile(r'"([^"]*)"(?:="([^"]*)")?|(#?\w+)(?:\([^()]*\))?')
_ESCAPE = re.compile(r"\\([0-9A-Fa-f]{2})")
_STRING_OR_PARENTHESIS = re.compile(r'"[^"]*"|[()]')


class IRModule:
    """The text of an LLVM IR module, with LF line endings."""

    def __init__(self, text: str = "") -> None:
        self.text = text

    @cached_property
    def triple(self) -> str:
        match = _TRIPLE.search(self.text)
        return match[1] if match else ""

    @cached_property
    def metadata(self) -> dict[str, str]:
        """The text of each numbered metadata node, by its `!N`."""
        return dict(_METADATA.findall(self.text))

    @cached_property
    def definitions(self) -> dict[str, str]:
        """The `define` line of each function, by name."""
        return {_unquote(match[1]): match[0].strip() for match in _DEFINE.finditer(self.text)}

    def attributes(self, function: str) -> dict[str, str]:
        """The attributes of a function; one without a value, such as `optnone`, maps to ''."""
        match = _DEFINE.match(self.definitions.get(function, ""))
        if match is None:
            return {}
        attributes = _parse_attributes(_after_parameters(match[2]).partition("!")[0])
        for group in [key for key in attributes if key.startswith("#")]:
            del attributes[group]
            attributes |= _parse_attributes(self._groups.get(group, ""))
        return attributes

    @cached_property
    def _groups(self) -> dict[str, str]:
        return dict(_GROUP.findall(self.text))


def _unquote(name: str) -> str:
    return _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), name.strip('"'))


def _after_parameters(signature: str) -> str:
    depth = 1
    for token in _STRING_OR_PARENTHESIS.finditer(signature):
        depth += (token[0] == "(") - (token[0] == ")")
        if depth == 0:
            return signature[token.end() :]
    return ""


def _parse_attributes(text: str) -> dict[str, str]:
    return {key or word: value for key, value, word in _ATTRIBUTE.findall(text)}
