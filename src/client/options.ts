import type { JsonObject } from '../protocol/json.ts'
import type { Era, Revision } from '../protocol/revisions.ts'
import type {
  ClientCapabilities,
  ElicitParams,
  ElicitResult,
  Implementation,
  InProcessServer,
  ListKind,
  LogLevel,
  LogMessage,
  Progress,
  Question,
  Root,
  SampleParams,
  SampleResult,
  Task,
} from '../protocol/types.ts'
import type { Authorizer } from './authorizer.ts'

export type Transport = 'stdio' | 'http' | 'sse' | 'in-process'

/** `disconnected` is not final: the next request connects again. Only `close()` leads to `closed`. */
export type ClientState = 'connecting' | 'connected' | 'disconnected' | 'closed'

/** `noise` is output that is not JSON-RPC, `server` any other fault of the server's, `listener` one of your own. */
export type DiagnosticKind = 'noise' | 'server' | 'listener'

/** A server that runs as a child process. */
export interface StdioTarget {
  command: string
  args?: string[]
  /** Merged over a small, safe part of our own environment. Pass `process.env` to hand over all of it. */
  env?: Record<string, string | undefined>
  cwd?: string
  /** Called with what the server writes to stderr. The end of it is also quoted when the server dies. */
  onStderr?(text: string): void
}

/** The parts of fetch that the client uses, so that any implementation fits without a cast. */
export interface FetchInit {
  method: string
  headers: Record<string, string>
  body?: string
  redirect: 'manual'
  signal: AbortSignal
}

export interface FetchResponse {
  status: number
  headers: { get(name: string): string | null }
  body: { getReader(): { read(): Promise<{ value?: Uint8Array }>; cancel(): Promise<void> } } | null
}

/** A server at a URL. */
export interface HttpTarget {
  url: string | URL
  headers?: Record<string, string>
  /** Pins Streamable HTTP or the 2024-11-05 SSE transport, in place of detection. */
  transport?: 'http' | 'sse'
  /** Where to POST on the SSE transport, for a server behind a proxy that announces the wrong place. */
  messageUrl?: string | URL
  /** Used in place of node:http, for a proxy, a dispatcher or a server with no socket. */
  fetch?: (url: string, init: FetchInit) => FetchResponse | Promise<FetchResponse>
  auth?: Authorizer
}

/** A server in this process. */
export interface InProcessTarget {
  server: InProcessServer
}

export interface ClientOptions {
  /** Pins the era, in place of detection. */
  era?: Era
  /** The revision to offer in a legacy handshake, the newest by default. The server may answer with another. */
  offer?: Revision
  /** How long connecting, or a request, may go without a sign of life. 60 seconds by default; may be Infinity. */
  timeoutMs?: number
  /** Aborts connecting. It has no effect once `connect` has resolved. */
  signal?: AbortSignal
  /** The largest message to accept, in bytes. 64 MiB by default. */
  maxMessageBytes?: number
  clientInfo?: Implementation
  /** Merged over the capabilities that the handlers below imply. */
  capabilities?: ClientCapabilities
  /** The least severe log messages to ask for. `info` by default when there is an `onLog`. */
  logLevel?: LogLevel
  /** Answers a form, or a request to visit a URL. Fields left out of an accepted form get their defaults. */
  onElicit?(params: ElicitParams, signal: AbortSignal): ElicitResult | Promise<ElicitResult>
  onSample?(params: SampleParams, signal: AbortSignal): SampleResult | Promise<SampleResult>
  onRoots?(signal: AbortSignal): Root[] | Promise<Root[]>
  /** Answers questions in their wire form, in place of the three above. Declare them in `capabilities`. */
  onQuestion?(key: string, question: Question, signal: AbortSignal): Promise<JsonObject>
  /** Log messages that no request's own `onLog` takes. */
  onLog?(message: LogMessage): void
  /** A list has changed, or may have while the connection was down. */
  onListChanged?(kind: ListKind): void
  /** Notifications that nothing else here takes. */
  onNotification?(method: string, params: JsonObject): void
  /** Something was wrong and was worked around, such as noise on stdout or a malformed tool. */
  onDiagnostic?(text: string, kind: DiagnosticKind): void
  /** Every JSON-RPC message, as text. */
  onTrace?(direction: 'send' | 'receive', text: string): void
  /** The state changed. `error` says why it is `disconnected`. */
  onState?(state: ClientState, error?: Error): void
}

export type ConnectOptions = (StdioTarget | HttpTarget | InProcessTarget) & ClientOptions

export interface RequestOptions {
  /** Cancels the request on the wire, and rejects with the signal's reason. */
  signal?: AbortSignal
  /** How long the request may go without progress. The clock stands still while a question is being answered. */
  timeoutMs?: number
  /** How long the request may take in all, whatever its progress. Unlimited by default. */
  totalTimeoutMs?: number
  /** Merged into the request's `_meta`. */
  meta?: JsonObject
  /** Skips results that the server's cache hints let us keep. */
  fresh?: boolean
  onProgress?(progress: Progress): void
  /** This request's log messages, where they can be told from others: see `onNotification`. */
  onLog?(message: LogMessage): void
  logLevel?: LogLevel
  /** Called with each state of the task, if the server answers with one. The request still resolves to the result. */
  onTask?(task: Task): void
  /** Modern era: declared for this request alone, in place of the client's own. Tasks are always added. */
  capabilities?: ClientCapabilities
  /**
   * Answers this request's questions, in place of the client's handlers. A legacy server does not say which request a
   * question is about, so there it gets those that come on its own HTTP stream, or, if the client has no
   * `onQuestion`, while it is the only one in flight.
   */
  onQuestion?(key: string, question: Question, signal: AbortSignal): Promise<JsonObject>
  /** Other notifications that come on this request's own stream, or while it is the only one in flight. */
  onNotification?(method: string, params: JsonObject): void
}
