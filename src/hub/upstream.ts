import { ConnectionError } from '../client/errors.ts'
import type { ConnectOptions } from '../client/options.ts'
import { messageOf } from '../protocol/errors.ts'
import type { JsonObject } from '../protocol/json.ts'
import { METHODS } from '../protocol/methods.ts'
import { MODERN_REVISION } from '../protocol/revisions.ts'
import type { Result, Tool } from '../protocol/types.ts'
import { Connection, type ConnectionHost } from './connection.ts'
import type { Guest, GuestSession } from './guest.ts'
import { allowsTool } from './names.ts'
import type { HubChange, HubLimits, HubOptions, HubRequestOptions, HubServer, ServerStatus } from './options.ts'
import { send } from './send.ts'
import type { Call } from './turns.ts'

/** A full pool takes no connection away from a client that has used it this recently. */
const IN_USE_MS = 60_000
const DEFAULT_LIMITS: HubLimits = { connections: 16, idleMs: 600_000, turnMs: 2000 }

/**
 * One server and its pool of connections. A modern server needs only one. A legacy server learns its client's
 * capabilities once and keeps its roots, so clients share a connection only where it could not tell them apart.
 */
export class Upstream implements ConnectionHost {
  readonly name: string
  readonly hub: HubOptions
  readonly turnMs: number
  readonly watchers: Map<string, Set<() => void>>
  readonly onChange: (change: HubChange) => void
  config: HubServer
  prefix = ''
  readonly #limits: HubLimits
  readonly #sessions = new WeakSet<GuestSession>()
  readonly #retiring = new Set<Promise<void>>()
  readonly #sweeper: NodeJS.Timeout
  #pool: Connection[] = []
  #after: Promise<void> | undefined
  #closed = false

  /** `replaced` is the server as it was before its entry changed; subscriptions carry over from it. */
  constructor(config: HubServer, hub: HubOptions, onChange: (change: HubChange) => void, replaced?: Upstream) {
    this.watchers = replaced?.watchers ?? new Map()
    this.name = config.name
    this.config = config
    this.hub = hub
    this.onChange = onChange
    this.#limits = { ...DEFAULT_LIMITS, ...hub.limits }
    this.turnMs = this.#limits.turnMs
    this.#sweeper = setInterval(() => this.#sweep(), Math.min(this.#limits.idleMs / 4, 60_000)).unref()
  }

  async resolve(): Promise<ConnectOptions> {
    return 'resolve' in this.config ? this.config.resolve() : this.config
  }

  allows(tool: string): boolean {
    return allowsTool(this.config, tool)
  }

  /** Connects ahead of any use if told for whom, but not before `after`, and tries a refused entry again. */
  start(guest: Guest | undefined, after: Promise<void> | undefined): void {
    this.#after = after
    if (guest && this.#pool.length === 0) this.#pool = [new Connection(this, guest, after)]
    for (const connection of this.#pool) connection.retry()
  }

  /** The connection that serves a guest, opened if there is none. */
  home(guest: Guest): Connection {
    let found: Connection | undefined
    for (const connection of this.#pool) {
      if (this.#fits(connection, guest) && (!found || connection.switchboard.owner)) found = connection
    }
    return this.#enter(found ?? this.#open(guest), guest)
  }

  /** The same, or undefined when the pool is full: that must not keep a guest from the other servers. */
  homeIfAny(guest: Guest): Connection | undefined {
    try {
      return this.home(guest)
    } catch {
      return undefined
    }
  }

  /** Sends a request on the guest's connection, and leads the server's questions back to that guest. */
  async request(
    guest: Guest,
    method: string,
    params: JsonObject,
    options: HubRequestOptions,
    tool?: Tool,
  ): Promise<Result> {
    const subject = typeof params.name === 'string' ? `${method} ${params.name}` : method
    const readOnly = tool?.annotations?.readOnlyHint === true
    const call: Call = {
      subject,
      readOnly,
      party: options.party ?? options.onQuestion ?? guest,
      guest,
      options,
      questions: 0,
      unanswered: 0,
      since: Date.now(),
    }
    let connection = this.home(guest)
    // While a call waits, the server may become another client's, or turn out to be modern.
    for (;;) {
      const { switchboard } = connection
      switchboard.active++
      try {
        if (connection.state !== 'ready') await connection.settled(options.signal)
        if (this.#needsRoots(connection, call, method)) await switchboard.fetchRoots(call)
        if (!this.#fits(connection, call.guest) || (connection.state === 'closed' && !this.#closed)) {
          connection = this.home(call.guest)
          continue
        }
        if (call.guest.roots) await switchboard.offerRoots(call.guest, () => connection.announceRoots())
        if (connection.state !== 'ready') throw this.unavailable(connection)
        const result = await send(connection, call, method, params)
        if (result) return result
        const home = this.home(call.guest)
        connection = home === connection ? this.#isolate(call) : home
      } finally {
        switchboard.active--
        switchboard.usedAt = Date.now()
      }
    }
  }

  /** Passes a client's notification to the connection that serves it. */
  notify(guest: Guest, method: string, params?: JsonObject): void {
    for (const connection of this.#pool) {
      const { switchboard } = connection
      if (guest.session && switchboard.sessions.has(guest.session) && switchboard.admits(guest)) {
        connection.notify(method, params)
      }
    }
  }

  /** Calls `listener` whenever the server says that a resource has changed, until the result is called. */
  async watch(guest: Guest, uri: string, listener: () => void): Promise<() => Promise<void>> {
    const home = this.home(guest)
    await home.settled()
    const sync = async (): Promise<void> => void (await Promise.all(this.#pool.map((each) => each.syncWatches())))
    const listeners = this.watchers.get(uri) ?? new Set()
    const stop = (): Promise<void> => {
      if (listeners.delete(listener) && listeners.size === 0) this.watchers.delete(uri)
      return sync()
    }
    this.watchers.set(uri, listeners.add(listener))
    await sync()
    await home.watches.get(uri)?.catch(async (error) => {
      await stop()
      throw error
    })
    return stop
  }

  status(): ServerStatus {
    const connection = this.#pool.find(({ state }) => state === 'ready') ?? this.#pool[0]
    const state = connection && connection.state !== 'closed' ? connection.state : 'idle'
    const client = connection?.client
    const tools: Tool[] = (state === 'ready' && connection?.catalog(connection.founder)?.lists.tools) || []
    return {
      name: this.name,
      state,
      ...(state === 'failed' && { error: messageOf(connection?.error), cause: connection?.error }),
      prefix: this.prefix,
      toolCount: tools.filter((tool) => this.allows(tool.name)).length,
      connections: this.#pool.length,
      serverInfo: client?.serverInfo,
      instructions: client?.instructions,
      capabilities: client?.capabilities,
      revision: client?.revision,
      transport: client?.transport,
    }
  }

  /** Why a connection cannot be used, as an error for whoever wanted it. */
  unavailable({ state, error }: Connection): ConnectionError {
    const why = state === 'failed' ? messageOf(error) : state === 'closed' ? 'it was closed' : 'it is still connecting'
    return new ConnectionError(`Server "${this.name}" is unavailable: ${why}`, { cause: error, mayHaveRun: false })
  }

  async close(): Promise<void> {
    this.#closed = true
    clearInterval(this.#sweeper)
    for (const connection of this.#pool) this.#retire(connection)
    await Promise.all(this.#retiring)
  }

  /** Whether the server wants roots that its client can give only within a request. */
  #needsRoots({ switchboard }: Connection, { guest }: Call, method: string): boolean {
    if (!guest.capabilities.roots || guest.roots) return false
    if (guest.session?.ask) return switchboard.lacksRoots
    return METHODS.get(method)?.mayAsk === true && this.#pool.some((each) => each.switchboard.keepsRoots)
  }

  #fits({ founder, switchboard, client }: Connection, guest: Guest): boolean {
    if (!switchboard.admits(guest)) return false
    return client?.revision === MODERN_REVISION || (founder.profile === guest.profile && !switchboard.deters(guest))
  }

  #enter(connection: Connection, guest: Guest): Connection {
    const { session } = guest
    if (this.config.isolate) connection.switchboard.owner ??= guest
    if (session && !connection.switchboard.sessions.has(session)) {
      for (const { switchboard } of this.#pool) switchboard.sessions.delete(session)
      if (!this.#sessions.has(session)) session.onClose(() => this.#leave(session))
      this.#sessions.add(session)
    }
    connection.switchboard.visit(guest)
    return connection
  }

  #leave(session: GuestSession): void {
    for (const connection of this.#pool) {
      connection.switchboard.sessions.delete(session)
      if (connection.switchboard.owner?.session === session) this.#retire(connection)
    }
  }

  /** Moves a client to a connection of its own. It stays there, so that its state is in one place from then on. */
  #isolate({ guest, subject }: Call): Connection {
    const text = `A question in ${subject} could be another client's, so this client moves to a new connection`
    this.hub.onDiagnostic?.(text, this.name)
    const connection = this.#open(guest)
    connection.switchboard.owner = guest
    return this.#enter(connection, guest)
  }

  #open(guest: Guest): Connection {
    if (this.#closed) throw new ConnectionError(`Server "${this.name}" was closed`, { mayHaveRun: false })
    const isInUse = ({ state, switchboard: { active, sessions, usedAt } }: Connection): boolean =>
      active > 0 || ((sessions.size > 0 || state === 'connecting') && Date.now() - usedAt < IN_USE_MS)
    const [oldest] = this.#pool
      .filter((each) => !isInUse(each))
      .sort((a, b) => a.switchboard.usedAt - b.switchboard.usedAt)
    const full = this.#pool.length >= this.#limits.connections
    if (full && !oldest) {
      const limit = `limits.connections (${this.#limits.connections})`
      throw new ConnectionError(`Every connection to "${this.name}" is in use; try later, or raise ${limit}`, {
        mayHaveRun: false,
      })
    }
    if (full) this.hub.onDiagnostic?.('At limits.connections: closing the connection longest unused', this.name)
    // One that was opened ahead of time and never used holds no state, and gives way.
    const replaced = oldest && (full || oldest.switchboard.usedAt === 0) ? this.#retire(oldest) : undefined
    const connection = new Connection(this, guest, replaced ?? this.#after)
    this.#pool = [...this.#pool, connection]
    connection.switchboard.usedAt = Date.now()
    return connection
  }

  /** Closes connections that no client has used for a while, but for the last one used, which holds the state. */
  #sweep(): void {
    const [, ...spares] = this.#pool.toSorted((a, b) => b.switchboard.usedAt - a.switchboard.usedAt)
    for (const connection of spares) {
      const { active, sessions, usedAt } = connection.switchboard
      if (active === 0 && sessions.size === 0 && Date.now() - usedAt > this.#limits.idleMs) this.#retire(connection)
    }
  }

  #retire(connection: Connection): Promise<void> {
    this.#pool = this.#pool.filter((other) => other !== connection)
    const closing = connection.close().finally(() => this.#retiring.delete(closing))
    this.#retiring.add(closing)
    return closing
  }
}
