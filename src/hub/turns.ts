// A legacy server on a single stream does not say which call a question is about. So calls that might ask take
// turns between parties, and a question is delivered only once all the calls that could have raised it are one party's.
import { INTERNAL_ERROR, RpcError } from '../protocol/errors.ts'
import { type Guest, isSameClient } from './guest.ts'
import type { HubRequestOptions } from './options.ts'
import { Pulse } from './waiting.ts'

/** Lookalike clients may be one, whose state a second connection would split, so they wait this many times longer. */
const LOOKALIKE_FACTOR = 3
/** How long a question waits for other parties' calls to end. */
const HOLD_MS = 30_000
const MAX_HABITS = 10_000

export interface Call {
  /** The tool, prompt or method. */
  subject: string
  readOnly: boolean
  party: unknown
  guest: Guest
  options: HubRequestOptions
  /** How many questions it has been asked. */
  questions: number
  /** It gave roots that hold for this call alone, as a modern client's do. */
  gaveRoots?: boolean
  /** Given up on. The server may not have noticed, and could still ask. */
  abandoned?: boolean
}

/** The calls in flight on one legacy connection. */
export class Turns {
  readonly #turnMs: number
  readonly #calls = new Set<Call>()
  /** Whether each subject has ever asked; absent until one of its calls has asked or succeeded. */
  readonly #asks = new Map<string, boolean>()
  /** The calls not known to be quiet, and since when they hold the turn. */
  readonly #holders = new Map<Call, number>()
  readonly #ended = new Pulse()
  #held = 0
  #refusals = 0

  constructor(turnMs: number) {
    this.#turnMs = turnMs
  }

  get busy(): boolean {
    return this.#calls.size > 0
  }

  /** Whether a call can start now and leave no doubt about questions. */
  isFree(call: Call): boolean {
    return this.#isQuiet(call) || !this.#rival(call)
  }

  /** Waits for the call's turn and enters it. False means that it needs another connection. */
  async enterInTurn(call: Call): Promise<boolean> {
    for (let rival = this.#rival(call); rival && !this.#isQuiet(call); rival = this.#rival(call)) {
      const expected = this.#asks.get(call.subject) || this.#asks.get(rival.subject)
      const lookalike = expected && isSameClient(call.guest, rival.guest)
      // An abandoned call is soon forgotten, which a lookalike can wait for.
      const patience = lookalike ? (rival.abandoned ? Infinity : this.#turnMs * LOOKALIKE_FACTOR) : this.#turnMs
      const left = (this.#holders.get(rival) ?? 0) + patience - Date.now()
      if (left <= 0 && expected) return false
      // Nothing says that either will ask, and most tools never do: a slow call is no reason to split the state.
      if (left <= 0) break
      await this.#ended.next(left, call.options.signal)
    }
    this.enter(call)
    return true
  }

  enter(call: Call): void {
    this.#calls.add(call)
    if (!this.#isQuiet(call)) this.#holders.set(call, Date.now())
  }

  leave(call: Call, outcome: 'succeeded' | 'failed' | 'abandoned'): void {
    if (outcome === 'abandoned') {
      call.abandoned = true
      const mayYetAsk = this.#holders.has(call) && call.questions === 0
      if (!this.#holders.has(call)) this.#holders.set(call, Date.now())
      setTimeout(() => this.leave(call, 'failed'), this.#turnMs * (mayYetAsk ? LOOKALIKE_FACTOR : 0.5)).unref()
    } else {
      this.#calls.delete(call)
      if (this.#holders.delete(call) && outcome === 'succeeded' && !this.#asks.has(call.subject)) {
        this.#learn(call.subject, false)
      }
    }
    this.#ended.fire()
  }

  /** Resolves when a call has ended. */
  async ended(call: Call, signal: AbortSignal): Promise<void> {
    await this.#ended.until(() => call.abandoned || !this.#calls.has(call), Number.POSITIVE_INFINITY, signal)
  }

  /** Another running call of the same party. */
  siblingOf({ party }: Call): Call | undefined {
    return [...this.#calls].findLast((call) => call.party === party && !call.abandoned)
  }

  /** The newest call, if all in flight are one party's. */
  sole(): Call | undefined {
    return ofOneParty([...this.#calls])
  }

  /** The call to put a question to, which has just arrived; undefined if it belongs to none. Rejects if in doubt. */
  async askerOf(signal: AbortSignal): Promise<Call | undefined> {
    let suspects = [...this.#calls]
    if (suspects.length === 0) return undefined
    const refusals = this.#refusals
    const deadline = Date.now() + HOLD_MS
    // A call that ends without the answer did not need it. Two held questions may each be waiting for the other's call.
    while (isContested(suspects) && this.#held === 0 && refusals === this.#refusals && Date.now() < deadline) {
      this.#held++
      await this.#ended.next(deadline - Date.now(), signal).finally(() => this.#held--)
      if (refusals === this.#refusals) suspects = suspects.filter((call) => call.abandoned || this.#calls.has(call))
    }
    const asker = ofOneParty(suspects)
    const likely = suspects.filter((call) => this.#holders.has(call))
    for (const call of asker && likely.length > 0 ? likely : suspects) {
      this.#learn(call.subject, true)
      if (this.#calls.has(call) && !this.#holders.has(call)) this.#holders.set(call, Date.now())
    }
    if (!asker) {
      // The refusal may end the very call that raised a held question, so that one is refused too.
      this.#refusals++
      this.#ended.fire()
      throw new RpcError(
        INTERNAL_ERROR,
        'The hub cannot tell which of its clients this question is for; call again, or set "isolate" on this server',
      )
    }
    return likely.findLast((call) => !call.abandoned) ?? asker
  }

  /** A wrong answer here costs a refused question, never a misdelivered one, so a tool's own hint will do. */
  #isQuiet({ subject, readOnly }: Call): boolean {
    return !(this.#asks.get(subject) ?? !readOnly)
  }

  /** Another party's call that holds the turn: one that is known to ask, or else the oldest. */
  #rival(call: Call): Call | undefined {
    let rival: Call | undefined
    for (const other of this.#holders.keys()) {
      if (other.party === call.party) continue
      if (this.#asks.get(other.subject)) return other
      rival ??= other
    }
    return rival
  }

  #learn(subject: string, asks: boolean): void {
    if (this.#asks.size >= MAX_HABITS) this.#asks.clear()
    this.#asks.set(subject, asks)
  }
}

function ofOneParty(calls: Call[]): Call | undefined {
  const newest = calls.findLast((call) => !call.abandoned)
  return newest && calls.every((call) => call.party === newest.party) ? newest : undefined
}

function isContested(calls: Call[]): boolean {
  return new Set(calls.filter((call) => !call.abandoned).map((call) => call.party)).size > 1
}
