"""The agent's own plan, read from its to-do tool, a checklist file or its replies."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, IntEnum

from pydantic import JsonValue

from yaoki.calls.actions import Action
from yaoki.calls.shell import base_name, word_set
from yaoki.traces.events import ToolStart
from yaoki.util.text import one_line

_MAX_ITEMS = 200
_MAX_FILES = 8
_ITEM_CHARS = 1000

# Agents name these tools and their arguments in many ways, so both are matched by family.
_LIST_TOOL = re.compile(
    r"todo(?:write|read|list)|(?:write|read|update|set)todo|^todos?$|task(?:tracker|list|get)$"
    r"|^tracker|^(?:update|save|write)plan$|^planning$|^exitplanmode$"
)
_ITEM_TOOL = re.compile(r"^(?:(?:task|todo)(create|update)|tracker(create|update)task)$")
_LIST_KEYS = ("todos", "plan", "tasklist", "todolist", "tasks", "items", "steps")
_TEXT_KEYS = ("content", "step", "subject", "title", "text", "task", "description", "desc", "name")

_PLAN_FILE = re.compile(r"(?i)(?:task|to-?do|plan|checklist|progress).*\.(?:md|txt)$|^todo$")
_OLD_TEXT_KEY = re.compile(r"(?i)old_?(?:str|string|content|text)|TargetContent")
_NEW_TEXT_KEY = re.compile(r"(?i)new_?(?:str|string|text)|\w*content|(?:file|insert)_text")
_PATCH_SECTION = re.compile(r"(?m)^\*\*\* (Add|Update) File: (.+)\n((?:(?!\*\*\* \w+ File).*\n?)*)")
_CHECKBOX = re.compile(r"(?m)^[ \t]*(?:(?:[-*+]|\d+[.)])[ \t]+)?`?\[([ xX✓/~>-])\]`?[ \t]+(\S.*)")
_LIST_ITEM = re.compile(r"(?m)^[ \t]*(?:[-*+]|\d+[.)])[ \t]+(\S.*)")
_PLAN_HEADING = re.compile(r"(?im)^[#* ]*(?:(?:here is|here's|my|the) )*plan\**(?::\**|[ \t]*$)")
_CREATED_ID = re.compile(r'(?i)task #([\w.-]+)|created task ([\w.-]+)|"id":\s*"?([\w.-]+)')


class Status(Enum):
    """An item's state. The value is the mark in its checkbox."""

    PENDING = " "
    IN_PROGRESS = "~"
    DONE = "x"
    DROPPED = "-"


_STATUS_WORDS = {
    Status.DONE: word_set("completed complete done finished closed x ✓"),
    Status.IN_PROGRESS: word_set("inprogress active doing started running / ~ >"),
    Status.DROPPED: word_set("cancelled canceled skipped abandoned deleted"),
}


class _Source(IntEnum):
    """Where a plan came from. A plan gives way only to one from as good a source."""

    PROSE = 0
    REPLY_CHECKLIST = 1
    DOCUMENT = 2
    TOOL = 3


@dataclass
class Item:
    text: str
    status: Status = Status.PENDING
    id: str = ""


@dataclass(frozen=True)
class ChecklistEdit:
    path: str
    old: list[Item]
    new: list[Item]
    is_whole: bool
    """The file is written anew."""


class TodoList:
    """The latest plan, kept up to date call by call."""

    def __init__(self) -> None:
        self.items: list[Item] = []
        self.file = ""
        """The checklist file that holds the plan, if one does."""
        self._source = _Source.PROSE
        self._files: dict[str, list[Item]] = {}
        self._created = 0

    def start_session(self) -> None:
        """Keep the plan for a new session, which may be another agent with other tools."""
        self._source = min(self._source, _Source.DOCUMENT)
        self._created = 0

    def read_reply(self, text: str) -> None:
        """Take a checklist, or what follows a "Plan" heading, from a model's reply."""
        if len(items := _checklist(text)) > 1:
            self._replace(items, _Source.REPLY_CHECKLIST)
        elif heading := _PLAN_HEADING.search(text):
            self._replace(_outline(text[heading.end() :]), _Source.PROSE)

    def read_call(self, call: ToolStart) -> Item | None:
        """Apply a call of a to-do tool. Return the item that it creates, for `read_id`."""
        name, args = _squashed(call.tool.rpartition("__")[2]), _fields(call.args)
        if verb := _ITEM_TOOL.match(name):
            if "create" in verb.groups():
                return self._create(_item(args))
            self._update(_item(args), args)
        elif _LIST_TOOL.search(name):
            listed = _decoded(next((args[key] for key in _LIST_KEYS if args.get(key)), call.args))
            if isinstance(listed, str):
                self._replace(_checklist(listed) or _outline(listed), _Source.DOCUMENT)
            elif isinstance(listed, list):
                self._read_list(listed[:_MAX_ITEMS], merge=args.get("merge") is True)
        return None

    def read_id(self, item: Item, output: str) -> None:
        """Give a created item the id that the tool answered with, which later updates use."""
        if found := _CREATED_ID.search(output[:1000]):
            self._assign_id(item, found[found.lastindex or 0])

    def apply(self, edit: ChecklistEdit) -> None:
        """Apply an edit to a checklist file, once it has succeeded."""
        name = base_name(edit.path)
        known = self._files.pop(name, [])
        if items := _edited([] if edit.is_whole else known, edit.old, edit.new):
            self._files[name] = items[:_MAX_ITEMS]
            self._replace(items, _Source.DOCUMENT, edit.path)
        if len(self._files) > _MAX_FILES:
            del self._files[next(iter(self._files))]

    def _replace(self, items: list[Item], source: _Source, file: str = "") -> None:
        if (items := [item for item in items if item.text]) and source >= self._source:
            self.items, self._source, self.file = items[-_MAX_ITEMS:], source, file

    def _read_list(self, entries: list[JsonValue], *, merge: bool) -> None:
        items = []
        for entry in entries:
            fields = {"text": entry} if isinstance(entry, str) else _fields(entry)
            item = _item(fields)
            if not (merge and self._update(item, fields)):
                items.append(item)
        self._replace([*self.items, *items] if merge else items, _Source.TOOL)

    def _create(self, item: Item) -> Item:
        from_tool = self._source is _Source.TOOL or any(known.id for known in self.items)
        kept = [known for known in self.items if from_tool and known.text != item.text]
        self._replace([*kept, item], _Source.TOOL)
        self._created += 1
        self._assign_id(item, str(self._created))
        return item

    def _update(self, change: Item, fields: Mapping[str, JsonValue]) -> bool:
        item = next((known for known in self.items if change.id and known.id == change.id), None)
        if item is None:
            return False
        if fields.keys() & {"subject", "title", "content"}:
            item.text = change.text or item.text
        if fields.get("status") == "deleted":
            self.items.remove(item)
        elif "status" in fields:
            item.status = change.status
        return True

    def _assign_id(self, item: Item, new_id: str) -> None:
        for known in self.items:
            if known.id == new_id:  # ids start again in each session
                known.id = ""
        item.id = new_id


def is_todo_tool(tool: str) -> bool:
    """Return whether a tool only reads or changes the agent's plan."""
    name = _squashed(tool.rpartition("__")[2])
    return bool(_ITEM_TOOL.match(name) or _LIST_TOOL.search(name))


def checklist_edits(call: ToolStart, action: Action) -> list[ChecklistEdit]:
    """Return what an edit does to checklist files, such as Antigravity's task.md."""
    return [
        ChecklistEdit(one_line(path, 300), _checklist(old), _checklist(new), is_whole)
        for path, old, new, is_whole in _edits(call, action)
        if _PLAN_FILE.search(base_name(path)[-100:])
    ][:_MAX_FILES]


def _squashed(name: str) -> str:
    return re.sub(r"[\s_-]", "", name[:200].lower())


def _decoded(value: JsonValue) -> JsonValue:
    """Decode a list or an object that a model sent as a JSON string."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{", '"')):
        with suppress(ValueError, RecursionError):
            decoded: JsonValue = json.loads(value)
            return decoded
    return value


def _fields(value: JsonValue) -> dict[str, JsonValue]:
    value = _decoded(value)
    return {_squashed(key): item for key, item in value.items()} if isinstance(value, dict) else {}


def _status(word: str) -> Status:
    word = _squashed(word)
    return next((each for each, words in _STATUS_WORDS.items() if word in words), Status.PENDING)


def _item(fields: Mapping[str, JsonValue]) -> Item:
    text = next((str(fields[key]) for key in _TEXT_KEYS if fields.get(key)), "")
    status = _status(str(fields.get("status") or fields.get("state") or ""))
    if fields.get("completed") is True or fields.get("done") is True:
        status = Status.DONE
    item_id = str(fields.get("taskid", fields.get("id", "")))[:100].removeprefix("#")
    return Item(one_line(text, _ITEM_CHARS), status, item_id)


def _checklist(text: str) -> list[Item]:
    return [
        Item(one_line(line.partition("<!--")[0], _ITEM_CHARS), _status(mark))
        for mark, line in _CHECKBOX.findall(text)[:_MAX_ITEMS]
    ]


def _outline(text: str) -> list[Item]:
    """Return the list items in a text, or else the whole text as one item."""
    lines = _LIST_ITEM.findall(text)[:_MAX_ITEMS] or [text]
    return [Item(one_line(line, _ITEM_CHARS)) for line in lines]


def _edits(call: ToolStart, action: Action) -> Iterator[tuple[str, str, str, bool]]:
    """Yield each edited file's path, old text and new text, and whether it is written whole."""
    if sections := _PATCH_SECTION.findall(action.content):
        for verb, path, body in sections:
            lines = body.splitlines()
            old, new = ("\n".join(s[1:] for s in lines if s[:1] == sign) for sign in "-+")
            yield path.strip(), old, new, verb == "Add"
    elif action.files and action.command:
        text = action.content or "\n".join(action.arguments).replace("\\n", "\n")
        appends = ">>" in action.text or "-a" in action.arguments
        yield action.files[0], "", text, not appends and bool(_checklist(text))
    elif action.files:
        old = "\n".join(_texts(call.args, _OLD_TEXT_KEY))
        new = "\n".join(_texts(call.args, _NEW_TEXT_KEY))
        yield action.files[0], old, new, not old and "insert_line" not in action.fields


def _texts(value: JsonValue, wanted: re.Pattern[str], depth: int = 4) -> Iterator[str]:
    """Yield the strings under the wanted keys, nested too, since one call may hold many edits."""
    value = _decoded(value) if depth else None
    if isinstance(value, list):
        for each in value:
            yield from _texts(each, wanted, depth - 1)
    elif isinstance(value, dict):
        for key, each in value.items():
            kind = _OLD_TEXT_KEY if _OLD_TEXT_KEY.fullmatch(key) else _NEW_TEXT_KEY
            if not (isinstance(each, str) and kind.fullmatch(key)):
                yield from _texts(each, wanted, depth - 1)
            elif kind is wanted:
                yield each


def _edited(items: list[Item], old: list[Item], new: list[Item]) -> list[Item]:
    """Return a checklist after an edit, which may quote only the start of an item's line."""
    items = list(items)

    def position(quoted: Item) -> int | None:
        found = [n for n, item in enumerate(items) if item.text.startswith(quoted.text)]
        return min(found, key=lambda n: len(items[n].text), default=None)

    replaced = {item.text for item in old}
    insert_at = len(items)
    for gone in old:
        if all(gone.text != item.text for item in new) and (at := position(gone)) is not None:
            del items[at]
            insert_at = at
    for item in new:
        at = position(item)
        if at is not None and (item.text in replaced or items[at].text == item.text):
            items[at] = Item(items[at].text, item.status)
            insert_at = at + 1
        else:
            items.insert(insert_at, item)
            insert_at += 1
    return items
