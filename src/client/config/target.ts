import type { OAuthOptions } from '../oauth/options.ts'
import type { HttpTarget } from '../options.ts'
import { ConfigError } from './text.ts'

/** Checks a URL and its headers, and attaches OAuth unless the headers bring credentials of their own. */
export async function httpTarget(
  target: HttpTarget & { url: string },
  login: OAuthOptions | false,
): Promise<HttpTarget> {
  if (!URL.canParse(target.url) || !/^https?:$/.test(new URL(target.url).protocol)) {
    throw new ConfigError('the URL must be a valid one that starts with http:// or https://')
  }
  const { validateHeaderName, validateHeaderValue } = await import('node:http')
  const headers = Object.entries(target.headers ?? {})
  for (const [name, value] of headers) {
    validateHeaderName(name)
    validateHeaderValue(name, value)
  }
  if (!login || headers.some(([name]) => name.toLowerCase() === 'authorization')) return target
  const { oauth } = await import('../oauth/index.ts')
  return { ...target, auth: oauth(login) }
}
