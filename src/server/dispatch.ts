// The one way from an incoming message to its handler, whatever the transport.
import { tracingChannel } from 'node:diagnostics_channel'
import { INTERNAL_ERROR, INVALID_REQUEST, METHOD_NOT_FOUND, RpcError, toRpcError } from '../protocol/errors.ts'
import { isObject, type JsonObject } from '../protocol/json.ts'
import { type Decoded, encodeError, isRequestId, type RpcNotification, type RpcRequest } from '../protocol/jsonrpc.ts'
import { METHODS } from '../protocol/methods.ts'
import { eraOf } from '../protocol/revisions.ts'
import type { Result } from '../protocol/types.ts'
import { BUILTINS } from './builtins.ts'
import { Call } from './call.ts'
import type { ClientProfile, MaybePromise } from './context.ts'
import type { Core } from './core.ts'
import { isModern, readClient } from './envelope.ts'
import { guarded } from './guarded.ts'
import { MAX_HELD_SIZE, SMALL_SIZE } from './options.ts'
import { type Exchange, NotRun, Round, SharedExchange } from './round.ts'
import type { Session } from './session.ts'

const LAST_REVISION_WITH_BATCHES = '2025-03-26'
const tracing = tracingChannel('ferrule.request')

type Request = { method: string; params: JsonObject }

/**
 * Serves one message or batch; `exchange.end` is called exactly once, now or later.
 * Returns the round of a single request that is still running.
 */
export function receive(
  core: Core,
  decoded: Decoded | Decoded[],
  text: string,
  exchange: Exchange,
  session: Session | undefined,
): Round | undefined {
  if (Array.isArray(decoded)) receiveBatch(core, decoded, text, exchange, session)
  else if (decoded.kind === 'request') return receiveRequest(core, decoded.message, text, exchange, session)
  else if (decoded.kind === 'invalid') refuse(exchange, decoded.id, decoded.error, session)
  else {
    overhear(core, decoded, session)
    exchange.end(undefined, decoded.kind === 'ignored' ? decoded.error : undefined)
  }
  return undefined
}

/** Takes a message that gets no reply. */
export function overhear(core: Core, decoded: Decoded, session: Session | undefined): void {
  if (decoded.kind === 'response') session?.questions.settle(decoded.message)
  else if (decoded.kind === 'ignored') session?.questions.take(decoded.id)?.reject(decoded.error)
  else if (decoded.kind === 'notification') receiveNotification(core, decoded.message, session)
}

function receiveNotification(core: Core, { method, params = {} }: RpcNotification, session: Session | undefined): void {
  if (method === 'notifications/cancelled' && isRequestId(params.requestId)) {
    const reason = typeof params.reason === 'string' ? params.reason : 'The client cancelled the request'
    session?.rounds.get(params.requestId)?.cancel(reason)
  }
  for (const listener of core.notificationListeners)
    guarded(`A listener for ${method}`, () => listener(method, params, session))
}

function refuse(exchange: Exchange, id: RpcRequest['id'] | null, error: RpcError, session: Session | undefined): void {
  // JSON-RPC writes an unreadable id as null; from 2025-11-25 on, MCP leaves it out.
  const unread = revisionOf(exchange, session) >= '2025-11-25' ? undefined : null
  exchange.end(encodeError(id ?? unread, error), error, true)
}

function revisionOf({ headers }: Exchange, session: Session | undefined): string {
  return session?.client?.revision ?? String(headers?.['mcp-protocol-version'] ?? '')
}

function receiveBatch(
  core: Core,
  batch: Decoded[],
  text: string,
  exchange: Exchange,
  session: Session | undefined,
): void {
  const modern = batch.some((entry) => entry.kind === 'request' && isModern(entry.message, exchange.headers))
  if (modern || revisionOf(exchange, session) > LAST_REVISION_WITH_BATCHES) {
    const message = `Batches ended with revision ${LAST_REVISION_WITH_BATCHES}; send each message alone`
    refuse(exchange, null, new RpcError(INVALID_REQUEST, message), session)
    return
  }
  const responses: (string | undefined)[] = []
  let waiting = batch.length
  for (const [index, entry] of batch.entries()) {
    const end = (response?: string): void => {
      responses[index] = response
      if (--waiting === 0) endBatch(exchange, responses)
    }
    // The text goes with one entry alone, so that it counts as held once.
    receive(core, entry, index === 0 ? text : '', new SharedExchange(exchange, end, exchange), session)
  }
}

function endBatch(exchange: Exchange, replies: (string | undefined)[]): void {
  const responses = replies.filter((reply) => reply !== undefined)
  let joined: string | undefined
  try {
    joined = responses.length > 0 ? `[${responses.join(',')}]` : undefined
  } catch {
    joined = encodeError(null, new RpcError(INTERNAL_ERROR, 'The replies are too long for one batch; send fewer'))
  }
  exchange.end(joined)
}

function receiveRequest(
  core: Core,
  request: RpcRequest,
  text: string,
  exchange: Exchange,
  session: Session | undefined,
): Round | undefined {
  let client: ClientProfile
  try {
    if (core.closing) throw new NotRun('The server is shutting down')
    client = readClient(request, exchange, session?.client, core.revisions)
  } catch (error) {
    refuse(exchange, request.id, toRpcError(error), session)
    return undefined
  }
  const round = new Round(core, request, text, client, exchange, session)
  // Remembered at once, since the next request may be read before this one is answered.
  if (session && request.method === 'initialize' && !round.modern) session.client = client

  if (round.params.requestState !== undefined && round.modern && METHODS.get(round.method)?.mayAsk) {
    core
      .desk()
      .then((desk) => desk.resume(round))
      .then((call) => call && run(core, call))
      .catch((error) => round.settle(toRpcError(error)))
  } else if (text.length > SMALL_SIZE && core.heldSize > MAX_HELD_SIZE) {
    round.settle(new NotRun(`Unfinished calls hold over ${MAX_HELD_SIZE} bytes, so try again once some have ended`))
  } else {
    run(core, new Call(core, round))
  }
  if (round.done) return undefined
  round.track()
  return round
}

function run(core: Core, call: Call): void {
  const request = { method: call.round.method, params: call.round.params }
  const fail = (error: unknown): void => call.finish(toRpcError(error))
  const succeed = (result: unknown): void => {
    if (result === undefined || isObject(result)) call.finish(result ?? {})
    else fail(new TypeError(`The handler of ${request.method} must return an object`))
  }
  let result: MaybePromise<Result>
  try {
    result = (tracing as { hasSubscribers?: boolean }).hasSubscribers
      ? (tracing.tracePromise(async () => pass(core, request, call, 0), { ...request, ctx: call }) as Promise<Result>)
      : pass(core, request, call, 0)
  } catch (error) {
    fail(error)
    return
  }
  if (result instanceof Promise) result.then(succeed, fail)
  else succeed(result)
}

/** Passes a request through the middleware from `index` on, and then to its handler. */
function pass(core: Core, request: Request, call: Call, index: number): MaybePromise<Result> {
  const middleware = core.middleware[index]
  if (middleware) return middleware(request, call, async () => pass(core, request, call, index + 1))

  const { method, params } = request
  const era = METHODS.get(method)?.era
  if (era && era !== eraOf(call.client.revision)) {
    throw new RpcError(METHOD_NOT_FOUND, `Method not found: ${method} is not part of revision ${call.client.revision}`)
  }
  const builtin = BUILTINS.get(method)
  const custom = core.methods.get(method) ?? (builtin ? undefined : core.methods.get('*'))
  if (custom) return custom(params, call)
  if (builtin) return builtin(core, params, call)
  throw new RpcError(METHOD_NOT_FOUND, `Method not found: ${method.slice(0, 200)}`)
}
