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
}

/** A history that only grows, and the permissions given in it. It takes one run at a time. */
export class Conversation {
  readonly id: string
  readonly grants: Grants = { actions: new Set(), folders: new Set() }
  /** Whether a run is under way. The agent sets this. */
  running = false
  readonly #messages: Message[]
  readonly #onAppend: ConversationOptions['onAppend']

  constructor({ id = crypto.randomUUID(), messages = [], onAppend }: ConversationOptions = {}) {
    this.id = id
    this.#messages = [...messages]
    this.#onAppend = onAppend
  }

  /** Every message, those that a summary has replaced for the model too. */
  get messages(): readonly Message[] {
    return this.#messages
  }

  append(message: Message): void {
    this.#onAppend?.(message)
    this.#messages.push(message)
  }
}
