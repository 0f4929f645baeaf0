// The server that the behaviour tests talk to.
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { McpServer } from 'ferrule/server'
import { z } from 'zod'

const name = { type: 'object', properties: { name: { type: 'string' } }, required: ['name'] }
const hello = { messages: [{ role: 'user', content: { type: 'text', text: 'Hello?' } }], maxTokens: 9 }

export default function demo(options = {}) {
  const server = new McpServer({ name: 'demo', version: '1.0.0', instructions: 'Be brief.', ...options })
  const counts = { runs: 0, effects: 0, catches: 0, waiting: 0, aborted: 0, flooded: 0 }
  server.tool('counts', {}, () => ({ structuredContent: counts }))
  server.tool('pid', {}, () => String(process.pid))
  server.tool('caller', {}, (_args, ctx) => ctx.caller?.subject ?? 'nobody')

  const text = { type: 'object', properties: { text: { type: 'string' } }, required: ['text'] }
  server.tool('echo', { description: 'Says it back.', inputSchema: text }, ({ text }) => text)
  server.tool(
    'add',
    { inputSchema: z.object({ a: z.number(), b: z.number().default(1) }), outputSchema: z.object({ sum: z.number() }) },
    ({ a, b }) => ({ structuredContent: { sum: a + b } }),
  )
  server.tool('list', { outputSchema: { type: 'array' } }, () => ({ structuredContent: [1, 2] }))
  server.tool('media', {}, () => ({
    content: [
      { type: 'audio', data: 'AAAA', mimeType: 'audio/wav' },
      { type: 'resource_link', uri: 'notes://today', name: 'today' },
    ],
  }))
  server.tool('fail', {}, () => {
    throw new Error('The disk is full.')
  })
  server.tool('noisy', {}, () => {
    console.log('stray log')
    process.stdout.write('stray write\n')
    return 'done'
  })
  server.tool('sleep', {}, ({ ms, size = 0 }) => sleep(ms, `slept${'z'.repeat(size)}`))
  server.tool('hang', {}, async (_args, ctx) => {
    counts.waiting++
    await ctx.progress(0)
    if (!ctx.signal.aborted) await once(ctx.signal, 'abort')
    counts.aborted++
  })
  server.tool('steps', {}, async (_args, ctx) => {
    for (const step of [1, 2, 2, 3]) await ctx.progress(step, 3)
    await ctx.log('debug', 'detail')
    await ctx.log('error', 'trouble')
    return 'done'
  })
  server.tool('flood', {}, async (_args, ctx) => {
    while (!ctx.signal.aborted && counts.flooded < 3000) await ctx.progress(++counts.flooded, 3000, 'x'.repeat(100_000))
  })

  const interview = async (args, ctx) => {
    counts.runs++
    args.changed = true
    try {
      const ticket = await ctx.once('ticket', (key) => ({ number: ++counts.effects, key }))
      const first = await ctx.elicit('who', { message: 'First?', schema: name })
      if (first.action !== 'accept') return first.action
      const second = await ctx.elicit('who', { message: 'Second?', schema: name })
      return `${ticket.number}: ${first.content.name} and ${second.content.name}`
    } catch (error) {
      counts.catches++
      throw error
    }
  }
  server.tool('interview', {}, interview)
  server.tool('interview_replay', { replay: true }, interview)
  server.tool('interview_task', { task: true }, interview)
  server.tool('together', {}, async (_args, ctx) => {
    const [who, reply, roots] = await Promise.all([
      ctx.elicit('who', { message: 'Who?', schema: z.object({ name: z.string() }) }),
      ctx.sample('reply', hello),
      ctx.roots(),
    ])
    return `${who.content.name}, ${reply.content.text}, ${roots[0].uri}`
  })
  server.tool(
    'visit',
    {},
    async (_args, ctx) => (await ctx.elicit('pay', { message: 'Pay.', url: 'https://pay.example/1' })).action,
  )
  server.tool('hang_task', { task: true }, (_args, ctx) => once(ctx.signal, 'abort').then(() => void counts.aborted++))
  server.tool('grow', {}, ({ name }) => void server.tool(name, {}, () => 'new'))
  server.tool('touch', {}, () => server.resourceUpdated('notes://today'))

  server.resource('notes://today', { mimeType: 'text/plain', cache: { ttlMs: 5000 } }, () => 'Buy milk.')
  server.resourceTemplate(
    'notes://day/{day}',
    {
      complete: { day: ['monday', 'tuesday', 'thursday'] },
      list: () => [{ uri: 'notes://day/monday', name: 'monday' }],
    },
    ({ day }) => (day === 'never' ? undefined : Buffer.from(day)),
  )
  server.prompt('greet', { arguments: [{ name: 'who', required: true }] }, ({ who }) => `Greet ${who}.`)
  server.method('acme/double', ({ value }) => ({ value: value * 2 }))
  return server
}
