import type { ChildProcess } from 'node:child_process'
import { stripVTControlCharacters } from 'node:util'
import { spawnTree } from '../system/process.ts'
import type { Call } from './types.ts'

/** Names that hold credentials, and Ferrule's own settings, which may. */
const SECRET_NAME = /((^|_)KEY|APIKEY|TOKEN|SECRET|PASSWORD|PASSWD|CREDENTIALS?)S?(_|$)|^(OPENAI_|MCP_SERVERS$)/i

/** Starts a command with no input, and hands on the text of both its outputs as it comes. */
export function startCommand(
  command: string,
  args: string[] | 'shell',
  { cwd, env }: { cwd: string; env: Call['env'] },
  onText: (text: string) => void,
): ChildProcess {
  const child = spawnTree(command, args === 'shell' ? [] : args, {
    cwd,
    env: { ...inheritedEnvironment(), NO_COLOR: '1', PAGER: 'cat', GIT_TERMINAL_PROMPT: '0', ...env },
    stdio: ['ignore', 'pipe', 'pipe'],
    shell: args === 'shell',
  })
  for (const stream of [child.stdout, child.stderr]) stream?.setEncoding('utf8').on('data', onText)
  return child
}

/** A build needs the user's toolchain variables, so all are passed on but for secrets and copies of the model key. */
function inheritedEnvironment(): Record<string, string | undefined> {
  // A short key is a placeholder for a local model, such as "none", and would match by chance.
  const key = process.env.OPENAI_API_KEY ?? ''
  const holdsKey = (value = ''): boolean => key.length >= 8 && value.includes(key)
  const kept = Object.entries(process.env).filter(
    // Git refuses to run if one of its numbered settings is missing.
    ([name, value]) => (!SECRET_NAME.test(name) || name.startsWith('GIT_CONFIG_KEY_')) && !holdsKey(value),
  )
  return Object.fromEntries(kept)
}

/** Output as it would finally stand on a screen: no colours, and only the last state of a progress bar. */
export function plainText(output: string): string {
  const lines = stripVTControlCharacters(output).split('\n')
  const shown = lines.map((line) => line.split('\r').findLast(Boolean) ?? '')
  return shown
    .join('\n')
    .replace(/[^\P{Cc}\t\n]/gu, '')
    .trimEnd()
}

export function describeExit({ exitCode, signalCode }: ChildProcess): string {
  return exitCode === null ? `ended by ${signalCode}` : `exit code ${exitCode}`
}
