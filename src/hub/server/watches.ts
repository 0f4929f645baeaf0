import { isObject, type JsonObject } from '../../protocol/json.ts'
import type { Result } from '../../protocol/types.ts'
import type { View } from '../view.ts'

interface Watch {
  holds: number
  stopping: Promise<() => Promise<void>>
}

/** The hub's subscriptions at its servers: one per URI, for as long as a client has one at the hub. */
export class Watches {
  readonly #watches = new Map<string, Watch>()
  readonly #onUpdate: (uri: string) => void

  constructor(onUpdate: (uri: string) => void) {
    this.#onUpdate = onUpdate
  }

  /** Keeps a subscription until the result is called. */
  hold(uri: string): () => void {
    const watch = this.#watches.get(uri)
    if (watch) watch.holds++
    return () => {
      if (!watch || --watch.holds > 0) return
      this.#watches.delete(uri)
      watch.stopping.then((stop) => stop()).catch(() => {})
    }
  }

  /** `resources/subscribe`: the server has agreed before the client is told so. */
  async subscribe(view: View, params: JsonObject, next: () => Promise<Result>): Promise<Result> {
    const release = await this.#open(view, params.uri)
    return next().finally(release)
  }

  /** `subscriptions/listen`: a URI that leads nowhere for this client is left out of the acknowledgment. */
  async listen(view: View, request: { params: JsonObject }, next: () => Promise<Result>): Promise<Result> {
    const { notifications } = request.params
    if (!isObject(notifications) || !Array.isArray(notifications.resourceSubscriptions)) return next()
    const uris = notifications.resourceSubscriptions
    const releases = await Promise.all(uris.map((uri) => this.#open(view, uri).catch(() => undefined)))
    const resourceSubscriptions = uris.filter((uri, at) => releases[at] || typeof uri !== 'string')
    request.params = { ...request.params, notifications: { ...notifications, resourceSubscriptions } }
    return next().finally(() => {
      for (const release of releases) release?.()
    })
  }

  async #open(view: View, asked: unknown): Promise<() => void> {
    // Also when another client has the subscription already: this one may not see that server.
    const { upstream, uri: own } = await view.locate(asked)
    const uri = asked as string
    const watch = this.#watches.get(uri) ?? {
      holds: 0,
      stopping: upstream.watch(view.guest, own, () => this.#onUpdate(uri)),
    }
    this.#watches.set(uri, watch)
    const release = this.hold(uri)
    await watch.stopping.catch((error) => {
      release()
      throw error
    })
    return release
  }
}
