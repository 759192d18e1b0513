"""One HTTP request to a provider, and the forms that its answer can take."""

import uuid
from abc import ABC, abstractmethod
from dataclasses import dataclass
from email.message import Message
from typing import Any, ClassVar

from yaoki.drill.script import Refuse, Request, Run, Say

Json = dict[str, Any]

_SLOW_PIECES = 20


@dataclass(frozen=True)
class ToolCall:
    tool: str
    arguments: Json
    context_tokens: int = Run.context_tokens


class Exchange(ABC):
    paths: ClassVar[str]
    """A pattern for the paths that the protocol serves."""

    def __init__(self, path: str, headers: Message, body: Json) -> None:
        self.path = path
        self.headers = headers
        self.body = body

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream"))

    @abstractmethod
    def request(self) -> Request: ...

    @abstractmethod
    def shell_call(self, reply: Run) -> ToolCall: ...

    def waiting(self) -> Say | ToolCall:
        """Most agents call the model again when a background command ends."""
        return Say("I will wait for the command to end.")

    @abstractmethod
    def whole(self, reply: Say | ToolCall) -> Json:
        """The reply as one JSON document."""

    @abstractmethod
    def events(self, reply: Say | ToolCall) -> list[Json]:
        """The reply as server-sent events."""

    @abstractmethod
    def error(self, reply: Refuse) -> tuple[int, Json]:
        """The HTTP status and body."""


def pieces(reply: Say) -> list[str]:
    """The text as it is streamed."""
    if not reply.over_s:
        return [reply.text]
    size = max(1, len(reply.text) // _SLOW_PIECES)
    return [reply.text[start : start + size] for start in range(0, len(reply.text), size)]


def text_of(content: object) -> str:
    """The words in a string, a text block or a list of either."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text"))
    return content if isinstance(content, str) else ""


def new_id(prefix: str) -> str:
    return f"{prefix}_{uuid.uuid4().hex[:24]}"
