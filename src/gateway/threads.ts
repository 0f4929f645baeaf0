import { Conversation } from '../agent/conversation.ts'
import type { ConversationStore } from '../agent/store.ts'
import { HttpError } from '../server/http/records.ts'
import type { Run } from './run.ts'

/** How many conversations stay in memory, and so also how many can run at once. */
const MAX_THREADS = 1000

/** A conversation, and its latest run. */
export interface Thread {
  conversation: Conversation
  run?: Run
}

export function isRunning(thread: Thread | undefined): boolean {
  return thread?.run !== undefined && !thread.run.ending
}

/** The conversations of one kind of caller. With no store they live only here, and the least lately used go first. */
export class Threads {
  readonly #threads = new Map<string, Thread>()
  readonly #folder: string
  readonly #store: ConversationStore | undefined

  constructor(folder: string, store?: ConversationStore) {
    this.#folder = folder
    this.#store = store
  }

  peek(id: string): Thread | undefined {
    return this.#threads.get(id)
  }

  create(): Thread {
    return this.#keep({ conversation: this.#store?.create(this.#folder) ?? new Conversation() })
  }

  /** There is one thread for an id at a time. While it is idle, it takes up what another program has added. */
  async open(id: string): Promise<Thread> {
    const before = this.peek(id)?.run
    const wasRunning = isRunning(this.peek(id))
    const stored = wasRunning ? undefined : await this.#store?.open(id)
    const known = this.peek(id)
    const isCurrent =
      known && (!stored || known.run !== before || stored.messages.length <= known.conversation.messages.length)
    const thread = isCurrent ? known : stored && { conversation: stored }
    if (thread) return this.#keep(thread)
    const hint = this.#store ? '' : '; a stored one needs the token'
    throw new HttpError(404, `There is no such conversation${hint}. Leave out the id to start a new one.`)
  }

  async delete(id: string): Promise<void> {
    await this.peek(id)?.run?.stop()
    await this.#store?.delete(id)
    this.#threads.delete(id)
  }

  async stopAll(): Promise<void> {
    await Promise.all(Array.from(this.#threads.values(), ({ run }) => run?.stop()))
  }

  #keep(thread: Thread): Thread {
    this.#threads.delete(thread.conversation.id)
    if (this.#threads.size >= MAX_THREADS) {
      const idle = [...this.#threads.values()].find((other) => !isRunning(other))
      if (!idle) throw new HttpError(429, `${MAX_THREADS} conversations are running; try again when one has ended`)
      this.#threads.delete(idle.conversation.id)
    }
    this.#threads.set(thread.conversation.id, thread)
    return thread
  }
}
