import type { ConnectOptions, RequestOptions, Transport } from '../client/options.ts'
import type { Revision } from '../protocol/revisions.ts'
import type {
  ClientCapabilities,
  ElicitParams,
  ElicitResult,
  Implementation,
  ListKind,
  LogMessage,
  Root,
  SampleParams,
  SampleResult,
  ServerCapabilities,
  Tool,
} from '../protocol/types.ts'

interface HubServerSettings {
  name: string
  /** Patterns, with `*`, for the server's own tool names. Without it, every tool is allowed. */
  allow?: string[]
  /** Patterns for the tools to hide and refuse. It wins over `allow`. */
  deny?: string[]
  /** Whether its names start with `NAME__`. By default they do when there is another server. Bare names win a clash. */
  prefix?: boolean
  /** Gives each client of the hub a connection of its own. */
  isolate?: boolean
  disabled?: boolean
  /** Tells `update` whether the server has changed. Without it, the options of `connect` are compared. */
  fingerprint?: string
}

/** A server behind the hub: the options of `connect`, or a way to get them, such as an entry of a config file. */
export type HubServer = HubServerSettings & (ConnectOptions | { resolve(): Promise<ConnectOptions> })

export interface HubOptions {
  servers: HubServer[]
  /** Connects to a server at its first use rather than now, when it is known what its client can do. */
  lazy?: boolean
  /** Declared for the hub's own requests, over what the handlers below imply. Needed for a request's `onQuestion`. */
  capabilities?: ClientCapabilities
  onElicit?(params: ElicitParams, server: string, signal: AbortSignal): ElicitResult | Promise<ElicitResult>
  onSample?(params: SampleParams, server: string, signal: AbortSignal): SampleResult | Promise<SampleResult>
  onRoots?(server: string, signal: AbortSignal): Root[] | Promise<Root[]>
  onLog?(message: LogMessage, server: string): void
  /** Something was wrong and was worked around. */
  onDiagnostic?(text: string, server: string): void
  /** What a server writes to stderr. */
  onStderr?(text: string, server: string): void
  onTrace?(server: string, direction: 'send' | 'receive', text: string): void
  limits?: Partial<HubLimits>
}

export interface HubLimits {
  /** The most connections to one server. 16 by default. */
  connections: number
  /** How long a spare connection stays open with no client. 10 minutes by default. */
  idleMs: number
  /** How long a call waits for its turn on a shared legacy connection. 2 seconds by default. */
  turnMs: number
}

export interface HubRequestOptions extends RequestOptions {
  /**
   * Who is behind the request, such as a conversation. A legacy server does not say which call a question is about,
   * so it may go to any running call of the same party; parties take turns. By default, the `onQuestion` function.
   */
  party?: unknown
}

/** `idle` is a server of a lazy hub that nobody has used. A `failed` one is tried again by itself. */
export type ServerState = 'idle' | 'connecting' | 'ready' | 'failed' | 'disabled'

export interface ServerStatus {
  name: string
  state: ServerState
  /** Why it is `failed`. */
  error?: string
  /** The same, as it was thrown. */
  cause?: unknown
  /** What its tool and prompt names start with; empty when they pass unchanged. */
  prefix: string
  toolCount: number
  connections: number
  serverInfo?: Implementation
  instructions?: string
  capabilities?: ServerCapabilities
  revision?: Revision
  transport?: Transport
}

/** Where a name of the hub leads: the server, and the tool as that server lists it. */
export interface Route {
  server: string
  tool: Tool
}

/** One of the lists, or the servers and their states. */
export type HubChange = ListKind | 'servers'
