// An agent with the built-in tools and a function of its own. It may read this folder, and do nothing else to it.
//   OPENAI_BASE_URL=http://localhost:11434 MODEL=qwen3 npx tsx examples/agent.ts "What is 17 days from today?"
import { Agent, agentHub, createModel, tool } from 'ferrule/agent'
import { workspaceServer } from 'ferrule/workspace'

const { OPENAI_BASE_URL: baseUrl, OPENAI_API_KEY: apiKey, MODEL: model } = process.env
if (!baseUrl || !model) throw new Error('Set OPENAI_BASE_URL and MODEL.')

const addDays = tool(
  'add_days',
  {
    description: 'The date some days after another, or after today.',
    inputSchema: {
      type: 'object',
      properties: { date: { type: 'string', description: 'Such as 2030-01-31.' }, days: { type: 'integer' } },
      required: ['days'],
    },
  },
  ({ date, days }) => new Date((date ? Date.parse(date) : Date.now()) + days * 86_400_000).toISOString().slice(0, 10),
)

const workspace = workspaceServer()
const hub = agentHub({ workspace, functions: [addDays] })
const agent = new Agent({ model: createModel({ baseUrl, model, apiKey }), hub, workspace, allow: ['add_days'] })

try {
  for await (const event of agent.run(process.argv[2] ?? 'What is this project?')) {
    if (event.type === 'text') process.stdout.write(event.text)
    if (event.type === 'tool_result') console.error(`${event.message.name}: ${event.message.status}`)
    if (event.type === 'done') console.log(event.reason ?? '')
  }
} finally {
  await hub.close()
}
