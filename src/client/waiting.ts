// Waits that can be given up.
import { TimeoutError } from './errors.ts'

export const DEFAULT_TIMEOUT_MS = 60_000
/** How long to wait for what is owed but not needed: the end of a stream, or the last messages before a close. */
export const LINGER_MS = 1000
export const MAX_RETRIES = 3
/** Node fires a longer timer at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1

const watchers = new WeakMap<AbortSignal, Set<(reason: unknown) => void>>()

export function ignore(): void {}

/**
 * Calls `listener` when the signal aborts, at once if it has, and returns a function that stops watching. A signal
 * gets one event listener however many calls share it, since Node warns of a leak at eleven.
 */
export function onAbort(signal: AbortSignal | undefined, listener: (reason: unknown) => void): () => void {
  if (signal?.aborted) listener(signal.reason)
  if (!signal || signal.aborted) return ignore
  const listeners = watchers.get(signal) ?? new Set()
  if (!watchers.has(signal)) {
    watchers.set(signal, listeners)
    signal.addEventListener('abort', () => {
      for (const each of listeners) each(signal.reason)
    })
  }
  listeners.add(listener)
  return () => listeners.delete(listener)
}

/** Runs `work` with a signal that aborts with any of `signals`, when `work` fails, or after `timeoutMs`. */
export async function scoped<T>(
  signals: (AbortSignal | undefined)[],
  work: (signal: AbortSignal) => Promise<T>,
  limit?: { timeoutMs: number; message: string; option?: 'timeoutMs' | 'totalTimeoutMs' },
): Promise<T> {
  const controller = new AbortController()
  const abort = (reason: unknown): void => controller.abort(reason)
  const stops = signals.map((signal) => onAbort(signal, abort))
  const timer = limit && setTimeout(() => abort(new TimeoutError(limit.message, limit.option)), clamp(limit.timeoutMs))
  try {
    controller.signal.throwIfAborted()
    return await new Promise((resolve, reject) => {
      onAbort(controller.signal, reject)
      work(controller.signal).then(resolve, reject)
    })
  } catch (error) {
    abort(error)
    throw error
  } finally {
    clearTimeout(timer)
    for (const stop of stops) stop()
  }
}

/** Sleeps, or rejects with the reason of the first signal to abort. */
export async function pause(ms: number, ...signals: (AbortSignal | undefined)[]): Promise<void> {
  let timer: NodeJS.Timeout | undefined
  try {
    await scoped(signals, () => new Promise((resolve) => (timer = setTimeout(resolve, clamp(ms)))))
  } finally {
    clearTimeout(timer)
  }
}

/** Whether a promise settles, either way, within `ms`. */
export function settlesWithin(promise: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const timer = setTimeout(resolve, ms, false)
    const settled = (): void => {
      clearTimeout(timer)
      resolve(true)
    }
    promise.then(settled, settled)
  })
}

/** The wait after some failures in a row: none at first, then doubling up to 5 s, spread so that clients part ways. */
export function backoff(failures: number): number {
  return failures === 0 ? 0 : Math.min(50 * 2 ** failures, 5000) * (0.75 + Math.random() / 4)
}

/** Repeats `step`, with backoff, for as long as its failure `mayPass`. */
export async function retrying<T>(
  step: () => Promise<T>,
  mayPass: (error: unknown, failures: number) => boolean,
  signal: AbortSignal,
): Promise<T> {
  for (let failures = 0; ; failures++) {
    try {
      return await step()
    } catch (error) {
      if (!mayPass(error, failures)) throw error
      await pause(backoff(failures), signal)
    }
  }
}

function clamp(ms: number): number {
  return Math.min(ms, MAX_TIMER_MS)
}

/** An abort flag that costs nothing until somebody needs a real signal from it. */
export class Abortable {
  aborted = false
  /** The one step under way that an abort must interrupt. */
  interrupt: (() => void) | undefined
  #reason: unknown
  #controller: AbortController | undefined

  /** One that aborts with a short-lived signal. */
  static following(signal: AbortSignal): Abortable {
    const abortable = new Abortable()
    onAbort(signal, (reason) => abortable.abort(reason))
    return abortable
  }

  get signal(): AbortSignal {
    this.#controller ??= new AbortController()
    if (this.aborted) this.#controller.abort(this.#reason)
    return this.#controller.signal
  }

  abort(reason?: unknown): void {
    if (this.aborted) return
    this.aborted = true
    this.#reason = reason
    this.interrupt?.()
    this.#controller?.abort(reason)
  }
}
