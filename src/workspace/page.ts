import { setImmediate as nextTurn } from 'node:timers/promises'
import { cutAt } from './text.ts'

/** No result is longer than this and a note. */
export const PAGE_CHARACTERS = 30_000

const MAX_LINE_CHARACTERS = 2000
const TIME_LIMIT_MS = 30_000
const TURN_MS = 20

/** One page of a result that is a list of lines. */
export class Page {
  /** There is more than this page holds, so the work can stop. */
  full = false
  readonly #lines: string[] = []
  readonly #offset: number
  readonly #maxLines: number
  #seen = 0
  #characters = 0

  constructor(offset: number | undefined, maxLines: number) {
    this.#offset = offset ?? 0
    this.#maxLines = maxLines
  }

  add(line: string): void {
    if (this.full || this.#seen++ < this.#offset) return
    const excess = line.length - MAX_LINE_CHARACTERS
    const kept = excess > 0 ? `${cutAt(line, MAX_LINE_CHARACTERS)}… [${excess} more characters]` : line
    this.#characters += kept.length + 1
    this.full = this.#lines.length === this.#maxLines || this.#characters > PAGE_CHARACTERS
    // A copy, since a slice would keep alive the whole megabyte that it was cut from.
    if (!this.full) this.#lines.push(structuredClone(kept))
  }

  /** The lines, or `empty`, and then each note that applies. */
  render(empty: string, ...notes: (string | false | undefined)[]): string {
    const next = this.#offset + this.#lines.length
    const more = this.full && `There is more. Repeat the call with offset=${next}, or narrow it.`
    const none = this.#seen > 0 ? `There are only ${this.#seen} results. Use a smaller offset.` : empty
    const said = [more, ...notes].filter(Boolean).map((note) => `[${note}]`)
    return [this.#lines.join('\n') || none, ...said].join('\n')
  }
}

/**
 * Files are read synchronously, which is several times faster than through the thread pool. Long work
 * therefore rests whenever it is `due`, so that other calls and a cancellation get their turn.
 */
export class Pace {
  readonly #ctx: { signal: AbortSignal } | undefined
  readonly #started = performance.now()
  #rested = this.#started

  constructor(ctx: { signal: AbortSignal } | undefined) {
    this.#ctx = ctx
  }

  get due(): boolean {
    return performance.now() - this.#rested > TURN_MS
  }

  async rest(): Promise<void> {
    await nextTurn()
    this.#ctx?.signal.throwIfAborted()
    this.#rested = performance.now()
    if (this.#rested - this.#started > TIME_LIMIT_MS) {
      throw new Error(`Gave up after ${TIME_LIMIT_MS / 1000} s of reading. Name a smaller folder or file.`)
    }
  }
}
