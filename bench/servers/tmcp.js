import { ValibotJsonSchemaAdapter } from '@tmcp/adapter-valibot'
import { McpServer } from 'tmcp'
import * as v from 'valibot'
import * as work from './work.js'

const { transport, schema } = work.settings
const zod = schema === 'zod' && (await import('zod'))

const server = new McpServer(work.INFO, {
  adapter: zod ? { toJsonSchema: async (each) => zod.toJSONSchema(each) } : new ValibotJsonSchemaAdapter(),
  capabilities: { tools: {}, resources: {}, prompts: {} },
})
const { description } = work
for (const name of work.toolNames) {
  server.tool({ name, description, schema: zod ? work.zodSchema(zod) : work.valibotSchema(v) }, work.callTool)
}
for (const uri of Object.keys(work.RESOURCES)) server.resource({ name: uri, description, uri }, work.readResource)
server.prompt({ name: 'explain', description, schema: v.object({ topic: v.string() }) }, work.getPrompt)

if (transport === 'stdio') {
  const { StdioTransport } = await import('@tmcp/transport-stdio')
  new StdioTransport(server).listen()
} else {
  const http =
    transport === 'sse'
      ? new (await import('@tmcp/transport-sse')).SseTransport(server, { path: '/sse' })
      : new (await import('@tmcp/transport-http')).HttpTransport(server, { path: '/mcp' })
  await work.serveFetch((request) => http.respond(request))
}
