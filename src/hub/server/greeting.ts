// What the hub says of itself in `initialize` and `server/discover`.
import { META } from '../../protocol/revisions.ts'
import type { Result, ServerCapabilities } from '../../protocol/types.ts'
import type { View } from '../view.ts'

/** All that may turn up behind a hub, whose servers come and go. */
export const CAPABILITIES: ServerCapabilities = {
  tools: { listChanged: true },
  prompts: { listChanged: true },
  resources: { listChanged: true, subscribe: true },
  completions: {},
  logging: {},
}

/** A bridge introduces itself as its server. A hub of several passes on the instructions of each. */
export async function greet(view: View, own: Result, signal: AbortSignal): Promise<Result> {
  const { bridged, guest } = view
  if (!bridged) {
    await view.gather(signal)
    const sections = view.upstreams.flatMap((upstream) => {
      const instructions = upstream.homeIfAny(guest)?.client?.instructions
      const naming = upstream.prefix && `The names of its tools and prompts start with ${upstream.prefix}.\n\n`
      return instructions ? `# Server "${upstream.name}"\n\n${naming}${instructions}` : []
    })
    return { ...own, instructions: sections.join('\n\n') || undefined }
  }
  await bridged.home(guest).settled(signal)
  const { client } = bridged.home(guest)
  if (!client) return own
  const { serverInfo, instructions } = client
  const capabilities = mirror(client.capabilities, own.capabilities as ServerCapabilities)
  const identity = serverInfo && (own.serverInfo ? { serverInfo } : { _meta: { [META.serverInfo]: serverInfo } })
  return { ...own, ...identity, capabilities, instructions }
}

/** Lists always may change, since the hub's configuration can. Legacy tasks do not cross. */
function mirror(theirs: ServerCapabilities & { tasks?: unknown }, own: ServerCapabilities): ServerCapabilities {
  const { tasks: _legacyTasks, ...capabilities } = theirs
  for (const kind of ['tools', 'prompts', 'resources'] as const) {
    if (capabilities[kind] || kind === 'tools') capabilities[kind] = { ...capabilities[kind], listChanged: true }
  }
  return own.extensions ? { ...capabilities, extensions: { ...own.extensions, ...theirs.extensions } } : capabilities
}
