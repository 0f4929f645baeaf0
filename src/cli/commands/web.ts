import { agentServers } from '../../agent/servers.ts'
import { ConversationStore } from '../../agent/store.ts'
import { Gateway } from '../../gateway/gateway.ts'
import { Traffic } from '../../gateway/traffic.ts'
import { parse } from '../args.ts'
import { AGENT_HELP, AGENT_OPTIONS, agentFor, chooseModel, openTools } from '../chat/setup.ts'
import { Listener } from '../listen.ts'
import { LISTEN_HELP, LISTEN_OPTIONS } from '../listen-options.ts'
import { err, note, out, print } from '../output.ts'
import { followConfig } from '../reload.ts'

export const help = `Usage: ferrule web [--port 3000] [--root DIR]…

Serve a web page for the agent and its tools, POST /chat, and the hub at /mcp and /sse.
With no token, a caller can only use the built-in tools that read. An edit to the servers' file takes effect at once.

Options:
  --port PORT          The port (default: 3000); 0 takes any free one
${LISTEN_HELP}

${AGENT_HELP}

Examples:
  ferrule web --root ~/code/app
  curl localhost:3000/chat -H 'content-type: application/json' -d '{"message":"What does this project do?"}'`

const OPTIONS = { ...AGENT_OPTIONS, ...LISTEN_OPTIONS, port: { type: 'string' } } as const

export async function run(args: string[]): Promise<undefined> {
  const parsed = parse(args, OPTIONS)
  const listener = new Listener(parsed.values, parsed.values.port, 'port')
  const { token, tokenIsOurs, exposed } = listener
  const traffic = new Traffic()
  const model = await chooseModel(parsed)
  const tools = await openTools(parsed, { onTrace: traffic.record })
  const { hub, workspace, files, close } = tools
  const agent = typeof model === 'string' ? undefined : agentFor(parsed, model, tools)
  followConfig(parsed, files, (servers) => hub.update(agentServers({ workspace, servers })))
  const tokenless = !token ? 'everything' : exposed ? 'nothing' : 'reads'
  const gateway = new Gateway({ hub, workspace, agent, traffic, tokenless, store: new ConversationStore() })
  gateway.server.onClose(close)
  const { url } = await listener.serve(gateway.server, { routes: gateway.routes, routesCheckToken: true })

  // A token that the user chose may guard other things too, so it stays out of logs.
  const fragment = token ? `#token=${tokenIsOurs ? token : 'YOUR_TOKEN'}` : ''
  print(`Open ${out.bold(new URL(`/${fragment}`, url).href)}`)
  note(`Chat API at ${new URL('/chat', url)}, MCP at ${url}, legacy SSE at ${new URL('/sse', url)}`)
  if (!token) note(err.yellow('With --no-auth, every program on this machine can write files and run commands.'))
  if (!agent) note(`\n${model}\n\nThe page's tools work without one.`)
}
