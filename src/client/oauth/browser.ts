import { spawn } from 'node:child_process'
import { isLoopback } from '../../system/network.ts'
import { AuthorizationError } from '../errors.ts'
import type { LoginPrompt } from './options.ts'

/** Parses a URL that a server chose. Any scheme but https could start a program, or be read on the way. */
export function secureUrl(text: unknown, what: string): URL {
  const url = typeof text === 'string' && URL.canParse(text) ? new URL(text) : undefined
  if (url && (url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(url)))) return url
  const found = url ? `is at ${url.protocol}//${url.host}` : 'is missing or is not a URL'
  throw new AuthorizationError(`The ${what} ${found}; it must use https, or http on loopback`)
}

/** Opens a page in the user's browser, or in `$BROWSER`, with no shell. Having no browser is not an error. */
export function openBrowser(address: string): void {
  const { href } = secureUrl(address, 'page to open')
  const openers: Record<string, string[]> = { darwin: ['open'], win32: ['rundll32', 'url.dll,FileProtocolHandler'] }
  const [command = 'xdg-open', ...args] = process.env.BROWSER
    ? [process.env.BROWSER]
    : (openers[process.platform] ?? [])
  spawn(command, [...args, href], { stdio: 'ignore', detached: true })
    .on('error', () => {})
    .unref()
}

/** Prints where to log in, and opens it. */
export function promptOnStderr({ url, server, userCode }: LoginPrompt, browser = true): void {
  const code = userCode ? `and enter the code ${userCode}\n` : ''
  process.stderr.write(`To log in to ${server}, visit\n\n  ${url}\n\n${code}`)
  // A device code is for a browser elsewhere.
  if (browser && !userCode) openBrowser(url)
}
