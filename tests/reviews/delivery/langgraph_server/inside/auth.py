"""Any key that starts with `good-` is let in, and sees only its own threads."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(headers):
    key = headers.get(b"x-api-key", b"").decode()
    if not key.startswith("good-"):
        raise Auth.exceptions.HTTPException(status_code=401, detail=f"Unknown key {key}")
    return {"identity": key[-8:]}


@auth.on.threads
async def own_threads(ctx, value):
    owner = {"owner": ctx.user.identity}
    value.setdefault("metadata", {}).update(owner)
    return owner


@auth.on.threads.update
async def unless_read_only(ctx, value):
    return not ctx.user.identity.endswith("readonly") and await own_threads(ctx, value)
