import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js'
import { factory, serveSession } from './sdk.js'
import { address, settings } from './work.js'

const server = factory(McpServer, (schema) => schema.shape)()

if (settings.transport === 'stdio') {
  const { StdioServerTransport } = await import('@modelcontextprotocol/sdk/server/stdio.js')
  await server.connect(new StdioServerTransport())
} else if (settings.transport === 'sse') {
  const { createServer } = await import('node:http')
  const { SSEServerTransport } = await import('@modelcontextprotocol/sdk/server/sse.js')
  let transport
  createServer((request, response) => {
    if (request.method === 'POST') return transport.handlePostMessage(request, response)
    transport = new SSEServerTransport('/message', response)
    return server.connect(transport)
  }).listen(address)
} else {
  const http = await import('@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js')
  await serveSession(server, http.WebStandardStreamableHTTPServerTransport)
}
