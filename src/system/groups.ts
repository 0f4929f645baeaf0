import { type ChildProcess, spawn, spawnSync } from 'node:child_process'

// An import would load the file streams too, which delays every command that starts a server.
const { readdirSync, readFileSync } = process.getBuiltinModule('node:fs')

type Row = [pid: number, parent: number, group: number, isZombie?: boolean]

/** Sends a signal to a POSIX process group, and says whether anyone was there. */
export function signalGroup(group: number, signal: NodeJS.Signals | 0): boolean {
  try {
    return process.kill(-group, signal)
  } catch {
    return false
  }
}

/** Starts a shell that ends a group if we die with no chance to, as by SIGKILL. Its input closes when we do. */
export function guardGroup(group: number): ChildProcess {
  const line = `read _; kill -s TERM -- -${group} && sleep 2 && kill -s KILL -- -${group}`
  const guard = spawn('/bin/sh', ['-c', line], { env: {}, stdio: ['pipe', 'ignore', 'ignore'], detached: true })
  // An image with no shell goes unguarded.
  return guard.on('error', () => {})
}

/** The groups that still run something. The dead answer signals too, until an init collects them, if it ever does. */
export function liveGroups(groups: number[]): number[] {
  const present = groups.filter((group) => signalGroup(group, 0))
  if (present.length === 0 || process.platform !== 'linux') return present
  const table = readProc()
  return present.filter((wanted) => table.some(([, , group, isZombie]) => group === wanted && !isZombie))
}

/** The process groups of the descendants of `leader`: watchers and task runners make their own. */
export function groupsBelow(leader: number): number[] {
  const table = process.platform === 'linux' ? readProc() : readPs()
  const family = new Set([leader])
  const groups = new Set<number>()
  for (const member of family) {
    for (const [pid, parent, group] of table) {
      if (parent !== member) continue
      family.add(pid)
      if (group > 1) groups.add(group)
    }
  }
  return [...groups]
}

function readProc(): Row[] {
  const rows: Row[] = []
  for (const name of readdirSync('/proc')) {
    if (!/^\d+$/.test(name)) continue
    try {
      const stat = readFileSync(`/proc/${name}/stat`, 'latin1')
      // "pid (name) state parent group …", where the name may hold anything.
      const [state, parent, group] = stat.slice(stat.lastIndexOf(')') + 2).split(' ', 3)
      rows.push([Number(name), Number(parent), Number(group), state === 'Z'])
    } catch {
      // It ended while we were reading.
    }
  }
  return rows
}

function readPs(): Row[] {
  const { stdout } = spawnSync('/bin/ps', ['-A', '-o', 'pid=', '-o', 'ppid=', '-o', 'pgid='], { encoding: 'utf8' })
  return (stdout ?? '').split('\n').map((line) => line.trim().split(/\s+/).map(Number) as Row)
}
