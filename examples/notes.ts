// A small, whole server: a tool, a question, a resource template and a prompt. The other server examples serve it.
import { McpServer } from 'ferrule/server'

export const server = new McpServer({ name: 'notes', version: '1.0.0' })
const notes = new Map([['welcome', 'Notes live in memory until the server stops.']])

server.tool(
  'save_note',
  {
    description: 'Save a note under a title. Asks before it replaces one.',
    inputSchema: {
      type: 'object',
      properties: { title: { type: 'string' }, text: { type: 'string' } },
      required: ['title', 'text'],
    },
    examples: [{ title: 'shopping', text: 'Milk' }],
  },
  async ({ title, text }, ctx) => {
    if (notes.has(title)) {
      const reply = await ctx.elicit('replace', { message: `Replace "${title}"?`, schema: { type: 'object' } })
      if (reply.action !== 'accept') return `Kept "${title}".`
    }
    notes.set(title, text)
    server.resourceUpdated(uriOf(title))
    server.listChanged('resources')
    return `Saved "${title}".`
  },
)

server.resourceTemplate(
  'notes://note/{title}',
  {
    name: 'note',
    mimeType: 'text/plain',
    list: () => [...notes.keys()].map((title) => ({ uri: uriOf(title), name: title })),
    complete: { title: (typed) => [...notes.keys()].filter((title) => title.startsWith(typed)) },
  },
  ({ title }) => notes.get(title),
)

server.prompt(
  'summarize',
  { description: 'Summarize a note.', arguments: [{ name: 'title', required: true }] },
  ({ title }) => `Summarize this note:\n\n${notes.get(title) ?? '(There is no such note.)'}`,
)

function uriOf(title: string): string {
  return `notes://note/${encodeURIComponent(title)}`
}
