// Several servers' lists as one, with the way back from each entry to its server.
import type { Tool } from '../protocol/types.ts'
import { UriTemplate } from '../protocol/uri-template.ts'
import type { ListField, Lists } from './catalog.ts'
import { prefixedNames } from './names.ts'
import { ToolIndex } from './search/tool-index.ts'
import type { Upstream } from './upstream.ts'

type Item<F extends ListField> = Lists[F][number]

/** One server's share of a list. */
export interface Part<F extends ListField> {
  upstream: Upstream
  items: Item<F>[]
}

export interface Entry<F extends ListField> {
  upstream: Upstream
  /** As its server lists it. */
  item: Item<F>
}

const KEYS = { tools: 'name', prompts: 'name', resources: 'uri', resourceTemplates: 'uriTemplate' } as const
const QUALIFIED = /^ferrule:\/\/([^/]+)\/(.*)$/s

/** A URI that says which server it is on. Only needed where the plain one would not. */
export function qualify(server: string, uri: string): string {
  return `ferrule://${encodeURIComponent(server)}/${uri}`
}

/** The server, among these, and the plain URI that a qualified one stands for. */
export function unqualify(uri: string, upstreams: Upstream[]): { upstream: Upstream; uri: string } | undefined {
  const [, server, plain = ''] = QUALIFIED.exec(uri) ?? []
  const upstream = server && upstreams.find(({ name }) => encodeURIComponent(name) === server)
  return upstream ? { upstream, uri: plain } : undefined
}

export class Directory<F extends ListField> {
  readonly parts: Part<F>[]
  /** Under the hub's names. */
  readonly items: Item<F>[] = []
  readonly entries = new Map<string, Entry<F>>()
  #index: ToolIndex | undefined
  #templates: { upstream: Upstream; template: UriTemplate }[] | undefined

  /** `parts` come with the unprefixed servers first, and otherwise by name. */
  constructor(field: F, parts: Part<F>[]) {
    this.parts = parts
    const member = KEYS[field]
    const keyOf = (item: Item<F>): string => String((item as Record<string, unknown>)[member])
    const listers = new Map<string, number>()
    for (const key of parts.flatMap(({ items }) => [...new Set(items.map(keyOf))])) {
      listers.set(key, (listers.get(key) ?? 0) + 1)
    }
    for (const { upstream, items } of parts) {
      const { prefix } = upstream
      const names = member === 'name' && prefix ? prefixedNames(prefix, items.map(keyOf), this.entries) : undefined
      for (const item of items) {
        const own = keyOf(item)
        const shared = member !== 'name' && listers.get(own) !== 1
        const key = shared ? qualify(upstream.name, own) : (names?.get(own) ?? own)
        if (this.entries.has(key) || (field === 'tools' && !upstream.allows(own))) continue
        this.entries.set(key, { upstream, item })
        this.items.push(key === own ? item : { ...item, [member]: key })
      }
    }
  }

  index(this: Directory<'tools'>): ToolIndex {
    this.#index ??= new ToolIndex(this.items as Tool[])
    return this.#index
  }

  /** The servers with a template that a URI fits. */
  matching(this: Directory<'resourceTemplates'>, uri: string): Upstream[] {
    this.#templates ??= [...this.entries.values()].flatMap(({ upstream, item }) => {
      try {
        return [{ upstream, template: new UriTemplate(item.uriTemplate) }]
      } catch {
        return []
      }
    })
    return this.#templates.filter(({ template }) => template.match(uri)).map(({ upstream }) => upstream)
  }
}

const MAX_DIRECTORIES = 32

/** The directories in use, so that one is built only when a part of it has changed. */
export class Directories {
  #recent: { field: ListField; directory: Directory<ListField> }[] = []

  of<F extends ListField>(field: F, parts: Part<F>[]): Directory<F> {
    const isSame = (part: Part<ListField>, at: number): boolean =>
      part.items === parts[at]?.items && part.upstream === parts[at].upstream
    for (const { field: other, directory } of this.#recent) {
      if (other === field && directory.parts.length === parts.length && directory.parts.every(isSame)) {
        return directory as unknown as Directory<F>
      }
    }
    const directory = new Directory(field, parts)
    const entry = { field, directory: directory as unknown as Directory<ListField> }
    this.#recent = [entry, ...this.#recent.slice(0, MAX_DIRECTORIES - 1)]
    return directory
  }
}
