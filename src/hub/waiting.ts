/** Lets any number of waiters sleep until something changes, each with a deadline. */
export class Pulse {
  readonly #waiters = new Set<() => void>()

  fire(): void {
    if (this.#waiters.size > 0) for (const wake of [...this.#waiters]) wake()
  }

  /** Resolves at the next `fire`, or after `timeoutMs`. Rejects when `signal` aborts. */
  async next(timeoutMs: number, signal?: AbortSignal): Promise<void> {
    signal?.throwIfAborted()
    await new Promise<void>((resolve) => {
      const wake = (): void => {
        clearTimeout(timer)
        signal?.removeEventListener('abort', wake)
        this.#waiters.delete(wake)
        resolve()
      }
      const timer = Number.isFinite(timeoutMs) ? setTimeout(wake, timeoutMs) : undefined
      signal?.addEventListener('abort', wake)
      this.#waiters.add(wake)
    })
    signal?.throwIfAborted()
  }

  /** Waits until `done` holds, and says whether it did in time. */
  async until(done: () => boolean, timeoutMs: number, signal?: AbortSignal): Promise<boolean> {
    const deadline = Date.now() + timeoutMs
    while (!done()) {
      if (Date.now() >= deadline) return false
      await this.next(deadline - Date.now(), signal)
    }
    return true
  }
}
