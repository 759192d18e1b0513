"""Answer a known error with its fix. Claude Code and Codex run this as a hook after a call."""

import json
import sys
from pathlib import Path

from yaoki.memory.recall.hints import take_hint


def main() -> None:
    call = json.load(sys.stdin.buffer)
    output = call.get("error") or call.get("tool_response")
    if isinstance(output, str) and (hint := take_hint(Path(sys.argv[1]), output)):
        context = f"yaoki has a note on this error from an earlier run:\n{hint}"
        answer = {"hookEventName": call["hook_event_name"], "additionalContext": context}
        print(json.dumps({"hookSpecificOutput": answer}))


if __name__ == "__main__":
    main()
