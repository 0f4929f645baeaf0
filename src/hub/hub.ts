import { canonical, type JsonObject } from '../protocol/json.ts'
import type {
  CallToolResult,
  CompleteParams,
  CompleteResult,
  GetPromptResult,
  Prompt,
  ReadResourceResult,
  Resource,
  ResourceTemplate,
  Tool,
} from '../protocol/types.ts'
import type { ListField } from './catalog.ts'
import { Directories } from './directory.ts'
import type { Guest } from './guest.ts'
import { serverPrefixes } from './names.ts'
import type { HubChange, HubOptions, HubRequestOptions, HubServer, Route, ServerStatus } from './options.ts'
import { ownGuest } from './own-guest.ts'
import { Upstream } from './upstream.ts'
import { type Roster, View } from './view.ts'
import { Pulse } from './waiting.ts'

/** Many servers as one. They connect in parallel, and one that fails is tried again while the rest are served. */
export class Hub {
  readonly #options: HubOptions
  readonly #roster: Roster = { upstreams: [], directories: new Directories(), changed: new Pulse() }
  readonly #own: View
  readonly #listeners = new Set<(change: HubChange) => void>()
  readonly #leaving = new Set<Promise<void>>()
  #configured: HubServer[] = []
  #closed = false

  constructor(options: HubOptions) {
    this.#options = options
    this.#own = this.viewOf(ownGuest(options))
    this.#configure(options.servers)
  }

  /**
   * Resolves when every server is ready or has failed, or after `timeoutMs`. With no timeout it waits as a list does:
   * for the first server, and then for stragglers only while others keep arriving.
   */
  async ready(timeoutMs?: number): Promise<void> {
    const own = this.#own
    const settled = (): boolean =>
      own.upstreams.every((upstream) => upstream.homeIfAny(own.guest)?.state !== 'connecting')
    await (timeoutMs === undefined ? own.gather() : this.#roster.changed.until(settled, timeoutMs))
  }

  /** Every configured server and its state, in the order given. */
  servers(): ServerStatus[] {
    return this.#configured.map(
      ({ name }) =>
        this.#roster.upstreams.find((upstream) => upstream.name === name)?.status() ?? {
          name,
          state: 'disabled',
          prefix: '',
          toolCount: 0,
          connections: 0,
        },
    )
  }

  /** The tools of the servers that are up, under the hub's names. It is the same array until something changes. */
  tools(): Tool[] {
    return this.#own.directory('tools', true).items
  }

  /** The server and tool behind one of the hub's names. */
  route(name: string): Route | undefined {
    const entry = this.#own.route(name)
    return entry && { server: entry.upstream.name, tool: entry.item }
  }

  /** The server behind an entry of a list that has been fetched, by the entry's name, URI or URI template. */
  serverOf(field: ListField, key: string): string | undefined {
    return this.#own.directory(field).entries.get(key)?.upstream.name
  }

  /** The tools that fit a request in plain words, best first. */
  search(query: string, limit = 5): Tool[] {
    return this.#own.search(query, limit)
  }

  /** Calls a tool by the hub's name for it, waiting for its server if that is still connecting. */
  async callTool(name: string, args: JsonObject = {}, options: HubRequestOptions = {}): Promise<CallToolResult> {
    const entry = await this.#own.find(name, options.signal)
    const result = await this.#own.callTool(entry, { name, arguments: args }, options)
    return Array.isArray(result.content) ? result : { ...result, content: [] }
  }

  /** Like `tools`, but waits for servers that are connecting and asks again those that announce no changes. */
  listTools(): Promise<Tool[]> {
    return this.#own.list('tools')
  }

  listResources(): Promise<Resource[]> {
    return this.#own.list('resources')
  }

  listResourceTemplates(): Promise<ResourceTemplate[]> {
    return this.#own.list('resourceTemplates')
  }

  listPrompts(): Promise<Prompt[]> {
    return this.#own.list('prompts')
  }

  readResource(uri: string, options: HubRequestOptions = {}): Promise<ReadResourceResult> {
    return this.#own.request('resources/read', { uri }, options) as Promise<ReadResourceResult>
  }

  getPrompt(name: string, args?: Record<string, string>, options: HubRequestOptions = {}): Promise<GetPromptResult> {
    return this.#own.request('prompts/get', { name, arguments: args }, options) as Promise<GetPromptResult>
  }

  complete(params: CompleteParams, options: HubRequestOptions = {}): Promise<CompleteResult> {
    return this.#own.request('completion/complete', params, options) as Promise<CompleteResult>
  }

  /** Calls `listener` whenever a resource changes. Resolves to a function that ends the subscription. */
  async subscribe(uri: string, listener: () => void): Promise<() => Promise<void>> {
    return this.#own.watch(uri, listener)
  }

  /** Calls `listener` when a list or a server's state changes, until the result is called. */
  onChange(listener: (change: HubChange) => void): () => void {
    this.#listeners.add(listener)
    return () => void this.#listeners.delete(listener)
  }

  /** Changes the servers. Those that are reached as before keep their connections and running calls. */
  async update(servers: HubServer[]): Promise<void> {
    if (this.#closed) throw new Error('The hub is closed')
    if (this.#configure(servers)) {
      for (const change of ['servers', 'tools', 'prompts', 'resources'] as const) this.#announce(change)
    }
    await Promise.all(this.#leaving)
  }

  /** Disconnects from every server, and resolves when their processes have ended. */
  async close(): Promise<void> {
    this.#closed = true
    this.#listeners.clear()
    this.#configure([])
    this.#roster.changed.fire()
    await Promise.all(this.#leaving)
  }

  /** @internal The hub as a client of `hubServer` sees it. */
  viewOf(guest: Guest): View {
    return new View(this.#roster, guest)
  }

  /** Returns whether anything changed. */
  #configure(servers: HubServer[]): boolean {
    const names = servers.map(({ name }) => name)
    const twice = names.find((name, at) => names.indexOf(name) !== at)
    if (twice !== undefined) throw new TypeError(`Two servers are named "${twice}"; give each its own name`)
    const enabled = servers.filter((server) => !server.disabled)
    const prefixes = serverPrefixes(names)
    const before = this.#roster.upstreams
    const outline = (): string =>
      canonical(this.#roster.upstreams.map(({ prefix, config }) => [config.name, prefix, config.allow, config.deny]))
    const outlined = outline()
    const kept = before.filter(({ config }) => enabled.some((server) => isSameServer(server, config)))
    const leaving = new Map(before.filter((old) => !kept.includes(old)).map((old) => [old.name, this.#dismiss(old)]))
    const upstreams = enabled.map((server) => {
      const old = before.find(({ name }) => name === server.name)
      const stays = old && kept.includes(old)
      const upstream = stays ? old : new Upstream(server, this.#options, (change) => this.#announce(change), old)
      upstream.config = server
      upstream.prefix = (server.prefix ?? enabled.length > 1) ? (prefixes.get(server.name) ?? '') : ''
      upstream.start(this.#options.lazy ? undefined : this.#own.guest, leaving.get(server.name))
      return upstream
    })
    this.#configured = servers
    this.#roster.upstreams = upstreams.sort(
      (a, b) => Number(a.prefix !== '') - Number(b.prefix !== '') || (a.name < b.name ? -1 : 1),
    )
    const changed = leaving.size > 0 || outline() !== outlined
    if (changed) this.#roster.directories = new Directories()
    return changed
  }

  #dismiss(upstream: Upstream): Promise<void> {
    const closing = upstream.close().finally(() => this.#leaving.delete(closing))
    this.#leaving.add(closing)
    return closing
  }

  #announce(change: HubChange): void {
    this.#roster.changed.fire()
    // Later, so that a listener which reads the hub never finds it half changed.
    queueMicrotask(() => {
      for (const listener of [...this.#listeners]) listener(change)
    })
  }
}

/** Whether two entries lead to the same server in the same way. */
function isSameServer(a: HubServer, b: HubServer): boolean {
  if (a.name !== b.name || !a.isolate !== !b.isolate) return false
  if (a.fingerprint !== undefined) return a.fingerprint === b.fingerprint
  const [first, second] = [a, b] as unknown as [JsonObject, JsonObject]
  return (
    ['resolve', 'server', 'fetch', 'auth'].every((key) => first[key] === second[key]) &&
    ['command', 'args', 'env', 'cwd', 'url', 'headers', 'transport', 'era'].every(
      (key) => canonical(first[key]) === canonical(second[key]),
    )
  )
}
