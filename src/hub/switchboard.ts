import { setTimeout as sleep } from 'node:timers/promises'
import { INTERNAL_ERROR, INVALID_REQUEST, RpcError } from '../protocol/errors.ts'
import { canonical, type JsonObject } from '../protocol/json.ts'
import type { LogMessage, Question } from '../protocol/types.ts'
import type { ConnectionHost } from './connection.ts'
import { type Guest, type GuestSession, isSameClient, takesQuestions } from './guest.ts'
import { type Call, Turns } from './turns.ts'
import { Pulse } from './waiting.ts'

/** Nothing tells when a server has acted on the roots that it was given, so the next call allows it a moment. */
const ROOTS_SETTLE_MS = 50
const MAX_LABELS = 1000

/** Who uses one connection, and so who gets what its server sends without saying for whom. */
export class Switchboard {
  readonly turns: Turns
  /** The one client that may use the connection: it is isolated, or the server holds that client's roots. */
  owner: Guest | undefined
  /** The server has asked for roots outside any call. */
  keepsRoots = false
  /** It did so when no client could be asked, and the next request is to bring them. */
  lacksRoots = false
  /** When a guest last came; 0 if none has. */
  usedAt = 0
  /** The requests that are running or waiting here. */
  active = 0
  readonly sessions = new Map<GuestSession, Guest>()
  /** The clients with no session that have been here. */
  readonly #labels = new Set<string>()
  readonly #host: ConnectionHost
  readonly #rootsGiven = new Pulse()
  #rootsWaiters = 0

  constructor(host: ConnectionHost) {
    this.#host = host
    this.turns = new Turns(host.turnMs)
  }

  /** Whether the connection is open to this guest. */
  admits(guest: Guest): boolean {
    return !this.owner || isSameClient(this.owner, guest)
  }

  /** Whether a guest is better off elsewhere: it has no state here to lose, and its questions would be refused. */
  deters(guest: Guest): boolean {
    const known = guest.session ? this.sessions.has(guest.session) : this.#labels.has(guest.label)
    return !known && takesQuestions(guest) && this.turns.isHauntedFor(guest)
  }

  visit(guest: Guest): void {
    this.usedAt = Date.now()
    if (guest.session) this.sessions.set(guest.session, guest)
    else if (this.#labels.size < MAX_LABELS) this.#labels.add(guest.label)
  }

  /** Asks a call's client for its roots. One that will not say has none, which is no reason to fail the call. */
  async fetchRoots(call: Call): Promise<void> {
    const { signal = new AbortController().signal } = call.options
    const roots = await this.put(call, 'roots', { method: 'roots/list', params: {} }, signal).catch(() => ({
      roots: [],
    }))
    signal.throwIfAborted()
    call.guest = { ...call.guest, roots }
  }

  /** Gives the server the roots that a call has brought, if it lacks them or holds others, before the call goes on. */
  async offerRoots(guest: Guest, announceChange: () => unknown): Promise<void> {
    const held = this.owner?.roots
    if (!this.lacksRoots && (!held || canonical(held) === canonical(guest.roots))) return
    this.owner = guest
    this.lacksRoots = false
    if (this.#rootsWaiters > 0) this.#rootsGiven.fire()
    else announceChange()
    await sleep(ROOTS_SETTLE_MS)
  }

  /** A question that the client could not tie to a request. */
  async ask(question: Question, signal: AbortSignal): Promise<JsonObject> {
    const isRoots = question.method === 'roots/list'
    const call = isRoots && this.owner?.session?.ask ? undefined : this.turns.askerOf()
    if (call)
      return call.guest.session?.ask ? this.askWithin(call, question, signal) : this.#askAmong(call, question, signal)
    if (isRoots) return this.#askRoots(question, signal)
    const { session } = this.turns.askerOutsideCalls([...this.sessions.values()])
    if (session?.ask) return session.ask(question, this.#host.name, signal)
    throw new RpcError(INTERNAL_ERROR, "The hub's client can be asked only during a call")
  }

  /** Puts a legacy server's question to the client that made a call. */
  async askWithin(call: Call, question: Question, signal: AbortSignal): Promise<JsonObject> {
    const { guest } = call
    const isRoots = question.method === 'roots/list'
    if (isRoots) {
      this.owner = guest
      if (guest.roots) return guest.roots
      call.gaveRoots = !guest.session?.ask
    }
    // Legacy questions have no keys of their own, and the keys of one call must differ.
    const key = `${question.method.split('/')[0]}-${++call.questions}`
    const answer = await this.turns.awaiting(call, this.put(call, key, question, signal), signal)
    if (isRoots && !guest.session?.ask) this.owner = { ...guest, roots: answer }
    return answer
  }

  /** Hands a question to a call's own handler, or else to its client. */
  async put({ guest, options }: Call, key: string, question: Question, signal: AbortSignal): Promise<JsonObject> {
    if (options.onQuestion) return options.onQuestion(key, question, signal)
    if (guest.session?.ask) return guest.session.ask(question, this.#host.name, signal)
    throw new RpcError(INTERNAL_ERROR, `Nobody is there to answer ${question.method}`)
  }

  log(message: LogMessage): void {
    const onLog = this.turns.sole()?.options.onLog
    if (onLog) onLog(message)
    else for (const session of this.#audience()) session.log(message, this.#host.name)
  }

  notify(method: string, params: JsonObject): void {
    const onNotification = this.turns.sole()?.options.onNotification
    if (onNotification) onNotification(method, params)
    else for (const session of this.#audience()) session.notify(method, params)
  }

  /** A modern client's answer comes back only to a running call. If that ends first, the question was a sibling's. */
  async #askAmong(first: Call, question: Question, signal: AbortSignal): Promise<JsonObject> {
    for (let call: Call | undefined = first; call; call = this.turns.siblingOf(first)) {
      const answer = await Promise.race([this.askWithin(call, question, signal), this.turns.ended(call, signal)])
      if (answer) return answer
    }
    throw new RpcError(INTERNAL_ERROR, 'The call that this question was about has ended')
  }

  /** With no call running, a message is about the server and is for all. Among several parties' calls it is for none. */
  #audience(): Iterable<GuestSession> {
    if (!this.turns.busy) return this.sessions.keys()
    const session = this.turns.sole()?.guest.session
    return session ? [session] : []
  }

  /** The server will keep the answer, so whoever gives it has the connection alone from then on. */
  async #askRoots(question: Question, signal: AbortSignal): Promise<JsonObject> {
    this.keepsRoots = true
    const giver = this.owner ?? [...this.sessions.values()].findLast(({ session }) => session?.ask)
    if (giver?.session?.ask) {
      this.owner = { ...giver, roots: undefined }
      try {
        return await giver.session.ask(question, this.#host.name, signal)
      } catch (error) {
        // An HTTP client with no stream open can be asked only within a request.
        if (!(error instanceof RpcError && error.code === INVALID_REQUEST)) throw error
      }
    }
    if (!this.owner?.roots) {
      this.lacksRoots = true
      this.#rootsWaiters++
      // The server decides how long it waits. If it gives up, it is prompted to ask again when there are roots.
      await this.#rootsGiven.next(Number.POSITIVE_INFINITY, signal).finally(() => this.#rootsWaiters--)
    }
    return this.owner?.roots as JsonObject
  }
}
