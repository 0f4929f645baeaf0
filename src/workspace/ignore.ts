import { existsSync } from 'node:fs'
import { dirname, join, relative, resolve, sep } from 'node:path'
import { compilePattern, type PathTest } from './glob.ts'
import { readWhole } from './text.ts'

const MAX_FILE_BYTES = 1024 * 1024

interface Rule {
  test: PathTest
  negated: boolean
  foldersOnly: boolean
}

/** The rules that hold in one folder: each file's, the strongest first, with the way down from that file. */
export class Ignore {
  readonly #layers: readonly { rules: Rule[]; way: string[] }[]

  private constructor(layers: { rules: Rule[]; way: string[] }[]) {
    this.#layers = layers
  }

  /**
   * The rules for `folder`, gathered from the top of its repository or, outside one, from `root`.
   * A caller who names an ignored folder wants to see into it, so the rules that hide it are dropped.
   */
  static at(folder: string, root: string): Ignore {
    let top = repositoryTop(folder) ?? root
    let ignore = Ignore.#fresh(top)
    for (const name of relative(top, folder).split(sep).filter(Boolean)) {
      top = join(top, name)
      ignore = ignore.hides(name, true) ? Ignore.#fresh(top) : ignore.enter(name, top, true)
    }
    return ignore
  }

  static #fresh(folder: string): Ignore {
    const files = [join(folder, '.gitignore'), join(gitFolder(folder), 'info', 'exclude')]
    return new Ignore([...files.map(readText), 'node_modules/'].map((text) => ({ rules: parseRules(text), way: [] })))
  }

  /** The rules for the subfolder `name`, at `path`. Another repository starts afresh. */
  enter(name: string, path: string, mayHaveRules: boolean): Ignore {
    if (mayHaveRules && existsSync(join(path, '.git'))) return Ignore.#fresh(path)
    const own = { rules: mayHaveRules ? parseRules(readText(join(path, '.gitignore'))) : [], way: [] }
    const inherited = this.#layers.map(({ rules, way }) => ({ rules, way: [...way, name] }))
    return new Ignore([own, ...inherited].filter(({ rules }) => rules.length > 0))
  }

  hides(name: string, isFolder: boolean): boolean {
    for (const { rules, way } of this.#layers) {
      const names = [...way, name]
      const rule = rules.findLast(({ test, foldersOnly }) => (isFolder || !foldersOnly) && test(names))
      if (rule) return !rule.negated
    }
    return false
  }
}

/** The nearest folder, from this one up, that has a `.git`. */
export function repositoryTop(folder: string): string | undefined {
  if (existsSync(join(folder, '.git'))) return folder
  return dirname(folder) === folder ? undefined : repositoryTop(dirname(folder))
}

/** In a submodule or a linked work tree, `.git` is a file that points the way. */
function gitFolder(top: string): string {
  const own = resolve(top, /^gitdir: (.*)/.exec(readText(join(top, '.git')))?.[1] ?? '.git')
  return resolve(own, readText(join(own, 'commondir')).trim())
}

function readText(path: string): string {
  try {
    return existsSync(path) ? readWhole(path, MAX_FILE_BYTES).text : ''
  } catch {
    // Git, too, goes on without a file that it cannot read, or that is a symlink.
    return ''
  }
}

function parseRules(text: string): Rule[] {
  const rules: Rule[] = []
  for (const line of text.split(/\r?\n/)) {
    let end = line.length
    while (line[end - 1] === ' ' && line[end - 2] !== '\\') end--
    if (end === 0 || line.startsWith('#')) continue
    const negated = line.startsWith('!')
    const foldersOnly = line[end - 1] === '/'
    rules.push({ test: compilePattern(line.slice(Number(negated), end - Number(foldersOnly))), negated, foldersOnly })
  }
  return rules
}
