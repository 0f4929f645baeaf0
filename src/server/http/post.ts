import {
  HEADER_MISMATCH,
  METHOD_NOT_FOUND,
  MISSING_CLIENT_CAPABILITY,
  type RpcError,
  UNSUPPORTED_PROTOCOL_VERSION,
} from '../../protocol/errors.ts'
import type { HttpHeaders } from '../../protocol/headers.ts'
import type { RequestId } from '../../protocol/jsonrpc.ts'
import type { Caller } from '../context.ts'
import { InsufficientScope } from '../registry.ts'
import type { Exchange } from '../round.ts'
import { StoreUnavailable } from '../store.ts'
import { EventStream, KEEP_ALIVE_MS } from './event-stream.ts'
import type { Gate } from './gate.ts'
import { accepts, EVENT_STREAM, type HttpReply, JSON_TYPE } from './records.ts'
import type { ResumableStream } from './resumable.ts'
import type { HttpSession, Sessions } from './sessions.ts'

const MODERN_STATUS = new Map([
  [METHOD_NOT_FOUND, 404],
  [HEADER_MISMATCH, 400],
  [MISSING_CLIENT_CAPABILITY, 400],
  [UNSUPPORTED_PROTOCOL_VERSION, 400],
])

/** A request that has passed the gate. */
export interface Visit {
  method: string
  url: string
  headers: HttpHeaders
  body: string
  caller: Caller | undefined
  /** Set when another replica has handed the request to this one. */
  forwarded?: boolean
}

/** What one POST asks for. */
export interface Post {
  visit: Visit
  reply: HttpReply
  modern: boolean
  /** The id of its request, or of the first one in a batch. */
  requestId: RequestId | undefined
  session: HttpSession | undefined
}

/** The reply to one POST: JSON, unless something must be sent before the response or the response is slow. */
export class PostExchange implements Exchange {
  readonly caller: Caller | undefined
  readonly headers: HttpHeaders
  readonly #post: Post
  readonly #gate: Gate
  readonly #sessions: Sessions
  #connection: EventStream | undefined
  #resumable: ResumableStream | undefined
  #timer: ReturnType<typeof setTimeout> | undefined
  #ended = false

  constructor(post: Post, gate: Gate, sessions: Sessions) {
    this.caller = post.visit.caller
    this.headers = post.visit.headers
    this.#post = post
    this.#gate = gate
    this.#sessions = sessions
  }

  get backlog(): number {
    return (this.#resumable ?? this.#connection)?.backlog ?? 0
  }

  /** Starts the stream after a while of silence, so that keep-alives can flow. */
  keepAlive(): void {
    if (!this.#ended && !this.#connection) this.#timer = setTimeout(() => this.#open(), KEEP_ALIVE_MS)
  }

  send(message: string): boolean {
    if (!this.#open()) return false
    return this.#resumable?.send(message) ?? !!this.#connection?.send({ event: 'message', data: message })
  }

  async drained(): Promise<void> {
    await (this.#resumable ?? this.#connection)?.drained()
  }

  release(): void {
    if (this.#post.session && this.#open()) this.#resumable?.release()
  }

  end(response?: string, error?: RpcError, refused?: boolean): void {
    const { reply, requestId } = this.#post
    this.#ended = true
    clearTimeout(this.#timer)
    if (this.#connection) this.#endStream(response)
    else if (response === undefined) {
      // A cancelled request gets a stream with nothing in it, since 202 is for notifications alone.
      if (requestId === undefined) reply.send(202, {})
      else new EventStream(reply).end()
    } else if (error instanceof InsufficientScope) {
      const challenge = this.#gate.challenge(error.scopes, this.caller && 'insufficient_scope')
      reply.send(this.caller ? 403 : 401, { ...JSON_TYPE, ...challenge }, response)
    } else {
      const status = error ? this.#statusOf(error, refused) : 200
      if (status === 200 && !accepts(this.headers, 'application/json') && this.#open()) this.#endStream(response)
      else reply.send(status, JSON_TYPE, response)
    }
  }

  #statusOf(error: RpcError, refused: boolean | undefined): number {
    if (error instanceof StoreUnavailable) return 503
    if (refused) return 400
    return (this.#post.modern && MODERN_STATUS.get(error.code)) || 200
  }

  #open(): boolean {
    if (this.#connection) return true
    if (!accepts(this.headers, EVENT_STREAM)) return false
    const { reply, session, requestId } = this.#post
    clearTimeout(this.#timer)
    this.#connection = new EventStream(reply)
    this.#resumable = session && this.#sessions.openStream(session, this.#connection, requestId)
    return true
  }

  #endStream(response: string | undefined): void {
    if (response !== undefined) this.send(response)
    if (this.#resumable) this.#sessions.finishStream(this.#resumable)
    else this.#connection?.end()
  }
}
