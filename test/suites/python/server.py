"""A server on the official Python SDK. Arguments: the transport, and a port."""

import sys

from mcp.server.fastmcp import Context, FastMCP
from mcp.types import SamplingMessage, TextContent
from pydantic import BaseModel

server = FastMCP("python", host="127.0.0.1", port=int(sys.argv[2]))


class Person(BaseModel):
    name: str


@server.tool()
def add(a: int, b: int) -> int:
    return a + b


@server.tool()
async def interview(ctx: Context) -> str:
    await ctx.report_progress(1, 2)
    await ctx.info("asking")
    person = await ctx.elicit("Who?", Person)
    question = SamplingMessage(role="user", content=TextContent(type="text", text="Hi"))
    reply = await ctx.session.create_message([question], max_tokens=5, related_request_id=ctx.request_id)
    return f"{reply.content.text}, {person.data.name}"


@server.resource("notes://{title}")
def note(title: str) -> str:
    return f"Note {title} 漢🙂"


@server.prompt()
def greet(who: str) -> str:
    return f"Hello, {who}"


server.run(sys.argv[1])
