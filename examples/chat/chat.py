"""A chat in the terminal, on the OpenAI SDK, that Carryover compacts.

Each line that you type is a message, and /compact asks for a compaction.
Where there are tenants, set CHAT_TENANT_KEY, set CHAT_ADMIN_KEY to a viewer's key,
and give --tenant and --principal. The principal of a tenant's own key is the tenant.
"""

import argparse
import json
import os
import sys
import urllib.error
import urllib.parse
import urllib.request
import uuid
from http.client import HTTPResponse
from typing import Any

import openai
from openai.types.chat import ChatCompletionMessageParam

INSTRUCTIONS: ChatCompletionMessageParam = {"role": "system", "content": "You are helpful."}


class Chat:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.client = openai.OpenAI(base_url=f"{options.gateway}/v1")
        self.session = f"chat-{uuid.uuid4().hex[:6]}"
        self.history: list[ChatCompletionMessageParam] = []
        self.seen = 0

    def say(self, draft: str) -> None:
        """Sends the draft once the chat takes it, in the branch that it has come to by then."""
        while True:
            self.catch_up()
            try:
                return self.send(draft)
            except openai.ConflictError as error:
                if error.code != "chat_compacting":
                    raise
                note("Compacting. Your message is kept, and is sent afterwards.")
                self.wait(error.response.headers["x-carryover-branch"])

    def send(self, draft: str) -> None:
        message: ChatCompletionMessageParam = {"role": "user", "content": draft}
        headers = {
            "x-carryover-session": self.session,
            "x-carryover-profile": self.options.profile,
            "x-carryover-principal": self.options.principal,
            "x-carryover-key": os.environ.get("CHAT_TENANT_KEY"),
        }
        chunks = self.client.chat.completions.create(
            model=self.options.model,
            messages=[INSTRUCTIONS, *self.history, message],
            stream=True,
            # Without it a stream has no usage, and so never reaches the threshold.
            stream_options={"include_usage": True},
            extra_headers={name: value for name, value in headers.items() if value},
        )
        reply = ""
        for chunk in chunks:
            piece = "".join(choice.delta.content or "" for choice in chunk.choices)
            print(piece, end="", flush=True)
            reply += piece
        print()
        # The command and its answer are between the user and Carryover.
        if draft.lower() != "/compact":
            self.history += [message, {"role": "assistant", "content": reply}]

    def catch_up(self) -> None:
        """Shows what is new, and moves to the branch that the chat continues in."""
        state = self.state()
        for notice in state["notices"]:
            if notice["seq"] > self.seen:
                note(notice["text"])
        if state["seq"] > self.seen and state["task"]["state"] == "awaiting_approval":
            note(f"To allow a compaction: carryover compact {state['branch'][:8]} --approve")
        self.seen = state["seq"]
        if continued := state["continued_in"]:
            # A turn that got through just after the compaction is not in its summary.
            missed = self.history[len(self.history) - 2 * continued["turns_after"] :]
            self.history = [{"role": "user", "content": state["opening_message"]}, *missed]
            self.session, self.seen = continued["session"], 0

    def wait(self, branch: str) -> None:
        """Follows the branch's events until its task has ended, or the stream has."""
        state = self.state()
        if state.get("branch", branch) != branch:
            sys.exit("--tenant and --principal are not those that the gateway takes this chat for.")
        if not state["compacting"]:
            return
        path = f"branches/{branch}/compaction/events"
        with self.get(path, after=state["seq"]) as events:
            for line in events:
                if line.startswith(b"data:") and not json.loads(line[5:])["compacting"]:
                    return

    def state(self) -> dict[str, Any]:
        whose = {"tenant": self.options.tenant, "principal": self.options.principal}
        try:
            with self.get("compaction", session=self.session, **whose) as reply:
                state: dict[str, Any] = json.load(reply)
                return state
        except urllib.error.HTTPError as error:
            if error.code != 503:
                raise
            # While the store is down, a send goes through.
            return {"compacting": False, "continued_in": None, "notices": [], "seq": self.seen}

    def get(self, path: str, **query: object) -> HTTPResponse:
        given = {name: value for name, value in query.items() if value is not None}
        request = urllib.request.Request(
            f"{self.options.admin}/v1/{path}?{urllib.parse.urlencode(given)}",
            headers={"authorization": f"Bearer {os.environ.get('CHAT_ADMIN_KEY', '')}"},
        )
        reply: HTTPResponse = urllib.request.urlopen(request, timeout=60)
        return reply


def note(text: str) -> None:
    """For the user alone: it never enters the history."""
    print(f"[{text}]", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gateway", default="http://127.0.0.1:8787")
    parser.add_argument("--admin", default="http://127.0.0.1:8788")
    parser.add_argument("--model", default="gpt-4o-mini")
    parser.add_argument("--profile")
    parser.add_argument("--tenant", help="unless the admin key names it")
    parser.add_argument("--principal", help="the same")
    chat = Chat(parser.parse_args())
    while True:
        try:
            draft = input("> ").strip()
        except (EOFError, KeyboardInterrupt):
            return
        try:
            if draft:
                chat.say(draft)
        except urllib.error.HTTPError as error:
            sys.exit(f"Carryover's API refused: {error.read().decode()}")
        except (OSError, openai.APIError) as error:
            note(f"Not sent: {error}")


if __name__ == "__main__":
    main()
