"""Stands in for LiteLLM's database of virtual keys, whose engine is a separate download."""

from litellm.proxy._types import UserAPIKeyAuth

KEYS = ("sk-virtual-one", "sk-virtual-two")


async def authenticate(request: object, api_key: str) -> UserAPIKeyAuth:
    if api_key not in KEYS:
        raise PermissionError("unknown key")
    return UserAPIKeyAuth(api_key=api_key)
