import { type Dirent, readdirSync } from 'node:fs'
import { sep } from 'node:path'
import type { Access } from './access.ts'
import { Ignore } from './ignore.ts'

export interface Entry {
  path: string
  /** The way to it from the folder where the walk began. */
  names: string[]
  dirent: Dirent
  /** Why tools must pass it by. */
  hidden: 'ignored' | 'protected' | 'unreadable' | undefined
}

interface WalkOptions {
  includeIgnored?: boolean | undefined
  /** How many levels to list. Default: all. */
  depth?: number
}

/**
 * What lies in a real folder, depth first and in order of name. Symlinks are not followed. Hidden
 * entries are given too, though not entered, so that the caller can count them and keep its pace.
 */
export function* walk(folder: string, access: Access, options: WalkOptions): Generator<Entry, void> {
  const { includeIgnored, depth = Number.POSITIVE_INFINITY } = options
  const ignore = includeIgnored ? undefined : Ignore.at(folder, access.rootOf(folder) as string)
  const stack = [
    { prefix: folder.endsWith(sep) ? folder : folder + sep, way: [] as string[], ignore, left: list(folder) },
  ]
  for (let level = stack.at(-1); level; level = stack.at(-1)) {
    const dirent = level.left.pop()
    if (!dirent) {
      stack.pop()
      continue
    }
    const { name } = dirent
    if (name === '.git') continue
    const entry: Entry = { path: level.prefix + name, names: [...level.way, name], dirent, hidden: undefined }
    if (access.protects(entry.path)) entry.hidden = 'protected'
    else if (level.ignore?.hides(name, dirent.isDirectory())) entry.hidden = 'ignored'
    else if (dirent.isDirectory() && stack.length < depth) {
      try {
        const left = list(entry.path)
        const mayHaveRules = left.some((child) => child.name === '.gitignore' || child.name === '.git')
        const ignore = level.ignore?.enter(name, entry.path, mayHaveRules)
        stack.push({ prefix: entry.path + sep, way: entry.names, ignore, left })
      } catch {
        entry.hidden = 'unreadable'
      }
    }
    yield entry
  }
}

/** Last name first, to be popped. */
function list(folder: string): Dirent[] {
  return readdirSync(folder, { withFileTypes: true }).sort((a, b) => (a.name < b.name ? 1 : -1))
}

/** Counts what a walk passed by, so that a model does not take "not shown" for "not there". */
export class Skipped {
  readonly #counts = { ignored: 0, protected: 0, unreadable: 0 }

  add(reason: NonNullable<Entry['hidden']>): void {
    this.#counts[reason]++
  }

  /** Results that were found speak for themselves, unless something could not be read. */
  note(always: boolean): string | undefined {
    const reasons = Object.entries(this.#counts).filter(
      ([reason, count]) => count && (always || reason === 'unreadable'),
    )
    if (reasons.length === 0) return undefined
    const remedy = always && this.#counts.ignored > 0 ? ' Set includeIgnored to take in the ignored ones.' : ''
    return `Entries left out: ${reasons.map(([reason, count]) => `${count} ${reason}`).join(', ')}.${remedy}`
  }
}
