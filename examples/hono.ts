// PORT=3000 npx tsx examples/hono.ts
import { serve } from '@hono/node-server'
import { toFetchHandler } from 'ferrule/server'
import { Hono } from 'hono'
import { server } from './notes.ts'

const mcp = toFetchHandler(server)
const app = new Hono().all('/mcp/*', (c) => mcp(c.req.raw))
serve({ fetch: app.fetch, port: Number(process.env.PORT ?? 3000), hostname: '127.0.0.1' }, ({ port }) =>
  console.log(`Serving http://127.0.0.1:${port}/mcp`),
)
