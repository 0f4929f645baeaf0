import { INVALID_PARAMS, RpcError } from '../protocol/errors.ts'
import type { JsonObject } from '../protocol/json.ts'
import type { ListKind, LogLevel, LogMessage, Task } from '../protocol/types.ts'
import type { ServerOptions } from './options.ts'

const MAX_URIS = 10_000

/** A legacy session or a modern `subscriptions/listen` stream. */
export interface Listener {
  readonly uris: Set<string>
  readonly taskIds?: ReadonlySet<string>
  wantsList(kind: ListKind): boolean
  log?(level: LogLevel, data: unknown, logger?: string): void
  deliver(method: string, params?: JsonObject): void
  /** Ends the stream in good order. */
  end?(): void
}

export type Announcement = { list?: ListKind; uri?: string; log?: LogMessage; task?: Task }

/** Tells listeners, of either era, about changes that belong to no request. */
export class Notifier {
  /** Tells other replicas, whose listeners want to hear too. */
  share: ((announcement: Announcement) => void) | undefined
  readonly #listeners = new Set<Listener>()
  readonly #watched = new Map<string, { listeners: Set<Listener>; stop: unknown }>()
  readonly #changedLists = new Set<ListKind>()
  readonly #onSubscribe: ServerOptions['onSubscribe']

  constructor(onSubscribe: ServerOptions['onSubscribe']) {
    this.#onSubscribe = onSubscribe
  }

  add(listener: Listener): void {
    this.#listeners.add(listener)
  }

  remove(listener: Listener): void {
    this.#listeners.delete(listener)
    for (const uri of listener.uris) this.unwatch(listener, uri)
  }

  watch(listener: Listener, uri: string): void {
    if (listener.uris.size >= MAX_URIS) {
      throw new RpcError(INVALID_PARAMS, `A client can watch at most ${MAX_URIS} resources; unsubscribe from some`)
    }
    const watch = this.#watched.get(uri) ?? { listeners: new Set(), stop: this.#onSubscribe?.(uri) }
    this.#watched.set(uri, watch)
    watch.listeners.add(listener)
    listener.uris.add(uri)
  }

  unwatch(listener: Listener, uri: string): void {
    const watch = this.#watched.get(uri)
    listener.uris.delete(uri)
    if (!watch?.listeners.delete(listener) || watch.listeners.size > 0) return
    this.#watched.delete(uri)
    if (typeof watch.stop === 'function') watch.stop()
  }

  /** Announces a list once, however often it changes in this turn of the event loop. */
  listChanged(kind: ListKind): void {
    if (this.#changedLists.has(kind) || (this.#listeners.size === 0 && !this.share)) return
    this.#changedLists.add(kind)
    queueMicrotask(() => {
      this.#changedLists.delete(kind)
      this.announce({ list: kind })
    })
  }

  announce(announcement: Announcement): void {
    this.deliver(announcement)
    this.share?.(announcement)
  }

  /** Hands an announcement to this process's listeners. */
  deliver({ list, uri, log, task }: Announcement): void {
    if (uri !== undefined) {
      for (const listener of this.#watched.get(uri)?.listeners ?? []) {
        listener.deliver('notifications/resources/updated', { uri })
      }
      return
    }
    for (const listener of this.#listeners) {
      if (list && listener.wantsList(list)) listener.deliver(`notifications/${list}/list_changed`)
      if (log) listener.log?.(log.level, log.data, log.logger)
      if (task && listener.taskIds?.has(task.taskId)) listener.deliver('notifications/tasks', task)
    }
  }

  endStreams(): void {
    for (const listener of [...this.#listeners]) listener.end?.()
  }
}
