/** Keeps the latest values for a while, within a count and a total size. The oldest go first. */
export class Recent<Value> {
  readonly #entries = new Map<string, { value: Value; size: number; expires: number }>()
  readonly #bounds: { count: number; size: number; ms: number }
  #size = 0
  #timer: ReturnType<typeof setTimeout> | undefined

  constructor(bounds: { count: number; size: number; ms: number }) {
    this.#bounds = bounds
  }

  get(key: string): Value | undefined {
    return this.#entries.get(key)?.value
  }

  /** Adds a value under a new key. The newest is kept whatever its size. */
  add(key: string, value: Value, size: number): void {
    this.#trim(1, size)
    this.#entries.set(key, { value, size, expires: Date.now() + this.#bounds.ms })
    this.#size += size
    this.#expireLater()
  }

  #trim(moreCount: number, moreSize: number): void {
    const { count, size } = this.#bounds
    const now = Date.now()
    for (const [key, entry] of this.#entries) {
      if (entry.expires > now && this.#entries.size + moreCount <= count && this.#size + moreSize <= size) return
      this.#entries.delete(key)
      this.#size -= entry.size
    }
  }

  #expireLater(): void {
    if (this.#timer || this.#entries.size === 0) return
    this.#timer = setTimeout(() => {
      this.#timer = undefined
      this.#trim(0, 0)
      this.#expireLater()
    }, this.#bounds.ms)
    this.#timer.unref()
  }
}
