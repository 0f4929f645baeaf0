// One of several replicas behind nginx.conf. Start each with a port of its own and the same secret:
// PORT=3001 MCP_SECRET=… REDIS_URL=redis://127.0.0.1:6379 npx tsx examples/replicas/replica.ts
import { setTimeout as sleep } from 'node:timers/promises'
import { McpServer, redisStore, serveHttp } from 'ferrule/server'
import { createClient } from 'redis'

const port = Number(process.env.PORT ?? 3001)
const redis = createClient({ url: process.env.REDIS_URL })
redis.on('error', (error) => console.error(`Redis: ${error.message}`))
await redis.connect()

const server = new McpServer({
  name: 'orders',
  version: '1.0.0',
  secret: process.env.MCP_SECRET,
  store: redisStore(redis),
})
server.onClose(() => redis.destroy())

server.tool('which_replica', { description: 'Say which replica answers.' }, () => String(port))

server.tool('order', { description: 'Place an order, after asking whose it is.' }, async (_args, ctx) => {
  const schema = { type: 'object', properties: { name: { type: 'string' } }, required: ['name'] } as const
  const reply = await ctx.elicit('customer', { message: `Whose order is this? (replica ${port})`, schema })
  if (reply.action !== 'accept') return 'Nothing was ordered.'
  await redis.set('orders:last', reply.content.name)
  server.resourceUpdated('orders://last')
  return `Ordered for ${reply.content.name}.`
})

server.tool(
  'report',
  {
    description: 'Write a report, which takes a while.',
    inputSchema: { type: 'object', properties: { seconds: { type: 'number' } }, required: ['seconds'] },
    task: true,
  },
  async ({ seconds }, ctx) => {
    await ctx.progress(0, 1, `Writing on replica ${port}`)
    await sleep(seconds * 1000, undefined, { signal: ctx.signal })
    return 'The report is ready.'
  },
)

server.resource('orders://last', { name: 'last order' }, async () => (await redis.get('orders:last')) ?? 'None yet.')

const http = await serveHttp(server, { port })
console.log(`Serving ${http.url}`)
process.once('SIGTERM', () => http.close())
