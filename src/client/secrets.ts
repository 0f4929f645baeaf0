// Servers quote the credentials that they were given, and what they say ends up in logs and before models.
import type { ClientOptions, HttpTarget, StdioTarget } from './options.ts'

export const SECRET_NAME =
  /secret|passw|passphrase|credential|authorization|cookie|(?<!progress)token$|(api|private|access).?key|_key$/i
const PLAIN_HEADER = /^(accept|content-type|host|origin|user-agent)$/i
/** A shorter value is too likely to be an ordinary word or number. */
const MIN_LENGTH = 6

/** What may be a credential in a target: headers and the URL's query, or variables and flags with telling names. */
export function secretsOf(target: ClientOptions & Partial<HttpTarget & StdioTarget>): string[] {
  const { url, headers = {}, env = {}, args = [] } = target
  const address = URL.parse(String(url))
  const flags = [...args.join('\0').matchAll(/(?:^|\0)--([\w-]+)(?=[=\0]([^\0]*))/g)].map((match) => match.slice(1))
  const named = [...Object.entries(env), ...flags].filter(([name = '']) => SECRET_NAME.test(name))
  const sent = Object.entries(headers).filter(([name]) => !PLAIN_HEADER.test(name))
  const values = [...named, ...sent, ...(address?.searchParams ?? [])].map(([, value = '']) => String(value).trim())
  return [...values.map((value) => value.replace(/^(bearer|basic) /i, '')), address?.password ?? '']
}

/** Hides `secrets`, also as JSON and URLs spell them, and whatever looks like a bearer token or a URL's password. */
export function mask(text: string, secrets: string[]): string {
  return secrets
    .filter((secret) => secret.length >= MIN_LENGTH)
    .flatMap((secret) => [
      secret,
      JSON.stringify(secret).slice(1, -1),
      `${new URLSearchParams({ '': secret })}`.slice(1),
    ])
    .sort((a, b) => b.length - a.length)
    .reduce((rest, secret) => rest.replaceAll(secret, '***'), text)
    .replace(/\bBearer [\w.~+/=-]{16,}/g, 'Bearer ***')
    .replace(/(:\/\/[^\s/:@"]*:)[^\s/@"]+@/g, '$1***@')
}
