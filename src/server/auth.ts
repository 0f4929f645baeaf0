import type { Caller, MaybePromise } from './context.ts'
import type { JwtOptions } from './jwt.ts'

/** Says who holds a bearer token, or gives undefined to refuse it. A throw means that it cannot tell: a 503. */
export type Verify = (token: string) => MaybePromise<Caller | undefined>

export interface AuthOptions {
  verify: Verify
  /** Lets callers without a token in, with no `ctx.caller`. A wrong token is still refused. */
  optional?: boolean
  /** The scopes that every request needs. */
  scopes?: readonly string[]
  /** This server's public URL. With `authorizationServers`, it is published as protected-resource metadata. */
  resource?: string
  /** The issuers at which clients can get a token. */
  authorizationServers?: readonly string[]
}

/** Accepts one fixed token, compared in constant time. */
export function staticToken(token: string, caller: Caller = { subject: 'token' }): Verify {
  if (!token) throw new TypeError('staticToken needs a token that is not empty')
  const { createHash, timingSafeEqual } = process.getBuiltinModule('node:crypto')
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest()
  const expected = digest(token)
  return (given) => (timingSafeEqual(digest(given), expected) ? caller : undefined)
}

/** Accepts JWTs that are signed by one of the issuer's keys, meant for this audience, and not expired. */
export function jwtVerifier(options: JwtOptions): Verify {
  if (!options.issuer || !options.audience || !(options.jwksUrl ?? options.keys)) {
    throw new TypeError('jwtVerifier needs "issuer", "audience", and either "jwksUrl" or "keys"')
  }
  const verifier = import('./jwt.ts').then(({ JwtVerifier }) => new JwtVerifier(options))
  return async (token) => (await verifier).verify(token)
}
