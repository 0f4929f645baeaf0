import { connect } from 'ferrule/client'
import { Hub, hubServer } from 'ferrule/hub'
import { serveHttp } from 'ferrule/server'
import { script } from '../support/processes.ts'
import fixture from './fixture.ts'

export const FIXTURE = 'test/hub/fixture.ts'

/** The fixture as a child process, and as a server of which each connection gets a new one, as if it were a process. */
export const spawned = (name, era, more) => ({ name, ...script('test/support/serve-stdio.ts', FIXTURE), era, ...more })
export const linked = (name, era, more) => ({ name, resolve: async () => ({ server: fixture(), era }), ...more })

export function openHub(t, servers, options) {
  const hub = new Hub({ servers, ...options })
  t.after(() => hub.close())
  return hub
}

/** Serves a hub over HTTP, and returns a function that connects a client to it. */
export async function serveHub(t, hub, options, httpOptions) {
  const server = hubServer(hub, options)
  const clients = []
  const http = await serveHttp(server, { port: 0, ...httpOptions })
  t.after(async () => {
    await Promise.all(clients.map((client) => client.close()))
    await http.close()
  })
  const targets = {
    http: { url: http.url },
    sse: { url: new URL('/sse', http.url), transport: 'sse' },
    'in process': { server },
  }
  return async ({ over = 'http', ...clientOptions }) => {
    const client = await connect({ ...targets[over], ...clientOptions })
    clients.push(client)
    return client
  }
}

export const textOf = async (caller, name, args, options) =>
  (await caller.callTool(name, args, options)).content[0].text
export const jsonOf = async (...call) => JSON.parse(await textOf(...call))
export const names = (items) => items.map(({ name }) => name)
export const accept = (reply) => ({ action: 'accept', content: { reply } })

export function isAlive(pid) {
  try {
    return process.kill(pid, 0)
  } catch {
    return false
  }
}
