import { mkdir, readFile } from 'node:fs/promises'
import { dirname } from 'node:path'
import { isObject } from '../protocol/json.ts'
import { withFileLock, writeAtomic } from '../system/files.ts'

const VERSION = 1

/** A private JSON file that several processes share. Every read is from the disk. */
export class StateFile<State extends object> {
  readonly path: string
  readonly #empty: State

  constructor(path: string, empty: State) {
    this.path = path
    this.#empty = empty
  }

  /** Throws on a damaged file, or one from a newer Ferrule, so that neither is ever overwritten. */
  async read(): Promise<State> {
    let stored: unknown
    try {
      stored = JSON.parse(await readFile(this.path, 'utf8'))
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return structuredClone(this.#empty)
      if (!(error instanceof SyntaxError)) throw error
    }
    const version = isObject(stored) ? stored.version : undefined
    if (typeof version === 'number' && version > VERSION) {
      throw new Error(`${this.path} has format version ${version}, and this Ferrule reads ${VERSION}; upgrade Ferrule`)
    }
    if (version !== VERSION) throw new Error(`${this.path} is damaged; delete it to start afresh`)
    return { ...structuredClone(this.#empty), ...(stored as State) }
  }

  /** Reads the state, lets `change` edit it in place and writes it back, while other processes wait. */
  async update<T>(change: (state: State) => T | Promise<T>): Promise<T> {
    await mkdir(dirname(this.path), { recursive: true, mode: 0o700 })
    return withFileLock(this.path, async () => {
      const state = await this.read()
      const result = await change(state)
      await writeAtomic(this.path, `${JSON.stringify({ version: VERSION, ...state }, null, 2)}\n`, 0o600)
      return result
    })
  }
}
