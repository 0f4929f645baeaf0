import type { TrafficEvent } from './api.ts'
import type { Feed, Route } from './exchange.ts'

const KEPT_MESSAGES = 200
const KEPT_CHARS = 32_000

/** The latest JSON-RPC messages between a hub and its servers. Give `record` to the hub as its `onTrace`. */
export class Traffic {
  readonly #recent: TrafficEvent[] = []
  readonly #feeds = new Set<Feed<TrafficEvent>>()

  readonly route: Route = {
    method: 'GET',
    path: '/api/traffic',
    handle: (exchange) => {
      const feed = exchange.feed<TrafficEvent>()
      for (const event of this.#recent) feed.emit(event)
      this.#feeds.add(feed)
      feed.onClose(() => this.#feeds.delete(feed))
    },
  }

  readonly record = (server: string, direction: 'send' | 'receive', whole: string): void => {
    // A slice alone would keep the whole message in memory.
    const text = whole.length > KEPT_CHARS ? structuredClone(whole.slice(0, KEPT_CHARS)) : whole
    const event: TrafficEvent = { type: 'traffic', time: Date.now(), server, direction, text, length: whole.length }
    if (this.#recent.push(event) > KEPT_MESSAGES) this.#recent.shift()
    for (const feed of this.#feeds) feed.emit(event)
  }

  close(): void {
    for (const feed of this.#feeds) feed.end()
  }
}
