"""Where a drill's alerts go in place of the user's phone."""

from typing import Any

from yaoki.drill.loopback import Call, Loopback


class Inbox(Loopback):
    def __init__(self) -> None:
        super().__init__()
        self.apprise_url = self.url.replace("http://", "json://")
        self.titles: list[str] = []
        self.messages: list[str] = []

    def answer(self, call: Call, body: dict[str, Any]) -> None:
        self.titles.append(str(body.get("title")))
        self.messages.append(str(body.get("message")))
        call.send_json(200, {})
