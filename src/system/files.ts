import { mkdir, open, readdir, realpath, rename, rm, rmdir, stat, utimes, writeFile } from 'node:fs/promises'
import { homedir, hostname } from 'node:os'
import { basename, dirname, isAbsolute, join, resolve } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'

/** A holder renews its lock several times within this, so an older one was abandoned. */
const LOCK_STALE_MS = 30_000
const LOCK_WAIT_MS = 10 * 60_000

/** Where conversations, logins and approvals are kept. The folder may not exist yet. */
export function stateDir(): string {
  const { FERRULE_HOME, LOCALAPPDATA, XDG_STATE_HOME } = process.env
  if (FERRULE_HOME) return resolve(FERRULE_HOME)
  if (process.platform === 'win32') return join(LOCALAPPDATA || join(homedir(), 'AppData', 'Local'), 'ferrule')
  if (XDG_STATE_HOME && isAbsolute(XDG_STATE_HOME)) return join(XDG_STATE_HOME, 'ferrule')
  return join(homedir(), process.platform === 'darwin' ? 'Library/Application Support' : '.local/state', 'ferrule')
}

/**
 * Replaces a file so that a reader, or a crash, finds either the old content or the new. A symlink
 * stays a symlink. Without `mode`, the file keeps the one it had. Missing folders are made, and are
 * private if the file is.
 */
export async function writeAtomic(path: string, data: string | Uint8Array, mode?: number): Promise<void> {
  const target = await realpath(path).catch(() => path)
  const old = await stat(target).catch(() => undefined)
  const wanted = mode ?? (old && old.mode & 0o7777)
  if (!old) await mkdir(dirname(target), { recursive: true, mode: mode === 0o600 ? 0o700 : 0o777 })
  const temporary = join(dirname(target), `.${basename(target).slice(0, 40)}.${uniqueName()}.tmp`)
  const file = await open(temporary, 'wx', wanted)
  try {
    try {
      await file.writeFile(data)
      // Only root may give a file away; for anyone else it stays their own.
      if (old) await file.chown(old.uid, old.gid).catch(() => {})
      if (wanted !== undefined) await file.chmod(wanted)
      await file.sync()
    } finally {
      await file.close()
    }
    await rename(temporary, target)
  } catch (error) {
    await rm(temporary, { force: true })
    throw error
  }
}

/**
 * Runs `fn` while no other caller, in any process, holds the lock of `path`. Not re-entrant.
 *
 * The lock is the folder `path.lock`, held by whoever is alone in it. Every claim has a name of its
 * own, so clearing away a dead holder's can never remove a live one.
 */
export async function withFileLock<T>(path: string, fn: () => Promise<T>, signal?: AbortSignal): Promise<T> {
  const deadline = Date.now() + LOCK_WAIT_MS
  for (;;) {
    signal?.throwIfAborted()
    const unlock = await tryFileLock(path)
    if (unlock) return Promise.resolve().then(fn).finally(unlock)
    if (Date.now() > deadline)
      throw new Error(`Another process has held ${path}.lock for 10 minutes. End it and retry.`)
    await sleep(5 + Math.random() * 45)
  }
}

/** Takes the lock of `path` if it is free, and resolves to what releases it. */
export async function tryFileLock(path: string): Promise<(() => Promise<void>) | undefined> {
  const folder = `${path}.lock`
  const claim = join(folder, `${uniqueName()}@${encodeURIComponent(hostname())}`)
  if (!(await tryClaim(folder, claim))) return undefined
  const renewal = setInterval(() => utimes(claim, new Date(), new Date()).catch(() => {}), LOCK_STALE_MS / 6).unref()
  return async () => {
    clearInterval(renewal)
    await rm(claim, { force: true })
    await rmdir(folder).catch(() => {})
  }
}

async function tryClaim(folder: string, claim: string): Promise<boolean> {
  try {
    await mkdir(folder, { recursive: true, mode: 0o700 })
    for (const name of await readdir(folder)) {
      if (!(await isAbandoned(join(folder, name)))) return false
      await rm(join(folder, name), { force: true })
    }
    await writeFile(claim, '')
    if ((await readdir(folder)).length === 1) return true
    await rm(claim)
  } catch (error) {
    // The last holder removed its claim or the folder under us.
    if ((error as NodeJS.ErrnoException).code !== 'ENOENT') throw error
  }
  return false
}

async function isAbandoned(claim: string): Promise<boolean> {
  if (Date.now() - (await stat(claim)).mtimeMs > LOCK_STALE_MS) return true
  if (!claim.endsWith(`@${encodeURIComponent(hostname())}`)) return false
  try {
    return !process.kill(Number.parseInt(basename(claim), 10), 0)
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH'
  }
}

function uniqueName(): string {
  return `${process.pid}-${Math.random().toString(36).slice(2)}`
}
