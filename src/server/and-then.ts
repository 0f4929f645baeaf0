import type { MaybePromise } from './context.ts'

/** Like `then`, but with no promise where the value is at hand, so that a synchronous handler is answered at once. */
export function andThen<T, U>(value: MaybePromise<T>, next: (value: T) => MaybePromise<U>): MaybePromise<U> {
  const pending = typeof (value as PromiseLike<T> | undefined)?.then === 'function'
  return pending ? Promise.resolve(value).then(next) : next(value as T)
}
