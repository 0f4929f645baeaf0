// Every way in which a client can reach a server, so that a behaviour is tested once and run over all of them.
import { pathToFileURL } from 'node:url'
import { connect } from 'ferrule/client'
import { serveHttp, toFetchHandler } from 'ferrule/server'
import { ROOT, script } from './processes.ts'

async function load(module) {
  return (await import(pathToFileURL(`${ROOT}/${module}`).href)).default()
}

async function listen(t, module, path) {
  const http = await serveHttp(await load(module), { port: 0 })
  t.after(() => http.close())
  return { url: new URL(path, http.url).href }
}

const targets = {
  stdio: (_t, module) => script('test/support/serve-stdio.ts', module),
  http: (t, module) => listen(t, module, '/mcp'),
  sse: async (t, module) => ({ ...(await listen(t, module, '/sse')), transport: 'sse' }),
  async fetch(t, module) {
    const server = await load(module)
    const handler = toFetchHandler(server)
    t.after(() => server.close())
    return { url: 'http://localhost/mcp', fetch: (url, init) => handler(new Request(url, init)) }
  },
  'in process': async (_t, module) => ({ server: await load(module) }),
}

/**
 * `module` is a path from the project's root to a file whose default export makes an McpServer.
 * `target` gives what `connect()` takes; `connect` gives a client that is closed after the test.
 */
export const everyTransportAndEra = Object.entries(targets).flatMap(([transport, target]) =>
  (transport === 'sse' ? ['legacy'] : ['legacy', 'modern']).map((era) => ({
    name: `${transport}, ${era}`,
    transport,
    era,
    target,
    async connect(t, module, options = {}) {
      let client
      // Registered first, so that the client closes before its server does.
      t.after(() => client?.close())
      client = await connect({ ...(await target(t, module)), era, ...options })
      return client
    },
  })),
)
