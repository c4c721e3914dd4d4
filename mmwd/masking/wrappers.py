"""Take away the tags that clients put around what a person typed or ran, so that rules see where its lines end."""

from .patterns import compiled

_NAME = "(?:user[_-][a-z_-]{1,30}|(?:bash|command|local-command)-(?:args|input|stdout|stderr)|task|feedback|answer)"
WRAPPER_TRIGGER = rf"(?:<|\\u003[cC])\\*/{_NAME}(?:>|\\+u003[eE])"
_TAG = rf"(?:<|\\(?<!\\\\)\\*+u003[cC])(?:\\*+/)?{_NAME}(?: [^<>\n]{{1,80}}?)?(?:>|\\++u003[eE])"


def unwrapped(line: bytes) -> bytes:
    """Of the same length, with line breaks in place of the tags."""
    return compiled(_TAG).sub(lambda tag: b"\n" * len(tag[0]), line)
