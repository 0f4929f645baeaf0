// A legacy server need not say which call a question is about. `askerOf` delivers one only when no other client can
// have raised it. Turns decide nothing about that: they only keep calls apart, so that it seldom has to refuse.
import { INTERNAL_ERROR, RpcError } from '../protocol/errors.ts'
import { type Guest, isSameClient } from './guest.ts'
import type { HubRequestOptions } from './options.ts'
import { Pulse } from './waiting.ts'

/** For how many turns a cancelled call stands in the way of its own client's others. */
const GRACE_TURNS = 3
const MAX_WAIT_TURNS = 30
const MAX_HABITS = 10_000

export interface Call {
  /** The tool, prompt or method. */
  subject: string
  readOnly: boolean
  /** Calls of one party may get each other's questions. A client with no session is a new party in each request. */
  party: unknown
  guest: Guest
  options: HubRequestOptions
  /** How many questions it has been asked, and how many of them are open. */
  questions: number
  unanswered: number
  /** When it last did something: arrived, started, asked, was answered or was given up on. */
  since: number
  /** It gave roots that hold for this call alone, as a modern client's do. */
  gaveRoots?: boolean
  /** Given up on. The server may not have noticed, and could still ask. */
  abandoned?: boolean
}

export type Outcome = 'succeeded' | 'failed' | 'abandoned'

/** The calls on one connection. */
export class Turns {
  readonly #turnMs: number
  /** In flight, or lately abandoned. */
  readonly #running = new Set<Call>()
  /** The calls that may well ask, whether they run or wait. */
  readonly #loud = new Set<Call>()
  /** Whether each subject has ever asked; absent until one of its calls has asked or succeeded. */
  readonly #asks = new Map<string, boolean>()
  readonly #callers: Guest[] = []
  /** The clients for whom the server may still ask though their calls are gone. Nothing ever says that it will not. */
  #ghosts: Guest[] = []
  readonly #changed = new Pulse()

  constructor(turnMs: number) {
    this.#turnMs = turnMs
  }

  get busy(): boolean {
    return this.#running.size > 0
  }

  /** Whether another client's call, though gone, could be behind any question. */
  isHauntedFor(guest: Guest): boolean {
    return hasOther(this.#ghosts, guest)
  }

  /** Enters a call in its turn. False means that it needs a connection that no other client uses. */
  async enterInTurn(call: Call): Promise<boolean> {
    if (!this.#isQuiet(call)) this.#loud.add(call)
    await this.#inTurn(call, call.options.signal, () => {
      call.options.signal?.throwIfAborted()
      // Most servers never ask, and a slow call is no reason to part a client from its state.
      if (!this.#loud.has(call) || !this.#wouldClash(call)) this.enter(call)
    })
    return this.#running.has(call)
  }

  enter(call: Call): void {
    call.since = Date.now()
    this.#running.add(call)
    note(this.#callers, call.guest)
  }

  /** Ends a call, whether or not its turn came. */
  leave(call: Call, outcome: Outcome): void {
    const loud = this.#loud.delete(call)
    if (outcome === 'abandoned' && this.#running.has(call)) {
      call.abandoned = true
      call.since = Date.now()
      note(this.#ghosts, call.guest)
      setTimeout(() => this.leave(call, 'failed'), this.#turnMs * GRACE_TURNS).unref()
    } else this.#running.delete(call)
    if (loud && outcome === 'succeeded' && !this.#asks.has(call.subject)) this.#learn(call.subject, false)
    this.#changed.fire()
  }

  /** Others may start while a call waits for an answer, so the answer, which wakes it, takes a turn too. */
  async awaiting<T>(call: Call, answer: Promise<T>, signal: AbortSignal): Promise<T> {
    const count = (step: number): void => {
      call.unanswered += step
      call.since = Date.now()
      this.#changed.fire()
    }
    count(1)
    return answer.finally(() => this.#inTurn(call, signal, () => count(-1)))
  }

  /** Resolves when a call has ended. */
  async ended(call: Call, signal: AbortSignal): Promise<void> {
    await this.#changed.until(() => call.abandoned || !this.#running.has(call), Number.POSITIVE_INFINITY, signal)
  }

  /** Another running call of the same party. */
  siblingOf({ party }: Call): Call | undefined {
    return [...this.#running].findLast((call) => call.party === party && !call.abandoned)
  }

  /** The newest call, if all in flight are one party's. */
  sole(): Call | undefined {
    return ofOneParty([...this.#running])
  }

  /** The call to put a question to, which has just arrived; undefined if none is running. Throws if in doubt. */
  askerOf(): Call | undefined {
    const running = [...this.#running]
    if (running.every((call) => call.abandoned)) return undefined
    const awake = running.filter((call) => !isDormant(call) || Date.now() < this.#graceOf(call))
    const likely = awake.filter((call) => this.#loud.has(call))
    const asker = ofOneParty(likely.length > 0 ? awake : running)
    for (const call of likely.length > 0 ? likely : awake) {
      this.#learn(call.subject, true)
      if (!call.abandoned) this.#loud.add(call)
    }
    if (!asker || hasOther([...this.#ghosts, ...running.map(({ guest }) => guest)], asker.guest)) throw inDoubt()
    return likely.at(-1) ?? asker
  }

  /** The client to put a question to that came outside any call. A server that does so may do it amid any call. */
  askerOutsideCalls([guest, ...others]: Guest[]): Guest {
    if (!this.busy) this.#ghosts = this.#callers
    if (!guest || hasOther(this.#callers.length > 0 ? this.#callers : others, guest)) throw inDoubt()
    return guest
  }

  /** A wrong answer here costs a refused question, never a misdelivered one, so a tool's own hint will do. */
  #isQuiet({ subject, readOnly }: Call): boolean {
    return !(this.#asks.get(subject) ?? !readOnly)
  }

  /** Takes `step` in the very tick in which the turn comes, before another waiter can look. */
  async #inTurn(call: Call, signal: AbortSignal | undefined, step: () => void): Promise<void> {
    const deadline = Date.now() + this.#turnMs * MAX_WAIT_TURNS
    while (!signal?.aborted) {
      // The calls ahead may have shown that the tool does not ask.
      if (this.#isQuiet(call)) this.#loud.delete(call)
      const left = Math.min(this.#turnAt(call), deadline) - Date.now()
      if (left <= 0) break
      await this.#changed.next(left, signal).catch(() => {})
    }
    step()
  }

  /** A time before which a call should not start. Only quiet calls overlap freely with other parties'. */
  #turnAt(call: Call): number {
    const loud = this.#loud.has(call)
    const asks = this.#asks.get(call.subject)
    for (const rival of loud ? this.#running : this.#loud) {
      if (rival.party === call.party) continue
      let end = (asks ? rival.since : Math.min(rival.since, call.since)) + this.#turnMs
      if (!isSameClient(call.guest, rival.guest)) end = rival.abandoned ? 0 : end
      // One client's calls stay on one connection, which holds its state, so they wait for as long as it helps.
      else if (loud && isDormant(rival)) end = this.#graceOf(rival)
      else if (asks) end = Number.POSITIVE_INFINITY
      if (end > Date.now()) return end
    }
    return 0
  }

  /** Whether a question is to be expected that could be this call's or another client's. */
  #wouldClash({ subject, guest }: Call): boolean {
    const rivals = [...this.#running].filter((rival) => !isSameClient(guest, rival.guest))
    if (this.#asks.get(subject)) return rivals.length > 0 || this.isHauntedFor(guest)
    return rivals.some((rival) => this.#asks.get(rival.subject))
  }

  /** When a dormant call stops counting against its own client's other calls. It counts against others' for good. */
  #graceOf({ since, abandoned }: Call): number {
    return since + this.#turnMs * (abandoned ? GRACE_TURNS : 1)
  }

  #learn(subject: string, asks: boolean): void {
    if (this.#asks.size >= MAX_HABITS) this.#asks.clear()
    this.#asks.set(subject, asks)
  }
}

function isDormant({ abandoned, unanswered }: Call): boolean {
  return abandoned || unanswered > 0
}

function ofOneParty(calls: Call[]): Call | undefined {
  const newest = calls.findLast((call) => !call.abandoned)
  return newest && calls.every((call) => call.party === newest.party) ? newest : undefined
}

function hasOther(guests: Guest[], guest: Guest): boolean {
  return guests.some((other) => !isSameClient(other, guest))
}

/** Two different clients are enough to know that nobody is the only one. */
function note(guests: Guest[], guest: Guest): void {
  if (guests.length < 2 && !guests.some((other) => isSameClient(other, guest))) guests.push(guest)
}

function inDoubt(): RpcError {
  return new RpcError(
    INTERNAL_ERROR,
    'The hub cannot tell which of its clients this question is for; call again, or set "isolate" on this server',
  )
}
