// Connects to any MCP server, lists its tools and calls one.
//
//   npx tsx examples/client.ts TOOL JSON_ARGUMENTS URL
//   npx tsx examples/client.ts get-sum '{"a":2,"b":3}' npx @modelcontextprotocol/server-everything
import { connect } from 'ferrule/client'

const [tool, json, target, ...args] = process.argv.slice(2)
if (!tool || !json || !target) {
  console.error('Usage: client.ts TOOL JSON_ARGUMENTS (URL | COMMAND [ARGS…])')
  process.exit(2)
}

// The client is closed, and a child process stopped, when this module ends.
await using client = await connect(/^https?:/.test(target) ? { url: target } : { command: target, args })
console.log(`Connected: revision ${client.revision} over ${client.transport}`)

const tools = await client.listTools()
console.log(`Tools: ${tools.map(({ name }) => name).join(', ')}`)

const result = await client.callTool(tool, JSON.parse(json), {
  onProgress: ({ progress, total }) => console.error(`Progress: ${progress} of ${total ?? '?'}`),
})
for (const block of result.content) console.log(block.type === 'text' ? block.text : `[${block.type}]`)
if (result.isError) process.exitCode = 1
