/** The last bytes of a stream, in bounded memory. */
export class Tail {
  /** How many bytes have been pushed, kept or not. */
  total = 0
  readonly #maxBytes: number
  #chunks: Uint8Array[] = []
  #held = 0

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes
  }

  push(chunk: Uint8Array | string): void {
    const bytes = typeof chunk === 'string' ? Buffer.from(chunk) : chunk
    this.#chunks.push(bytes)
    this.#held += bytes.length
    this.total += bytes.length
    if (this.#held <= 2 * this.#maxBytes) return
    const kept = Buffer.from(this.#bytes())
    this.#chunks = [kept]
    this.#held = kept.length
  }

  /** What is kept, as UTF-8, from the first whole character. */
  toString(): string {
    const bytes = this.#bytes()
    let start = 0
    if (this.total > bytes.length) while (start < 3 && (bytes[start] ?? 0) >> 6 === 0b10) start++
    return bytes.toString('utf8', start)
  }

  #bytes(): Buffer {
    return Buffer.concat(this.#chunks).subarray(Math.max(0, this.#held - this.#maxBytes))
  }
}
