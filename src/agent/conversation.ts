import type { Message } from './messages.ts'

/** What the user has answered "always" to. It lasts as long as the `Conversation` object, and is never stored. */
export interface Grants {
  actions: Set<string>
  folders: Set<string>
}

export interface ConversationOptions {
  id?: string
  messages?: Message[]
  /** Called before a message is added; if it throws, the message is not. */
  onAppend?(message: Message): void
  /** Keeps other processes out for a run. Resolves to what lets them in again. */
  lock?(): Promise<() => Promise<void>>
}

/** The conversation has another writer. */
export class ConversationBusy extends Error {}

/** A history that only grows, and the permissions given in it. It takes one run at a time. */
export class Conversation {
  readonly id: string
  readonly grants: Grants = { actions: new Set(), folders: new Set() }
  readonly #messages: Message[]
  readonly #onAppend: ConversationOptions['onAppend']
  readonly #lock: ConversationOptions['lock']
  #running = false

  constructor({ id = crypto.randomUUID(), messages = [], onAppend, lock }: ConversationOptions = {}) {
    this.id = id
    this.#messages = [...messages]
    this.#onAppend = onAppend
    this.#lock = lock
  }

  /** Every message, those that a summary has replaced for the model too. */
  get messages(): readonly Message[] {
    return this.#messages
  }

  /** Whether a run is under way. */
  get running(): boolean {
    return this.#running
  }

  append(message: Message): void {
    this.#onAppend?.(message)
    this.#messages.push(message)
  }

  /** Makes the caller the only writer, until it calls what this resolves to. The agent does so for each run. */
  async claim(): Promise<() => Promise<void>> {
    if (this.#running) throw new ConversationBusy('This conversation has a run under way. Wait for it, or stop it.')
    this.#running = true
    try {
      const unlock = await this.#lock?.()
      return async () => {
        await unlock?.().catch(() => {})
        this.#running = false
      }
    } catch (error) {
      this.#running = false
      throw error
    }
  }
}
