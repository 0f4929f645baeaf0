// Adds to a counter under the lock, or with "hold" takes the lock and keeps it.
import { readFile } from 'node:fs/promises'
import { setTimeout as sleep } from 'node:timers/promises'
import { withFileLock, writeAtomic } from '../../src/system/files.ts'

const [path, mode] = process.argv.slice(2)
const add = async () => writeAtomic(path, String(Number(await readFile(path, 'utf8')) + 1))
if (mode === 'hold') await withFileLock(path, () => sleep(120_000, console.log('held')))
else await Promise.all(Array.from({ length: 10 }, () => withFileLock(path, add)))
