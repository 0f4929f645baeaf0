import { messageOf, RpcError, toRpcError } from '../protocol/errors.ts'
import { isObject, type JsonObject } from '../protocol/json.ts'
import {
  type Decoded,
  decode,
  encodeError,
  encodeResult,
  type RequestId,
  type RpcRequest,
} from '../protocol/jsonrpc.ts'
import { META, MODERN_REVISION } from '../protocol/revisions.ts'
import { LOG_LEVELS, type LogMessage, type Progress, type Question } from '../protocol/types.ts'
import type { Call, Calls } from './call.ts'
import { logLevelOf } from './envelope.ts'
import { ConnectionError, excerpt } from './errors.ts'
import type { ClientOptions } from './options.ts'
import { answer } from './questions.ts'
import { scoped } from './waiting.ts'

/** More questions than this at once come from a broken server. */
const MAX_OPEN_QUESTIONS = 10_000
const GLUED_RESPONSE = /\{\s*"(?:jsonrpc|result|id)"\s*:/

export interface InboxHooks {
  reply(text: string): void
  /** Takes a notification about the server as a whole, and says whether it knew the method. */
  announce(method: string, params: JsonObject): boolean
  diagnostic(text: string): void
}

/** Sorts what a server sends, in order of arrival: answers to their calls, notifications and questions to handlers. */
export class Inbox {
  readonly #calls: Calls
  readonly #options: ClientOptions
  readonly #hooks: InboxHooks
  readonly #questions = new Map<RequestId, AbortController>()

  constructor(calls: Calls, options: ClientOptions, hooks: InboxHooks) {
    this.#calls = calls
    this.#options = options
    this.#hooks = hooks
  }

  receive(text: string, streamOf?: number): void {
    const decoded = decode(text)
    if (Array.isArray(decoded)) for (const each of decoded) this.#sort(each, text, streamOf)
    else this.#sort(decoded, text, streamOf)
  }

  /** Ends the questions that are still being answered. */
  close(reason: Error): void {
    for (const controller of this.#questions.values()) controller.abort(reason)
  }

  #sort(decoded: Decoded, text: string, streamOf: number | undefined): void {
    if (decoded.kind === 'response') {
      const { id, error } = decoded.message
      if (this.#calls.settle(decoded.message) || !error || (id ?? null) !== null) return
      // An error with no id may be about a notification, so only a stream of its own ties it to a call.
      const call = this.#calls.take(streamOf)
      if (call) call.reject(new RpcError(error.code, error.message, error.data))
      else this.#hooks.diagnostic(`The server reported an error about no request: ${excerpt(error.message)}`)
    } else if (decoded.kind === 'notification') {
      try {
        this.#notification(decoded.message.method, decoded.message.params ?? {}, streamOf)
      } catch (error) {
        this.#hooks.diagnostic(`The handler of ${excerpt(decoded.message.method)} threw: ${messageOf(error)}`)
      }
    } else if (decoded.kind === 'request') {
      void this.#question(decoded.message, streamOf)
    } else if (decoded.kind === 'ignored' && decoded.id !== null && this.#calls.has(decoded.id)) {
      const problem = `The server sent a malformed response. ${decoded.error.message}: ${excerpt(text)}`
      this.#calls.take(decoded.id)?.reject(new ConnectionError(problem))
    } else if (text.trim() !== '') {
      this.#noise(text)
    }
  }

  #noise(text: string): void {
    this.#hooks.diagnostic(`Skipped output that is not JSON-RPC: ${excerpt(text)}`)
    // Noise with no newline of its own runs into the next message.
    const start = text.search(GLUED_RESPONSE)
    const rest = start > 0 ? decode(text.slice(start)) : []
    if (!Array.isArray(rest) && rest.kind === 'response') this.#calls.settle(rest.message)
  }

  /** The call that a message is about: the one whose stream carried it, or the only one that can have caused it. */
  #owner(streamOf: number | undefined, test = (call: Call) => call.isWork): Call | undefined {
    return streamOf === undefined ? this.#calls.only(test) : this.#calls.get(streamOf)
  }

  #notification(method: string, params: JsonObject, streamOf: number | undefined): void {
    if (method === 'notifications/progress') {
      const { progressToken, ...progress } = params
      const call = this.#calls.get(Number(progressToken))
      if (!call) return
      this.#calls.touch(call)
      call.options.onProgress?.(progress as Progress)
    } else if (method === 'notifications/message') {
      this.#log(params as LogMessage, streamOf)
    } else if (method === 'notifications/cancelled') {
      const id = params.requestId as RequestId
      this.#questions.get(id)?.abort(new Error('The server withdrew its question'))
      if (this.#calls.get(id)?.method === 'subscriptions/listen') this.#calls.take(id)?.resolve({})
    } else if (method === 'notifications/subscriptions/acknowledged') {
      const id = isObject(params._meta) ? params._meta[META.subscriptionId] : undefined
      const call = this.#calls.get(streamOf ?? Number(id))
      if (!call) return
      call.holds++
      call.options.onNotification?.(method, params)
    } else if (!this.#hooks.announce(method, params)) {
      const handler = this.#owner(streamOf)?.options.onNotification ?? this.#options.onNotification
      handler?.(method, params)
    }
  }

  #log(message: LogMessage, streamOf: number | undefined): void {
    // A modern server logs only for requests that ask.
    const call = this.#owner(streamOf, (each) => each.isWork && (each.revision !== MODERN_REVISION || !!each.logLevel))
    const least = call?.logLevel ?? logLevelOf(this.#options)
    const severity = LOG_LEVELS.indexOf(message.level)
    // A legacy session has one level, the lowest that any request has asked for.
    if (!least || (severity !== -1 && severity < LOG_LEVELS.indexOf(least))) return
    const handler = call?.options.onLog ?? this.#options.onLog
    handler?.(message)
  }

  async #question({ id, method, params }: RpcRequest, streamOf: number | undefined): Promise<void> {
    if (method === 'ping') return this.#hooks.reply(encodeResult(id, {}))
    const owner = this.#owner(streamOf)
    const controller = new AbortController()
    this.#questions.set(id, controller)
    try {
      if (this.#questions.size > MAX_OPEN_QUESTIONS) throw new Error(`Over ${MAX_OPEN_QUESTIONS} questions are open`)
      const answering = scoped([controller.signal, owner?.signal], (signal) =>
        answer(String(id), { method, params } as Question, this.#options, owner?.options, signal),
      )
      const waiting = owner ? [owner] : [...this.#calls.values()].filter((call) => call.isWork)
      this.#hooks.reply(encodeResult(id, (await this.#calls.hold(waiting, answering)) ?? {}))
    } catch (error) {
      if (!controller.signal.aborted) this.#hooks.reply(encodeError(id, toRpcError(error)))
    } finally {
      this.#questions.delete(id)
    }
  }
}
