import { basename } from 'node:path'
import { createContext, Script } from 'node:vm'
import { messageOf } from '../protocol/errors.ts'
import type { Access } from './access.ts'
import { compileGlob } from './glob.ts'
import { Pace, Page } from './page.ts'
import { checkRegular, countNewlines, cutAt, readPieces } from './text.ts'
import type { Call } from './types.ts'
import { Skipped, walk } from './walk.ts'

const PAGE_MATCHES = 200
const SHOWN_CHARACTERS = 300
const MAX_QUERY_LENGTH = 1000
/** How long a regular expression may hold the thread over one piece of a file. */
const REGEX_LIMIT_MS = 1000

interface SearchArguments {
  query: string
  path?: string
  regex?: boolean
  ignoreCase?: boolean
  glob?: string
  includeIgnored?: boolean
  offset?: number
}

/** Where the next match starts in `text`, looking from the start of a line; -1 if there is none. */
type Finder = (text: string, from: number) => number

export async function search(args: SearchArguments, { access, ctx }: Call): Promise<string> {
  const page = new Page(args.offset, PAGE_MATCHES)
  const skipped = new Skipped()
  const pace = new Pace(ctx)
  const scan = new Scan(finderFor(args), access, page, skipped)
  const steps = scan.all(args)
  let done = false
  const work = (): void => {
    do done = steps.next().done || page.full
    while (!done && !pace.due)
  }
  try {
    while (!done) {
      if (args.regex) withTimeLimit(work, () => access.show(scan.path))
      else work()
      await pace.rest()
    }
  } finally {
    scan.close()
  }
  const literal = !args.regex && /[|\\^]|\.[*+]/.test(args.query) && 'query was taken as exact text; see regex.'
  const empty = scan.matches === 0
  return page.render(`No matches in ${scan.files} text files.`, empty && literal, skipped.note(empty))
}

/** One search, in steps that are each short. */
class Scan {
  files = 0
  matches = 0
  /** The file that is being read. */
  path = ''
  readonly #find: Finder
  readonly #access: Access
  readonly #page: Page
  readonly #skipped: Skipped
  /** Kept so that the file can be closed after the time limit, which skips `finally` blocks. */
  #pieces: Generator<string, void> | undefined

  constructor(find: Finder, access: Access, page: Page, skipped: Skipped) {
    this.#find = find
    this.#access = access
    this.#page = page
    this.#skipped = skipped
  }

  *all({ path = '.', glob, includeIgnored }: SearchArguments): Generator<void, void> {
    const wanted = compileGlob(glob || '*')
    const start = this.#access.existing(path)
    if (!start.stats.isDirectory()) {
      checkRegular(start.stats, start.shown)
      if (wanted([basename(start.path)])) yield* this.#file(start.path)
      return
    }
    for (const entry of walk(start.path, this.#access, { includeIgnored })) {
      if (entry.hidden) this.#skipped.add(entry.hidden)
      else if (entry.dirent.isFile() && (!glob || wanted(entry.names))) yield* this.#file(entry.path)
      yield
    }
  }

  close(): void {
    try {
      this.#pieces?.return()
    } catch {
      // The time limit struck inside the reader itself, which cannot be resumed.
    }
  }

  *#file(path: string): Generator<void, void> {
    this.path = path
    this.#pieces = readPieces(path)
    const at = { line: 1, column: 1, reported: 0 }
    let previous: string | undefined
    try {
      for (const piece of this.#pieces) {
        let text = piece
        if (previous === undefined) {
          if (this.#access.protectsText(path, piece)) return this.#skipped.add('protected')
          this.files++
        } else {
          yield
          // A match may straddle two pieces of a very long line.
          const overlap = previous.endsWith('\n') ? '' : previous.slice(-MAX_QUERY_LENGTH)
          at.line += countNewlines(previous)
          at.column = overlap ? at.column + previous.length - overlap.length : 1
          text = overlap + piece
        }
        this.#report(text, at)
        previous = text
      }
    } catch (error) {
      if (!(error as NodeJS.ErrnoException).syscall) throw error
      this.#skipped.add('unreadable')
    }
  }

  #report(text: string, at: { line: number; column: number; reported: number }): void {
    let { line } = at
    for (let from = 0; from < text.length && !this.#page.full; line++) {
      const match = this.#find(text, from)
      if (match < 0) return
      const start = match === 0 ? 0 : text.lastIndexOf('\n', match - 1) + 1
      line += countNewlines(text, from, start)
      from = text.indexOf('\n', match) + 1 || text.length
      if (line === at.reported) continue
      at.reported = line
      this.matches++
      const shown = excerpt(text.slice(start, from).replace(/\r?\n$/, ''), match - start, start === 0 ? at.column : 1)
      this.#page.add(`${this.#access.show(this.path)}:${line}:${shown}`)
    }
  }
}

/** A line, or the part of a long one around its match, with the column to give read_file. */
function excerpt(line: string, match: number, firstColumn: number): string {
  if (line.length <= SHOWN_CHARACTERS) return line
  const start = cutAt(line, Math.max(0, match - SHOWN_CHARACTERS / 3)).length
  const part = cutAt(line.slice(start), SHOWN_CHARACTERS)
  const before = firstColumn + start > 1 ? `[column ${firstColumn + start}] …` : ''
  return `${before}${part}${start + part.length < line.length ? '…' : ''}`
}

function finderFor({ query, regex, ignoreCase }: SearchArguments): Finder {
  if (query === '' || query.length > MAX_QUERY_LENGTH || /[\r\n]/.test(query)) {
    throw new Error(`query must be 1 to ${MAX_QUERY_LENGTH} characters on one line. Search for a part of the text.`)
  }
  if (regex) return lineFinder(compileRegex(query, ignoreCase ? 'i' : ''))
  if (!ignoreCase) return (text, from) => text.indexOf(query, from)
  const literal = new RegExp(query.replace(/[$()*+.?[\\\]^{|}]/g, '\\$&'), 'gi')
  return (text, from) => {
    literal.lastIndex = from
    return literal.exec(text)?.index ?? -1
  }
}

function compileRegex(query: string, flags: string): RegExp {
  try {
    // Unicode mode refuses harmless escapes such as \-, so it is used only where it is needed.
    return new RegExp(query, /\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(query) ? `${flags}u` : flags)
  } catch (error) {
    throw new Error(`${messageOf(error)}. Correct it, or leave out regex to search for the exact text.`)
  }
}

function lineFinder(pattern: RegExp): Finder {
  return (text, from) => {
    for (let start = from; start < text.length; ) {
      let end = text.indexOf('\n', start)
      if (end < 0) end = text.length
      const index = text.slice(start, text[end - 1] === '\r' ? end - 1 : end).search(pattern)
      if (index >= 0) return start + index
      start = end + 1
    }
    return -1
  }
}

let timed: { script: Script; context: { work?: () => void } } | undefined

/** The timeout of `node:vm` is the one thing on this thread that can interrupt a regular expression. */
function withTimeLimit(work: () => void, where: () => string): void {
  timed ??= { script: new Script('work()'), context: createContext() }
  timed.context.work = work
  try {
    timed.script.runInContext(timed.context, { timeout: REGEX_LIMIT_MS })
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_SCRIPT_EXECUTION_TIMEOUT') throw error
    throw new Error(
      `The regular expression was stopped for taking too long, in ${where()}. Simplify it (no nested repeats ` +
        'such as (a+)+, no leading .*), narrow path or glob, or search for exact text.',
    )
  }
}
