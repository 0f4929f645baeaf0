import type { ConnectOptions } from '../client/options.ts'
import { err, note, safe } from './output.ts'

const MASK = '***'
const SECRET_NAME =
  /secret|passw|passphrase|credential|authorization|cookie|(?<!progress)token$|(api|private|access).?key|_key$/i
const MEMBER = /("[^"\\]*(?:\\.[^"\\]*)*")(?:(\s*:\s*)"[^"\\]*(?:\\.[^"\\]*)*")?/g

/** An `onTrace` that shows the wire on stderr. It masks members with secret names, and the credentials of `target`. */
export function tracer(server: string, target: ConnectOptions): NonNullable<ConnectOptions['onTrace']> {
  const headers = Object.values(('url' in target && target.headers) || {})
  const variables = Object.entries(('command' in target && target.env) || {}).filter(([name]) => SECRET_NAME.test(name))
  const secrets = [...headers, ...variables.map(([, value = '']) => value)]
    .map((value) => JSON.stringify(value.replace(/^(bearer|basic) /i, '')).slice(1, -1))
    .filter((value) => value.length >= 6)
  return (direction, text) => {
    const masked = secrets
      .reduce((rest, secret) => rest.replaceAll(secret, MASK), text)
      .replace(MEMBER, (member, key, colon) =>
        colon && SECRET_NAME.test(key.slice(1, -1)) ? `${key}${colon}"${MASK}"` : member,
      )
      .replace(/\bBearer [\w.~+/=-]{8,}/g, `Bearer ${MASK}`)
    note(err.dim(safe(`${server} ${direction === 'send' ? '→' : '←'} ${masked}`)))
  }
}
