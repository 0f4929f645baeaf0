import { canonical, type JsonObject } from '../protocol/json.ts'
import type { ClientCapabilities, Implementation, LogMessage, Question, Tool } from '../protocol/types.ts'

/** The lasting link to one client, for what a server sends outside any call. */
export interface GuestSession {
  /** Absent for a modern client, which can be asked only within a call. */
  ask?(question: Question, server: string, signal: AbortSignal): Promise<JsonObject>
  log(message: LogMessage, server: string): void
  notify(method: string, params: JsonObject): void
  onClose(listener: () => void): void
}

/** Somebody for whom the hub acts: the program that holds it, or a client of `hubServer`. */
export interface Guest {
  capabilities: ClientCapabilities
  /** Guests of one profile look the same to a server, so they may share a legacy connection and its lists. */
  profile: string
  /** Who is authenticated, and in which program. It is all that tells clients with no session apart. */
  label: string
  info?: Implementation
  session?: GuestSession
  /** It decides for itself how long to wait, and cancels; so no default deadline applies. */
  patient?: boolean
  /** The roots of a guest that cannot be asked outside a call, once a server has shown that it keeps them. */
  roots?: JsonObject
  /** Whether the guest may use a server at all, and then one of its tools. */
  sees?(server: string, tool?: Tool): boolean
}

/** Whether two guests are one client, as far as can be told. */
export function isSameClient(a: Guest, b: Guest): boolean {
  if (a.session || b.session) return a.session === b.session
  return a.label === b.label && (!a.roots || !b.roots || canonical(a.roots) === canonical(b.roots))
}

/** Whether a server may put questions to this guest. */
export function takesQuestions({ capabilities }: Guest): boolean {
  return Boolean(capabilities.elicitation ?? capabilities.sampling ?? capabilities.roots)
}

/** The profile of clients with these capabilities. Different users never share one. */
export function profileOf(capabilities: ClientCapabilities, user = ''): string {
  // One program announces changes of roots in one era and not in the other.
  return user + canonical(capabilities.roots ? { ...capabilities, roots: {} } : capabilities)
}
