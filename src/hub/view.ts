import { INVALID_PARAMS, METHOD_NOT_FOUND, RESOURCE_NOT_FOUND, RpcError } from '../protocol/errors.ts'
import { isObject, type JsonObject } from '../protocol/json.ts'
import type { CallToolResult, ContentBlock, Result, Tool } from '../protocol/types.ts'
import type { ListField, Lists } from './catalog.ts'
import { type Directories, type Directory, type Entry, type Part, qualify, unqualify } from './directory.ts'
import type { Guest } from './guest.ts'
import type { HubRequestOptions } from './options.ts'
import type { Upstream } from './upstream.ts'
import type { Pulse } from './waiting.ts'

/** How long a list waits for the other servers after one has become ready. Latecomers are announced as a change. */
const STRAGGLER_MS = 600
/** How long a list waits when no server is ready yet. */
const FIRST_SERVER_MS = 10_000
/** How long a request waits for the server that it may be meant for. */
const ROUTE_MS = 60_000

/** The hub's servers as they are configured now. */
export interface Roster {
  upstreams: Upstream[]
  directories: Directories
  changed: Pulse
}

/** The hub as one guest sees it: its lists, and the way from their names to the servers. */
export class View {
  readonly guest: Guest
  readonly #roster: Roster

  constructor(roster: Roster, guest: Guest) {
    this.#roster = roster
    this.guest = guest
  }

  get upstreams(): Upstream[] {
    const { sees } = this.guest
    return sees ? this.#roster.upstreams.filter(({ name }) => sees(name)) : this.#roster.upstreams
  }

  /** The one server of a bridge, to which everything passes unchanged. */
  get bridged(): Upstream | undefined {
    const only = this.#roster.upstreams.length === 1 ? this.upstreams[0] : undefined
    return only?.prefix === '' ? only : undefined
  }

  /** A list as it stands, from the servers that are up. One that is being restarted still counts. */
  directory<F extends ListField>(field: F, served = false): Directory<F> {
    const parts: Part<F>[] = []
    for (const upstream of this.upstreams) {
      const connection = upstream.homeIfAny(this.guest)
      if (!connection) continue
      const catalog = connection.state === 'failed' ? undefined : connection.catalog(this.guest)
      const items = catalog?.lists[field] as Part<F>['items'] | undefined
      if (items) parts.push({ upstream, items })
      else if (served) {
        connection.missed = true
        if (catalog && connection.state === 'ready') void connection.load(catalog, field)
      }
    }
    return this.#roster.directories.of(field, parts)
  }

  /** Waits for the servers that are connecting, but not for long once any is ready. */
  async gather(signal?: AbortSignal): Promise<void> {
    for (;;) {
      const connections = this.upstreams.flatMap((upstream) => upstream.homeIfAny(this.guest) ?? [])
      const since = (state: string): number[] => connections.filter((c) => c.state === state).map((c) => c.since)
      const [connecting, ready] = [since('connecting'), since('ready')]
      if (connecting.length === 0) return
      const begun = Math.max(...connecting)
      const latest = Math.max(...ready)
      const deadline = ready.length > 0 ? Math.max(latest, begun) + STRAGGLER_MS : begun + FIRST_SERVER_MS
      if (Date.now() >= deadline) return
      await this.#roster.changed.next(deadline - Date.now(), signal)
    }
  }

  /** A list, brought up to date. */
  async list<F extends ListField>(field: F, signal?: AbortSignal): Promise<Lists[F]> {
    await this.gather(signal)
    await this.#refresh([field], STRAGGLER_MS, signal)
    const { items, entries } = this.directory(field, true)
    if (field !== 'tools' || !this.guest.sees) return items as Lists[F]
    return items.filter(({ name }) => this.#shows(entries.get(name) as Entry<'tools'>)) as Lists[F]
  }

  /** Where a tool's name leads, as far as is known now. */
  route(name: string): Entry<'tools'> | undefined {
    const entry = this.directory('tools').entries.get(name)
    return entry && this.#shows(entry) ? entry : undefined
  }

  search(query: string, limit: number): Tool[] {
    const directory = this.directory('tools', true)
    if (!this.guest.sees) return directory.index().search(query, limit)
    const ranked = directory.index().search(query, directory.items.length)
    return ranked.filter(({ name }) => this.#shows(directory.entries.get(name))).slice(0, limit)
  }

  /** Where a tool's name leads, waiting for its server if need be. Throws if it leads nowhere. */
  async find(name: string, signal?: AbortSignal): Promise<{ upstream: Upstream; item: Tool }> {
    const entry = this.route(name) ?? (await this.#await('tools', name, signal))
    if (entry && this.#shows(entry)) return entry
    // A bridge does not second-guess its server, which may have tools that it does not list.
    const upstream = entry ? undefined : this.bridged
    const unlisted = upstream && { upstream, item: { name, inputSchema: {} } }
    if (unlisted?.upstream.allows(name) && this.#shows(unlisted)) return unlisted
    throw new RpcError(INVALID_PARAMS, `Unknown tool: ${name}`)
  }

  async callTool(entry: Entry<'tools'>, params: JsonObject, options: HubRequestOptions): Promise<CallToolResult> {
    const { upstream, item } = entry
    const named = params.name === item.name ? params : { ...params, name: item.name }
    const result = (await upstream.request(this.guest, 'tools/call', named, options, item)) as CallToolResult
    if (!Array.isArray(result.content) || !result.content.some(isLink) || this.bridged) return result
    return { ...result, content: await Promise.all(result.content.map((block) => this.#relink(upstream, block))) }
  }

  /** Any request but a tool call or a list, sent to the server that it is about. */
  async request(method: string, params: JsonObject, options: HubRequestOptions): Promise<Result> {
    const { bridged, guest } = this
    const { signal } = options
    if (bridged) return bridged.request(guest, method, params, options)
    if (method === 'prompts/get') {
      const { upstream, name } = await this.#prompt(params.name, signal)
      const result = await upstream.request(guest, method, { ...params, name }, options)
      if (!Array.isArray(result.messages)) return result
      const relink = async (message: JsonObject): Promise<JsonObject> => ({
        ...message,
        content: await this.#relink(upstream, message.content as ContentBlock),
      })
      return { ...result, messages: await Promise.all(result.messages.map(relink)) }
    }
    if (method === 'resources/read') {
      const { upstream, uri } = await this.locate(params.uri, signal)
      const result = await upstream.request(guest, method, { ...params, uri }, options)
      if (uri === params.uri || !Array.isArray(result.contents)) return result
      const contents = result.contents.map((part) => ({ ...part, uri: qualify(upstream.name, part.uri) }))
      return { ...result, contents }
    }
    if (method !== 'completion/complete') throw new RpcError(METHOD_NOT_FOUND, `Method not found: ${method}`)
    const ref = isObject(params.ref) ? params.ref : {}
    const { upstream, ...own } = await (ref.type === 'ref/prompt'
      ? this.#prompt(ref.name, signal)
      : this.locate(ref.uri, signal))
    if (!upstream.home(guest).client?.capabilities.completions) return { completion: { values: [] } }
    return upstream.request(guest, method, { ...params, ref: { ...ref, ...own } }, options)
  }

  async watch(uri: string, listener: () => void): Promise<() => Promise<void>> {
    const { upstream, uri: own } = await this.locate(uri)
    return upstream.watch(this.guest, own, listener)
  }

  /** The server that has a resource or a template, and its own URI for it. */
  async locate(uri: unknown, signal?: AbortSignal): Promise<{ upstream: Upstream; uri: string }> {
    if (typeof uri !== 'string') throw new RpcError(INVALID_PARAMS, '"uri" must be a string')
    if (this.bridged) return { upstream: this.bridged, uri }
    const qualified = unqualify(uri, this.upstreams)
    if (qualified) return qualified
    const [upstream, ...others] = await this.#holders(uri, signal)
    if (!upstream) throw new RpcError(RESOURCE_NOT_FOUND, `Resource not found: ${uri}`, { uri })
    if (others.length === 0) return { upstream, uri }
    const choices = [upstream, ...others].map(({ name }) => qualify(name, uri)).join(' or ')
    throw new RpcError(INVALID_PARAMS, `Several servers may have ${uri}; ask for ${choices}`)
  }

  /** The servers that list a URI; failing that, those with a template for it; failing that, for its scheme. */
  async #holders(uri: string, signal?: AbortSignal): Promise<Upstream[]> {
    const known = this.directory('resources').entries.get(uri)
    if (known) return [known.upstream]
    await this.gather(signal)
    await this.#refresh(['resources', 'resourceTemplates'], STRAGGLER_MS, signal)
    const [resources, templates] = [this.directory('resources'), this.directory('resourceTemplates')]
    const listing = (fits: (listed: string) => boolean): Upstream[] =>
      [
        ...resources.parts.filter(({ items }) => items.some((item) => fits(String(item.uri)))),
        ...templates.parts.filter(({ items }) => items.some((item) => fits(String(item.uriTemplate)))),
      ].map(({ upstream }) => upstream)
    const scheme = uri.slice(0, uri.indexOf(':') + 1)
    let holders = listing((other) => other === uri)
    if (holders.length === 0) holders = templates.matching(uri)
    if (holders.length === 0 && scheme) holders = listing((other) => other.startsWith(scheme))
    return [...new Set(holders)]
  }

  /** Makes a link lead back to the server that gave it. A web address is left for the client to open. */
  async #relink(upstream: Upstream, block: ContentBlock): Promise<ContentBlock> {
    if (!isLink(block)) return block
    const holders = await this.#holders(block.uri)
    const plain = holders.length === 0 ? /^https?:/.test(block.uri) : holders.every((other) => other === upstream)
    return plain ? block : { ...block, uri: qualify(upstream.name, block.uri) }
  }

  async #prompt(name: unknown, signal?: AbortSignal): Promise<{ upstream: Upstream; name: string }> {
    const entry =
      this.directory('prompts').entries.get(String(name)) ?? (await this.#await('prompts', String(name), signal))
    if (!entry) throw new RpcError(INVALID_PARAMS, `Unknown prompt: ${name}`)
    return { upstream: entry.upstream, name: entry.item.name }
  }

  /** Looks again for a name, after waiting for the servers that could have it. Throws if its server is down. */
  async #await<F extends 'tools' | 'prompts'>(
    field: F,
    name: string,
    signal?: AbortSignal,
  ): Promise<Entry<F> | undefined> {
    const prefixed = this.upstreams.filter(({ prefix }) => prefix && name.startsWith(prefix))
    const likely = prefixed.length > 0 ? prefixed : this.upstreams.filter(({ prefix }) => !prefix)
    const home = (upstream: Upstream) => upstream.home(this.guest)
    await this.#roster.changed.until(() => likely.every((each) => home(each).state !== 'connecting'), ROUTE_MS, signal)
    await this.#refresh([field], ROUTE_MS, signal, likely)
    const entry = this.directory(field).entries.get(name)
    const down = likely.find((upstream) => home(upstream).state !== 'ready')
    if (!entry && down) throw down.unavailable(home(down))
    return entry
  }

  /** Fetches the lists that may be out of date, waiting no longer than `waitMs` for them. */
  async #refresh(fields: ListField[], waitMs: number, signal?: AbortSignal, upstreams = this.upstreams): Promise<void> {
    const { changed } = this.#roster
    // With one server there is nobody else to serve meanwhile.
    const patience = upstreams.length === 1 ? ROUTE_MS : waitMs
    let pending = 0
    for (const upstream of upstreams) {
      const connection = upstream.homeIfAny(this.guest)
      const catalog = connection?.state === 'ready' && connection.catalog(this.guest)
      for (const field of fields) {
        if (!catalog || catalog.isCurrent(field)) continue
        if (catalog.pendingMs(field) >= patience) {
          connection.missed = true
          continue
        }
        pending++
        void connection.load(catalog, field).then(() => {
          pending--
          changed.fire()
        })
      }
    }
    await changed.until(() => pending === 0, patience, signal)
  }

  #shows(entry: Entry<'tools'> | undefined): boolean {
    return entry !== undefined && (this.guest.sees?.(entry.upstream.name, entry.item) ?? true)
  }
}

function isLink(block: ContentBlock): block is ContentBlock & { type: 'resource_link' } {
  return block?.type === 'resource_link' && typeof block.uri === 'string'
}
