"""Uses a server through the official Python SDK, and prints what it saw as JSON. The argument is the target as JSON."""

import json
import sys

import anyio
from mcp import ClientSession, StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


def transport(target):
    if "command" in target:
        return stdio_client(StdioServerParameters(**target))
    return (sse_client if target.get("transport") == "sse" else streamable_http_client)(target["url"])


async def elicit(_context, _params):
    return types.ElicitResult(action="accept", content={"name": "Ada"})


async def main():
    steps = []

    async def on_progress(progress, _total, _message):
        steps.append(progress)

    async with transport(json.loads(sys.argv[1])) as streams:
        async with ClientSession(streams[0], streams[1], elicitation_callback=elicit) as session:
            greeting = await session.initialize()
            await session.call_tool("steps", {"count": 2, "ms": 1}, progress_callback=on_progress)
            seen = {
                "server": greeting.serverInfo.name,
                "firstTool": (await session.list_tools()).tools[0].name,
                "echo": (await session.call_tool("echo", {"text": "漢🙂\u2028"})).content[0].text,
                "failed": (await session.call_tool("fail", {})).isError,
                "asked": json.loads((await session.call_tool("ask", {})).content[0].text)["content"]["name"],
                "resource": (await session.read_resource("notes://page/one")).contents[0].text,
                "prompt": (await session.get_prompt("greet", {"who": "Ada"})).messages[0].content.text,
                "steps": steps,
            }
    print(json.dumps(seen))


anyio.run(main)
