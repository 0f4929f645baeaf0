import { setTimeout as sleep } from 'node:timers/promises'
import { INTERNAL_ERROR, RpcError } from '../protocol/errors.ts'
import type { JsonObject } from '../protocol/json.ts'
import type { LogMessage, Question } from '../protocol/types.ts'
import type { ConnectionHost } from './connection.ts'
import { type Guest, type GuestSession, isSameClient } from './guest.ts'
import { type Call, Turns } from './turns.ts'
import { Pulse } from './waiting.ts'

/** How long a request for roots waits for a client that can be asked. */
const ROOTS_WAIT_MS = 600_000
/** Nothing tells when a server has acted on the roots that it was given, so the next call allows it a moment. */
const ROOTS_SETTLE_MS = 50

/** Who uses one connection, and so who gets what its server sends without saying for whom. */
export class Switchboard {
  readonly turns: Turns
  /** The one client that may use the connection: it is isolated, or the server holds that client's roots. */
  owner: Guest | undefined
  /** The server has asked for roots outside any call. */
  keepsRoots = false
  /** When a guest last came; 0 if none has. */
  usedAt = 0
  /** The requests that are running or waiting here. */
  active = 0
  readonly sessions = new Map<GuestSession, Guest>()
  readonly #host: ConnectionHost
  readonly #visited = new Pulse()
  #rootsWaiters = 0

  constructor(host: ConnectionHost) {
    this.#host = host
    this.turns = new Turns(host.turnMs)
  }

  /** Whether the connection is open to this guest. */
  admits(guest: Guest): boolean {
    return !this.owner || isSameClient(this.owner, guest)
  }

  visit(guest: Guest): void {
    this.usedAt = Date.now()
    if (guest.session) this.sessions.set(guest.session, guest)
    if (guest.session?.ask) this.#visited.fire()
  }

  /** Answers a request for roots that came when nobody could be asked, before the call that brought them goes on. */
  async offerRoots(guest: Guest): Promise<void> {
    if (this.#rootsWaiters === 0) return
    this.owner = guest
    this.#visited.fire()
    await sleep(ROOTS_SETTLE_MS)
  }

  /** A question that the client could not tie to a request. */
  async ask(question: Question, signal: AbortSignal): Promise<JsonObject> {
    const isRoots = question.method === 'roots/list'
    const call = isRoots && this.owner?.session?.ask ? undefined : await this.turns.askerOf(signal)
    if (call) return this.askWithin(call, question, signal)
    if (isRoots) return this.#askRoots(question, signal)
    const [session, ...others] = this.sessions.keys()
    if (session?.ask && others.length === 0) return session.ask(question, this.#host.name, signal)
    throw new RpcError(INTERNAL_ERROR, 'The hub has no one client to put this question to; ask it during a call')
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
    const answer = await this.put(call, key, question, signal)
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

  /** With no call running, a message is about the server and is for all. Among several parties' calls it is for none. */
  #audience(): Iterable<GuestSession> {
    if (!this.turns.busy) return this.sessions.keys()
    const session = this.turns.sole()?.guest.session
    return session ? [session] : []
  }

  /** The server will keep the answer, so whoever gives it has the connection alone from then on. */
  async #askRoots(question: Question, signal: AbortSignal): Promise<JsonObject> {
    const canAnswer = (guest: Guest | undefined): boolean => Boolean(guest?.roots ?? guest?.session?.ask)
    const giver = (): Guest | undefined => (this.owner ? [this.owner] : [...this.sessions.values()]).findLast(canAnswer)
    this.keepsRoots = true
    this.#rootsWaiters++
    try {
      if (!giver()) await this.#visited.until(() => giver() !== undefined, ROOTS_WAIT_MS, signal)
    } finally {
      this.#rootsWaiters--
    }
    const guest = giver()
    this.owner = guest ?? this.owner
    const answer = guest?.roots ?? (await guest?.session?.ask?.(question, this.#host.name, signal))
    if (!answer) throw new RpcError(INTERNAL_ERROR, 'No client of the hub has given its roots')
    return answer
  }
}
