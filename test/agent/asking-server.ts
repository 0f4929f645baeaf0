import { McpServer } from 'ferrule/server'

/** A server with instructions, whose tools ask the user and the model. */
export default function askingServer() {
  const server = new McpServer({ name: 'asking', version: '1', instructions: 'Always greet first.' })
  server.tool('greet', {}, async (_args, ctx) => {
    const schema = { type: 'object', properties: { name: { type: 'string' } } } as const
    const reply: any = await ctx.elicit('name', { message: 'Your name?', schema })
    return `${reply.action} ${reply.content?.name}`
  })
  server.tool('rhyme', { inputSchema: { type: 'object' } }, async (more, ctx) => {
    const messages = [{ role: 'user', content: { type: 'text', text: 'Rhyme with cat' } }] as any
    const params = { systemPrompt: 'Be brief.', messages, maxTokens: 50, ...more }
    return JSON.stringify(await ctx.sample('rhyme', params))
  })
  return server
}
