"""Read a request's body without taking in more than is allowed."""

from starlette.requests import Request


async def read_up_to(request: Request, limit: int) -> bytes:
    """The body, or enough of it to show that it is over the limit."""
    chunks, size = [], 0
    async for chunk in request.stream():
        chunks.append(chunk)
        size += len(chunk)
        if size > limit:
            break
    return b"".join(chunks)
