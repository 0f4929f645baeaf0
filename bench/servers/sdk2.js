import { createMcpHandler, McpServer, WebStandardStreamableHTTPServerTransport } from '@modelcontextprotocol/server'
import { factory, serveSession } from './sdk.js'
import { serveFetch, settings } from './work.js'

const makeServer = factory(McpServer, (schema) => schema)

if (settings.transport === 'stdio') {
  const { serveStdio } = await import('@modelcontextprotocol/server/stdio')
  serveStdio(makeServer)
} else if (settings.transport === 'modern') {
  await serveFetch(createMcpHandler(makeServer, { responseMode: 'json' }).fetch)
} else {
  await serveSession(makeServer(), WebStandardStreamableHTTPServerTransport)
}
