import type { InProcessServer } from '../../protocol/types.ts'
import type { Link, LinkEvents } from './link.ts'

/** A link to a server in this process. Messages cross as text, so neither side can alter the other's objects. */
export function inProcessLink(server: InProcessServer, events: LinkEvents): Link {
  const peer = server.connect((text) => events.message(text))
  // Deferred, so that the server is never entered from inside one of its own sends.
  const send = (text: string): Promise<void> => Promise.resolve().then(() => peer.receive(text))
  return {
    transport: 'in-process',
    request: (text, { id }) => void send(text).catch((error) => events.failed(id, error)),
    send,
    close: () => Promise.resolve().then(() => peer.close()),
  }
}
