import type { ClientOptions, ConnectOptions, HttpTarget, Transport } from '../options.ts'
import type { LinkFactory } from './link.ts'

/** The ways to reach one server, in the order in which to try them. */
export interface Routes {
  links: Map<Transport, LinkFactory>
  /** Frees what the links share. */
  close?(): void
}

/** Loads the links that a target needs, and no others. */
export async function routesTo(target: ConnectOptions): Promise<Routes> {
  if ('server' in target && target.server) {
    const { inProcessLink } = await import('./in-process.ts')
    return { links: new Map([['in-process', (events) => inProcessLink(target.server, events)]]) }
  }
  if ('command' in target && target.command) {
    const { StdioLink } = await import('./stdio.ts')
    return { links: new Map([['stdio', (events) => new StdioLink(target, events)]]) }
  }
  if ('url' in target && target.url) return httpRoutes(target)
  throw new TypeError('connect() needs a command, a url or a server')
}

async function httpRoutes(target: HttpTarget & ClientOptions): Promise<Routes> {
  const url = URL.parse(String(target.url))
  if (url?.protocol !== 'http:' && url?.protocol !== 'https:') {
    throw new TypeError('The url must begin with http:// or https://, as in http://localhost:3000/mcp')
  }
  if (target.transport === 'sse' && target.era === 'modern') {
    throw new TypeError('The SSE transport has no modern era; leave out transport or era')
  }
  const [{ fetchCarrier, nodeCarrier }, { Endpoint }, { HttpLink }, { SseLink }] = await Promise.all([
    import('./carriers.ts'),
    import('./endpoint.ts'),
    import('./http.ts'),
    import('./sse.ts'),
  ])
  const carrier = target.fetch ? fetchCarrier(target.fetch) : nodeCarrier(url)
  const endpoint = new Endpoint(url, target, carrier)
  const links: Routes['links'] = new Map()
  if (target.transport !== 'sse') links.set('http', (events) => new HttpLink(endpoint, events))
  if (target.transport !== 'http' && target.era !== 'modern') {
    links.set('sse', (events) => new SseLink(endpoint, events, target.messageUrl))
  }
  return { links, close: carrier.close }
}
