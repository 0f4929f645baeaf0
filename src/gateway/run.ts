import type { Agent } from '../agent/agent.ts'
import type { Conversation } from '../agent/conversation.ts'
import type { AgentEvent, RunResult } from '../agent/events.ts'
import type { RunOptions } from '../agent/options.ts'
import { messageOf } from '../protocol/errors.ts'
import type { RunEvent } from './api.ts'
import type { Asks } from './asks.ts'

/** Progress is the one kind of event whose number no limit of the agent bounds. */
const PROGRESS_MS = 200

interface RunSettings {
  message: string
  readOnly: boolean
  /** Absent when nobody could answer. */
  asks?: Asks
}

/** One run of the agent. It keeps its events, so that any number of readers can join late and miss nothing. */
export class Run {
  /** How many messages of the conversation come before this run's own. */
  from: number
  /** Never rejects. */
  readonly finished: Promise<RunResult | { error: unknown }>
  /** The last event, once there is one. */
  ending: RunEvent | undefined
  #events: RunEvent[] = []
  readonly #stop = new AbortController()
  readonly #readers: (() => void)[] = []

  constructor(agent: Agent, conversation: Conversation, { message, readOnly, asks }: RunSettings) {
    this.from = conversation.messages.length
    const emit = (event: RunEvent): void => this.#emit(event)
    const options: RunOptions = { conversation, readOnly, signal: this.#stop.signal }
    if (asks) {
      options.onApproval = (request, signal) => asks.approve(request, emit, signal)
      options.onElicit = (params, { server }, signal) => asks.elicit(params, server, emit, signal)
    }
    this.finished = this.#drive(agent.run(message, options), conversation)
  }

  /** Resolves when the run has ended. */
  async stop(): Promise<void> {
    this.#stop.abort()
    await this.finished
  }

  /** Every event from the first, at the reader's pace. Of a run that has ended, only the last. */
  read(): AsyncGenerator<RunEvent> {
    return this.#read(this.#events)
  }

  async *#read(events: RunEvent[]): AsyncGenerator<RunEvent> {
    for (let at = 0; at < events.length || !this.ending; ) {
      if (at < events.length) yield events[at++] as RunEvent
      else await new Promise<void>((resolve) => this.#readers.push(resolve))
    }
  }

  async #drive(
    events: AsyncGenerator<AgentEvent, RunResult>,
    conversation: Conversation,
  ): Promise<RunResult | { error: unknown }> {
    let progressAt = 0
    try {
      for (let next = await events.next(); ; next = await events.next()) {
        if (next.done) return next.value
        // The agent may first have closed, with no event, the calls that a killed process left open.
        if (next.value.type === 'start') this.from = conversation.messages.lastIndexOf(next.value.message)
        if (next.value.type === 'tool_progress') {
          if (Date.now() - progressAt < PROGRESS_MS) continue
          progressAt = Date.now()
        }
        if (next.value.type === 'done') this.#end(next.value)
        else this.#emit(next.value)
      }
    } catch (error) {
      this.#end({ type: 'error', error: messageOf(error) })
      return { error }
    }
  }

  #emit(event: RunEvent): void {
    if (this.ending) return
    this.#events.push(event)
    for (const wake of this.#readers.splice(0)) wake()
  }

  #end(event: RunEvent): void {
    this.#emit(event)
    this.ending = event
    this.#events = [event]
  }
}
