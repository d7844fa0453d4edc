"""A LiteLLM hook that tells Carryover whose request it is, and which conversation."""

from collections.abc import Mapping
from typing import Any

from litellm.integrations.custom_logger import CustomLogger
from litellm.proxy._types import UserAPIKeyAuth, hash_token

# By these, Carryover tells agents, their sessions and their subagents apart.
AGENT_HEADERS = (
    "user-agent",
    "thread-id",
    "x-claude-code-",
    "x-codex-",
    "x-opencode-",
    "x-parent-session-id",
)


def without_ours(headers: Mapping[str, str] | None) -> dict[str, str]:
    """Carryover believes LiteLLM, so no end user's x-carryover header may pass."""
    return {
        name: value
        for name, value in (headers or {}).items()
        if not name.lower().startswith("x-carryover-")
    }


def principal(key: UserAPIKeyAuth) -> str:
    """The key's hash, under which LiteLLM lists it too."""
    token = key.token or key.api_key or ""
    return str(token if len(token) == 64 else hash_token(token))


class CarryoverHeaders(CustomLogger):
    async def async_pre_call_hook(
        self,
        user_api_key_dict: UserAPIKeyAuth,
        cache: object,
        data: dict[str, Any],
        call_type: str,
    ) -> dict[str, Any]:
        received = data.get("proxy_server_request", {}).get("headers", {})
        sent = {name.lower(): value for name, value in received.items()}
        ours = {name: value for name, value in sent.items() if name.startswith(AGENT_HEADERS)}
        ours["x-carryover-principal"] = principal(user_api_key_dict)
        if session := sent.get("x-litellm-session-id"):
            ours["x-carryover-session"] = session

        # A request's body can name headers in each of these places.
        scoped = data.get("provider_specific_header") or []
        for entry in scoped if isinstance(scoped, list) else [scoped]:
            entry["extra_headers"] = without_ours(entry.get("extra_headers"))
        if "headers" in data:
            data["headers"] = without_ours(data["headers"])
        data["extra_headers"] = without_ours(data.get("extra_headers")) | ours
        return data


hook = CarryoverHeaders()
