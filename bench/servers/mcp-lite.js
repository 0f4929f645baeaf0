import { McpServer, StreamableHttpTransport } from 'mcp-lite'
import { z } from 'zod'
import * as work from './work.js'

const server = new McpServer({ ...work.INFO, schemaAdapter: (schema) => z.toJSONSchema(schema) })
for (const name of work.toolNames) {
  server.tool(name, { description: work.description, inputSchema: work.zodSchema(z), handler: work.callTool })
}
await work.serveFetch(new StreamableHttpTransport().bind(server))
