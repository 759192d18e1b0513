"""Change one value in a YAML file, and leave every other character as it was written.

Loading and dumping would lose comments or indent the file anew. So PyYAML's parser says where
each value stands, and only that stretch of text is replaced.
"""

import json
import re
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field

import yaml

Keys = Sequence[str | int]
"""The way to a value, such as `["deployments", 0, "name"]`."""

_NEWLINE = re.compile(r"\r\n?|\n")
_DASH = re.compile(r"(?<=[\r\n]) *(-)(?!\S)")


@dataclass
class _Node:
    """A value as it is written. Unlike in PyYAML's own tree, an alias has a place of its own."""

    event: yaml.NodeEvent
    start: int
    end: int
    children: list["_Node"] = field(default_factory=list)
    """A list's items, or a table's keys and values by turns."""

    @property
    def is_alias(self) -> bool:
        return isinstance(self.event, yaml.AliasEvent)

    @property
    def is_table(self) -> bool:
        return isinstance(self.event, yaml.MappingStartEvent)

    @property
    def is_block(self) -> bool:
        return isinstance(self.event, yaml.CollectionStartEvent) and not self.event.flow_style

    @property
    def lacks_braces(self) -> bool:
        """Whether it is a table like the one in `[a: 1]`, which has no room for a second key."""
        is_inline = self.is_table and not self.is_block
        return is_inline and any(child.start == self.start for child in self.children)

    def position_of(self, key: str | int) -> int:
        """Return the place among `children` of the value that has this key."""
        if isinstance(key, int) and not self.is_table and key < len(self.children):
            return key
        names = [getattr(name.event, "value", None) for name in self.children[::2]]
        if not self.is_table or key not in names:
            raise KeyError(key)
        return 2 * names.index(key) + 1

    def walk(self) -> Iterator["_Node"]:
        """Yield it and all within it, in the order in which they end."""
        for child in self.children:
            yield from child.walk()
        yield self


class YamlText:
    """A document under edit. What shares a value by an alias keeps the old value, spelt out."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._newline = found[0] if (found := _NEWLINE.search(text)) else "\n"

    @property
    def anchors(self) -> Collection[str]:
        return self._anchors().keys()

    def has(self, keys: Keys) -> bool:
        """Return whether the value is written there, and not just merged in by `<<`."""
        try:
            self._trail(keys)
        except KeyError:
            return False
        return True

    def set(self, keys: Keys, value: str) -> None:
        """Replace a value, or add it to its table. `value` is YAML on one line."""
        if not self.has(keys):
            self._add(self._unshared(keys[:-1])[-1], f"{keys[-1]}: {value}")
            return
        *_, parent, node = self._unshared(keys, with_contents=True)
        if node.is_block or node.start == node.end:
            name = parent.children[parent.position_of(keys[-1]) - 1]
            self._splice(name.end, node.end, f": {value}")
        else:
            self._splice(node.start, node.end, value)

    def set_anchored(self, anchor: str, value: str) -> None:
        """Replace the string that has this anchor, for its aliases too."""
        node = self._anchors()[anchor]
        if getattr(node.event, "value", None) != value:
            self._splice(node.start, node.end, f"&{anchor} {quoted(value)}")

    def append(self, keys: Keys, item: str) -> None:
        """Add to a list of the top table. `item` is a list of one, in block style."""
        if not self._root().is_table:  # the file is empty, or all comments
            self._insert_lines(len(self.text), f"{keys[0]}:", 0)
        if not self.has(keys):
            self.set(keys, "[]")
        root, node = self._unshared(keys)
        if node.is_block:
            indent = self._column(self._dash_of(node.children[0]))
            self._insert_lines(self._end_of_item(node.children[-1]), f"\n{item}", indent)
        elif node.children or not root.is_block:
            self._add(node, _in_flow_style(YamlText(item)._root().children[0]))
        else:
            name = root.children[root.position_of(keys[-1]) - 1]
            self._splice(name.end, node.end, ":")
            self._insert_lines(self._line_end(name.end), item, self._column(name.start) + 2)

    def remove(self, keys: Keys) -> None:
        """Remove a list's item or a table's key. The comments above it stay."""
        *_, parent, node = self._unshared(keys, with_contents=True)
        last = parent.position_of(keys[-1])
        first = last - parent.is_table
        before, after = parent.children[:first], parent.children[last + 1 :]
        start = parent.children[first].start
        if not (before or after):
            self.set(keys[:-1], "{}" if parent.is_table else "[]")
        elif parent.is_block and not parent.is_table:
            self._remove_lines(self._dash_of(node), self._end_of_item(node))
        elif parent.is_block and before:
            self._remove_lines(start, self._line_end(node.end))
        elif after:
            self._splice(start, after[0].start, "")
        else:
            self._splice(before[-1].end, node.end, "")

    def _add(self, parent: _Node, text: str) -> None:
        if parent.is_block:
            indent = self._column(parent.children[0].start)
            self._insert_lines(self._line_end(parent.end), text, indent)
        elif parent.children:
            self._splice(parent.children[-1].end, parent.children[-1].end, f", {text}")
        else:
            self._splice(parent.end - 1, parent.end - 1, text)

    def _root(self) -> _Node:
        unclosed = [_Node(yaml.NodeEvent(None), 0, 0)]
        for event in yaml.parse(self.text, yaml.SafeLoader):
            assert event.start_mark
            assert event.end_mark
            start, end = event.start_mark.index, event.end_mark.index
            if isinstance(event, yaml.NodeEvent):
                node = _Node(event, start, start + len(self.text[start:end].rstrip()))
                unclosed[-1].children.append(node)
                if isinstance(event, yaml.CollectionStartEvent):
                    unclosed.append(node)
            elif isinstance(event, yaml.CollectionEndEvent):
                node = unclosed.pop()
                node.end = node.children[-1].end if node.is_block or node.lacks_braces else end
        return next(iter(unclosed[0].children), unclosed[0])

    def _anchors(self) -> dict[str, _Node]:
        nodes = [node for node in self._root().walk() if not node.is_alias]
        return {node.event.anchor: node for node in nodes if node.event.anchor}

    def _trail(self, keys: Keys) -> list[_Node]:
        """Return the nodes from the top of the document down to the value."""
        trail, anchors = [self._root()], self._anchors()
        for key in keys:
            node = anchors[str(trail[-1].event.anchor)] if trail[-1].is_alias else trail[-1]
            trail.append(node.children[node.position_of(key)])
        return trail

    def _unshared(self, keys: Keys, *, with_contents: bool = False) -> list[_Node]:
        """Return the value's trail, once no alias leads to it or can see a change in it."""
        for depth in range(len(keys) + (not with_contents)):
            if (node := self._trail(keys[:depth])[-1]).is_alias:
                self._spell_out(node)
            elif node.lacks_braces:
                self._splice(node.end, node.end, "}")
                self._splice(node.start, node.start, "{")
        *outer, node = self._trail(keys)
        changing = [*(node.walk() if with_contents else [node]), *reversed(outer)]
        for anchor in reversed([each.event.anchor for each in changing if not each.is_alias]):
            aliases = [each for each in self._root().walk() if each.is_alias] if anchor else []
            for alias in reversed([each for each in aliases if each.event.anchor == anchor]):
                self._spell_out(alias)
        return self._trail(keys)

    def _spell_out(self, alias: _Node) -> None:
        value = _in_flow_style(self._anchors()[str(alias.event.anchor)])
        self._splice(alias.start, alias.end, value)

    def _splice(self, start: int, end: int, text: str) -> None:
        self.text = self.text[:start] + text.replace("\n", self._newline) + self.text[end:]

    def _insert_lines(self, at: int, text: str, indent: int) -> None:
        lines = "".join(f"{' ' * indent}{line}".rstrip() + "\n" for line in text.splitlines())
        self._splice(at, at, lines if self._column(at) == 0 else f"\n{lines}")

    def _remove_lines(self, start: int, end: int) -> None:
        """Remove from the line of `start`, and leave no two blank lines where there was one."""
        start = self._line_start(start)
        above = self._line_start(start - len(self._newline))
        if not (self.text[above:start] + self._line_at(end)).strip():
            start = above
        self._splice(start, end, "")

    def _line_start(self, at: int) -> int:
        return max(self.text.rfind(mark, 0, at) for mark in "\r\n\ufeff") + 1

    def _line_end(self, at: int) -> int:
        return found.end() if (found := _NEWLINE.search(self.text, at)) else len(self.text)

    def _line_at(self, start: int) -> str:
        return self.text[start : self._line_end(start)]

    def _column(self, at: int) -> int:
        return at - self._line_start(at)

    def _dash_of(self, item: _Node) -> int:
        return [*_DASH.finditer(self.text, 0, item.start)][-1].start(1)

    def _end_of_item(self, item: _Node) -> int:
        """Return the end of its last line, or of the comments that are indented under it."""
        indent = " " * (self._column(self._dash_of(item)) + 1)
        end = self._line_end(item.end)
        while (line := self._line_at(end)).startswith(indent) and line.lstrip().startswith("#"):
            end += len(line)
        return end


def quoted(text: str) -> str:
    """Return a JSON string, which is a string in YAML, and in TOML too."""
    return json.dumps(text, ensure_ascii=False)


def inline(table_or_list: object) -> str:
    """Return it as YAML on one line."""
    text = yaml.safe_dump(table_or_list, sort_keys=False, allow_unicode=True)
    return _in_flow_style(YamlText(text)._root())


def _in_flow_style(node: _Node) -> str:
    """Return the value on one line, without its anchors. Aliases within it stay aliases."""
    wrapped = [yaml.SequenceStartEvent(None, None, True, flow_style=True), *_events(node)]
    events = [yaml.StreamStartEvent(), yaml.DocumentStartEvent(), *wrapped, yaml.SequenceEndEvent()]
    text: str = yaml.emit([*events, yaml.DocumentEndEvent()], width=sys.maxsize, allow_unicode=True)
    return text.strip()[1:-1]


def _events(node: _Node) -> Iterator[yaml.Event]:
    event = node.event
    if isinstance(event, yaml.ScalarEvent):
        if event.style or not event.implicit[0] or re.search(r"[,\[\]{}:?\n]", event.value):
            yield yaml.ScalarEvent(None, event.tag, (False, not event.tag), event.value, style='"')
        else:
            yield yaml.ScalarEvent(None, None, (True, False), event.value or "null")
    elif isinstance(event, yaml.CollectionStartEvent):
        yield type(event)(None, event.tag, event.implicit, flow_style=True)
        for child in node.children:
            yield from _events(child)
        yield yaml.MappingEndEvent() if node.is_table else yaml.SequenceEndEvent()
    else:
        yield event
