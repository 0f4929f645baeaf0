// Which revisions and transports a server speaks. Each takes a connection of its own, one at a time, since a server
// may hold a port or a lock.
import type { ServerEntry } from '../../client/config/index.ts'
import { eraOf, LEGACY_REVISIONS, MODERN_REVISION, REVISIONS, type Revision } from '../../protocol/revisions.ts'
import { showStatus } from '../output.ts'
import type { Overrides, Session } from '../session.ts'

export interface Dialects {
  revisions: Revision[]
  transports: string[]
}

/** `first` is what an ordinary connection found. A server that ignores an attempt is given `patienceMs`. */
export async function findDialects(
  session: Session,
  entry: ServerEntry,
  first: { revision: Revision; transport: string },
  patienceMs: number,
): Promise<Dialects> {
  const revisions = new Set([first.revision])
  const transports = new Set([first.transport])
  const attempt = async (what: string, options: Overrides): Promise<Revision | undefined> => {
    showStatus(`Trying ${what}…`)
    const quiet = { timeoutMs: patienceMs, onDiagnostic: undefined }
    const client = await session.open(entry, { ...quiet, ...options }).catch(() => session.signal.throwIfAborted())
    if (!client) return undefined
    const { revision, transport } = client
    revisions.add(revision)
    transports.add(transport)
    await client.close()
    return revision
  }

  if (eraOf(first.revision) === 'legacy') await attempt(MODERN_REVISION, { era: 'modern' })
  for (const offer of LEGACY_REVISIONS) {
    if (!revisions.has(offer)) await attempt(offer, { era: 'legacy', offer })
  }
  const target = await entry.resolve()
  if ('url' in target && !transports.has('sse')) {
    const sse = { era: 'legacy', transport: 'sse' } as const
    const sibling =
      /\/mcp\/?$/.test(new URL(target.url).pathname) && String(target.url).replace(/\/mcp\/?(?=$|\?)/, '/sse')
    await attempt('SSE', sibling ? { ...sse, url: sibling, auth: undefined } : sse)
  }
  return { revisions: REVISIONS.filter((revision) => revisions.has(revision)), transports: [...transports] }
}
