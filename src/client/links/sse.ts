import { messageOf } from '../../protocol/errors.ts'
import { redactUrl } from '../../system/network.ts'
import { ConnectionError, ExpiredError, TransientError } from '../errors.ts'
import { ignore, settlesWithin } from '../waiting.ts'
import { type Endpoint, type Hold, isEventStream } from './endpoint.ts'
import type { Link, LinkEvents, Outgoing } from './link.ts'

/** How long `close` waits for its last messages. */
const LINGER_MS = 1000

/** A link over the 2024-11-05 transport: one event stream down, which is the session, and POSTs up. */
export class SseLink implements Link {
  readonly transport = 'sse'
  readonly #endpoint: Endpoint
  readonly #events: LinkEvents
  readonly #override: string | URL | undefined
  readonly #sending = new Set<Promise<void>>()
  #messageUrl: Promise<URL> | undefined

  constructor(endpoint: Endpoint, events: LinkEvents, messageUrl: string | URL | undefined) {
    this.#endpoint = endpoint
    this.#events = events
    this.#override = messageUrl
  }

  request(text: string, { id }: Outgoing): void {
    this.#post(text, (login) => this.#events.hold(id, login)).catch((error) => this.#events.failed(id, error))
  }

  send(text: string): Promise<void> {
    const sending = this.#post(text, (login) => login)
    this.#sending.add(sending)
    return sending.finally(() => this.#sending.delete(sending))
  }

  async close(): Promise<void> {
    await settlesWithin(Promise.allSettled(this.#sending), LINGER_MS)
    this.#endpoint.abortAll()
  }

  #post(body: string, hold: Hold): Promise<void> {
    this.#messageUrl ??= this.#open(hold)
    const opening = this.#messageUrl
    return this.#endpoint.run(async (abortable) => {
      const headers = { 'content-type': 'application/json', accept: 'application/json, text/event-stream' }
      const response = await this.#endpoint.send(await opening, { method: 'POST', headers, body }, abortable, hold)
      const text = await this.#endpoint.text(response)
      const { status } = response
      if (status < 300) return
      const failure = this.#endpoint.failure(status, text)
      if (status !== 404) throw failure
      const expiry = new ExpiredError(failure.message, { status, mayHaveRun: false })
      this.#events.expired(expiry)
      throw expiry
    })
  }

  /** Opens the stream, and resolves to where it says to POST. */
  #open(hold: Hold): Promise<URL> {
    const { url } = this.#endpoint
    return new Promise((resolve, reject) => {
      let announced = false
      const reading = this.#endpoint.run(async (abortable) => {
        const request = { method: 'GET', headers: { accept: 'text/event-stream' } } as const
        const response = await this.#endpoint.send(url, request, abortable, hold)
        if (!isEventStream(response)) throw this.#endpoint.failure(response.status, await this.#endpoint.text(response))
        await this.#endpoint.events(response, {}, ({ event, data }) => {
          if (event === 'message') this.#events.message(data)
          if (event !== 'endpoint') return
          resolve(this.#resolve(data, response.url))
          announced = true
        })
      })
      const ended = (cause?: unknown): void => {
        const message = `The event stream from ${redactUrl(url)} ended${cause ? `: ${messageOf(cause)}` : ''}`
        const error = new TransientError(message, { cause })
        if (announced) this.#events.closed(error)
        else this.#messageUrl = undefined
        reject(cause ?? error)
      }
      reading.then(ended, ended).catch(ignore)
    })
  }

  #resolve(announcement: string, base: URL): URL {
    const announced = URL.parse(announcement.trim(), base.href)
    if (this.#override !== undefined) {
      const url = new URL(this.#override, base)
      for (const [name, value] of announced?.searchParams ?? []) url.searchParams.set(name, value)
      return url
    }
    if (announced?.origin === base.origin) return announced
    const problem = `asks for messages at ${announced ? `another origin, ${announced.origin}` : 'no valid URL'}`
    throw new ConnectionError(`${redactUrl(base)} ${problem}; set messageUrl to choose where they go`)
  }
}
