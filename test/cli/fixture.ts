// A well-made server, with one tool for each thing that the commands must show.
import { appendFileSync } from 'node:fs'
import { McpServer, serveStdio } from 'ferrule/server'

const record = (event) => process.env.EVENTS && appendFileSync(process.env.EVENTS, `${event}\n`)
const field = (schema) => ({ description: 'A value.', ...schema })
const object = (properties, required = []) => ({ type: 'object', properties, required })
const BYTES = Buffer.from([0, 255, 27, 10]).toString('base64')

const server = new McpServer({ name: 'fixture', version: '1.2.3' })
const inputSchema = object({
  pin: field({ type: 'string' }),
  count: field({ type: 'integer', default: 1 }),
  loud: field({ type: 'boolean' }),
  limit: field({ anyOf: [{ type: 'number' }, { type: 'null' }] }),
  unit: field({ type: 'string', enum: ['metric', 'imperial'] }),
  sizes: field({ type: 'array', items: { type: 'number' } }),
  place: field(object({ zip: field({ type: 'string' }), floor: field({ type: 'integer' }) })),
  apiKey: field({ type: 'string' }),
})
server.tool('echo', { description: 'Returns its arguments as JSON.', inputSchema }, (args) => JSON.stringify(args))
server.tool('fail', { description: 'Reports a full disk.' }, () => {
  throw new Error('The disk is \x1b[31mfull')
})
server.tool('flood', { description: 'Writes megabytes.' }, () => `${'x'.repeat(99)}\n`.repeat(30_000))
server.tool('picture', { description: 'Draws an image.' }, () => ({
  content: [{ type: 'image', data: BYTES, mimeType: 'image/png' }],
}))
server.tool('variable', { description: 'Reveals the environment.' }, () => `${process.env.SERVICE_TOKEN}`)
server.tool('wait', { description: 'Hangs until cancelled.' }, (_args, ctx) => {
  ctx.progress(1, 4, 'warming up')
  return new Promise((resolve) => ctx.signal.addEventListener('abort', () => resolve(String(record('cancelled')))))
})
server.tool('ask', { description: 'Puts a question to the user.' }, async (_args, ctx) => {
  const { action } = await ctx.elicit('name', { message: 'Who are you?', schema: object({ name: { type: 'string' } }) })
  return action
})
server.resource('note://today', { name: 'today', mimeType: 'text/plain' }, () => 'no newline')
server.resource('note://logo', { name: 'logo' }, () => ({ contents: [{ uri: 'note://logo', blob: BYTES }] }))
server.resourceTemplate('user://{id}', { name: 'user' }, ({ id }) => `user ${id}`)
server.prompt(
  'greet',
  { description: 'Greets.', arguments: [{ name: 'who', required: true }, { name: 'tone' }] },
  ({ who }) => `Hello, ${who}`,
)

record(`started ${process.argv[2]}`)
await serveStdio(server)
