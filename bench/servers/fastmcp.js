import { FastMCP } from 'fastmcp'
import { z } from 'zod'
import * as work from './work.js'

// Its default logger writes to stdout, among the messages.
const logger = { debug() {}, info() {}, log() {}, warn() {}, error: console.error }
const server = new FastMCP({ ...work.INFO, logger, ping: { enabled: false }, roots: { enabled: false } })
server.addTools(
  work.toolNames.map((name) => ({
    name,
    description: work.description,
    parameters: work.zodSchema(z),
    execute: async (args) => work.answer(args),
  })),
)
for (const uri of Object.keys(work.RESOURCES)) {
  server.addResource({ uri, name: uri, load: async () => work.readResource(uri).contents[0] })
}
server.addPrompt({ name: 'explain', arguments: [{ name: 'topic', required: true }], load: async ({ topic }) => topic })

const { host, port } = work.address
await server.start(
  work.settings.transport === 'stdio'
    ? { transportType: 'stdio' }
    : { transportType: 'httpStream', httpStream: { host, port, enableJsonResponse: true } },
)
