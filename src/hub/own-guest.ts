import { METHOD_NOT_FOUND, RpcError } from '../protocol/errors.ts'
import type { JsonObject } from '../protocol/json.ts'
import type { ClientCapabilities, Question } from '../protocol/types.ts'
import { type Guest, profileOf } from './guest.ts'
import type { HubOptions } from './options.ts'

/** The program that holds the hub, as a guest whose questions go to the handlers in its options. */
export function ownGuest(options: HubOptions): Guest {
  const { onElicit, onSample, onRoots, onLog } = options
  const capabilities: ClientCapabilities = {
    ...(onElicit && { elicitation: { form: {}, url: {} } }),
    ...(onSample && { sampling: {} }),
    ...(onRoots && { roots: {} }),
    ...options.capabilities,
  }
  const ask = async (question: Question, server: string, signal: AbortSignal): Promise<JsonObject> => {
    if (question.method === 'elicitation/create' && onElicit) return onElicit(question.params, server, signal)
    if (question.method === 'sampling/createMessage' && onSample) return onSample(question.params, server, signal)
    if (question.method === 'roots/list' && onRoots) return { roots: await onRoots(server, signal) }
    throw new RpcError(METHOD_NOT_FOUND, `This client does not answer ${question.method}`)
  }
  return {
    capabilities,
    profile: profileOf(capabilities),
    label: '',
    session: { ask, log: (message, server) => onLog?.(message, server), notify() {}, onClose() {} },
  }
}
