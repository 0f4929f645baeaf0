import { readFile } from 'node:fs/promises'
import { HttpError } from '../server/http/records.ts'
import type { Exchange } from './exchange.ts'

/** The same folder from src/gateway and from dist/gateway. */
const PAGE = new URL('../../dist/page/', import.meta.url)
/** Names have no dot but the extension's, so none leads out of the folder. */
const FILE = /^(?:[\w-]+\/)*[\w-]+\.(html|js|css|svg)$/
const TYPES: Record<string, string> = {
  html: 'text/html',
  js: 'text/javascript',
  css: 'text/css',
  svg: 'image/svg+xml',
}

const POLICY = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' data:",
  'media-src data:',
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  // With no policy allowed, the browser refuses every way of turning a string into HTML.
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
].join('; ')

const HEADERS = {
  'content-security-policy': POLICY,
  'cross-origin-opener-policy': 'same-origin',
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
  'cache-control': 'no-cache',
  vary: 'Accept',
}

/** Answers with one of the page's files. */
export async function sendAsset(exchange: Exchange, name: string): Promise<void> {
  const type = TYPES[FILE.exec(name)?.[1] ?? '']
  const text = type && (await readFile(new URL(name, PAGE), 'utf8').catch(() => undefined))
  if (!text) throw new HttpError(404, 'The page has no such file. In a clone, "npm run build" makes the page.')
  exchange.send(200, { ...HEADERS, 'content-type': `${type}; charset=utf-8` }, text)
}
