import type { ConnectOptions } from '../client/options.ts'
import { mask, SECRET_NAME, secretsOf } from '../client/secrets.ts'
import { err, note, safe, safeLine } from './output.ts'

const MEMBER = /("[^"\\]*(?:\\.[^"\\]*)*")(?:(\s*:\s*)"([^"\\]*(?:\\.[^"\\]*)*)")?/g
const MAX_LEARNED = 100

/** The options that show the wire and the server's stderr, with the target's credentials and secret members masked. */
export function tracing(
  server: string,
  target: ConnectOptions,
): { onTrace: ConnectOptions['onTrace']; onStderr(text: string): void } {
  const known = secretsOf(target)
  // The value of a secret member tends to come again in free text: an echo, a log, the text form of a result.
  const learned = new Set<string>()
  const show = (sign: string, text: string): void => {
    const hidden = text.replace(MEMBER, (member, key, colon, value) => {
      if (!colon || !SECRET_NAME.test(key.slice(1, -1))) return member
      if (learned.size < MAX_LEARNED) learned.add(value)
      return `${key}${colon}"***"`
    })
    note(err.dim(`${safeLine(server)}${sign} ${safe(mask(hidden, [...known, ...learned]))}`))
  }
  return {
    onTrace: (direction, text) => show(direction === 'send' ? ' →' : ' ←', text),
    onStderr: (text) => show(':', text.trimEnd()),
  }
}
