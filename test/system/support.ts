import { existsSync, readFileSync } from 'node:fs'

/** A zombie that a container's init has yet to collect counts as gone. */
export function isAlive(pid) {
  try {
    process.kill(pid, 0)
    return !existsSync('/proc/self') || !/\) Z /.test(readFileSync(`/proc/${pid}/stat`, 'utf8'))
  } catch {
    return false
  }
}

/**
 * A program for `node -e` with two children that ignore SIGTERM, one of them in a group of its own.
 * It prints "pids A B C" once all three are up. Left alone, they end after two minutes.
 */
export const FAMILY = `
const { spawn } = require('node:child_process')
const stubborn = 'process.on("SIGTERM", () => {}); console.log(); setTimeout(() => {}, 120000)'
const children = [false, true].map((detached) => spawn(process.execPath, ['-e', stubborn], { detached }))
Promise.all(children.map((child) => new Promise((up) => child.stdout.once('data', up))))
  .then(() => console.log('pids', process.pid + ' ' + children.map((child) => child.pid).join(' ')))
`

export const pidsIn = (text) => /pids (\d+) (\d+) (\d+)\s/.exec(`${text}\n`)?.slice(1).map(Number)
