import type { ModelEvent } from './model.ts'

const OPEN = '<think>'
const CLOSE = '</think>'

/** Tells reasoning from text where a server leaves both in the content, with tags that may be cut anywhere. */
export class ThinkTags {
  readonly #events: ModelEvent[]
  #state: 'before' | 'inside' | 'after' | 'text' = 'before'
  /** What cannot be shown yet, as it may be the start of a tag. */
  #held = ''

  constructor(events: ModelEvent[]) {
    this.#events = events
  }

  push(piece: string): void {
    if (this.#state === 'text') {
      this.#events.push({ type: 'text', text: piece })
      return
    }
    this.#held += piece
    if (this.#state === 'before') {
      const start = this.#held.trimStart()
      if (start.startsWith(OPEN)) this.#enter('inside', start.slice(OPEN.length))
      else if (!OPEN.startsWith(start)) this.#enter('text', this.#held)
    } else if (this.#state === 'inside') {
      const close = this.#held.indexOf(CLOSE)
      this.#release('reasoning', close >= 0 ? close : this.#held.length - partialTag(this.#held))
      if (close >= 0) this.#enter('after', this.#held.slice(CLOSE.length))
    } else if (this.#held.trim()) {
      this.#enter('text', this.#held.trimStart())
    }
  }

  /** Shows what is left, and splits the whole content. With `mayLackOpening`, a closing tag alone counts too. */
  end(content: string, mayLackOpening: boolean): { text: string; reasoning: string } {
    if (this.#held.trim()) this.#release(this.#state === 'inside' ? 'reasoning' : 'text', this.#held.length)
    const start = content.trimStart()
    const opened = start.startsWith(OPEN)
    const close = start.indexOf(CLOSE)
    if (opened && close < 0) return { text: '', reasoning: start.slice(OPEN.length).trim() }
    const before = start.slice(opened ? OPEN.length : 0, close)
    const after = start.slice(close + CLOSE.length)
    // An answer that only talks about the tag has it in a sentence, after its partner, or in a block of code.
    const closes =
      close >= 0 && after.startsWith('\n') && !before.includes(OPEN) && before.split('```').length % 2 === 1
    if (opened || (mayLackOpening && closes)) return { text: after.trimStart(), reasoning: before.trim() }
    return { text: content, reasoning: '' }
  }

  #enter(state: 'inside' | 'after' | 'text', rest: string): void {
    this.#state = state
    this.#held = ''
    if (rest) this.push(rest)
  }

  #release(type: 'text' | 'reasoning', length: number): void {
    if (length > 0) this.#events.push({ type, text: this.#held.slice(0, length) })
    this.#held = this.#held.slice(length)
  }
}

/** How many characters at the end of `text` could be the start of a closing tag. */
function partialTag(text: string): number {
  const at = text.lastIndexOf('<')
  return at >= 0 && CLOSE.startsWith(text.slice(at)) ? text.length - at : 0
}
