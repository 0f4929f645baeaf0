// The vocabulary of MCP. Each type is the union of what the five revisions allow.
import type { ErrorObject } from './errors.ts'
import type { JsonObject } from './json.ts'

export type Role = 'user' | 'assistant'

/** Log levels, from the least severe to the most. */
export const LOG_LEVELS = ['debug', 'info', 'notice', 'warning', 'error', 'critical', 'alert', 'emergency'] as const
export type LogLevel = (typeof LOG_LEVELS)[number]

export type Icon = { src: string; mimeType?: string; sizes?: string[]; theme?: 'light' | 'dark' }

/** What tools, prompts and resources show to people and models. */
export type Described = { title?: string; description?: string; icons?: Icon[]; _meta?: JsonObject }

export type Implementation = Omit<Described, '_meta'> & { name: string; version: string; websiteUrl?: string }

export type ClientCapabilities = {
  roots?: { listChanged?: boolean }
  sampling?: { context?: JsonObject; tools?: JsonObject }
  elicitation?: { form?: JsonObject; url?: JsonObject }
  extensions?: Record<string, JsonObject>
  experimental?: Record<string, JsonObject>
}

export type ServerCapabilities = {
  tools?: { listChanged?: boolean }
  prompts?: { listChanged?: boolean }
  resources?: { listChanged?: boolean; subscribe?: boolean }
  logging?: JsonObject
  completions?: JsonObject
  extensions?: Record<string, JsonObject>
  experimental?: Record<string, JsonObject>
}

export type Result = { _meta?: JsonObject; [member: string]: unknown }

/** How long a result stays fresh, and whether callers may share it. */
export type CacheHints = { ttlMs?: number; cacheScope?: 'public' | 'private' }

export type InitializeResult = Result & {
  protocolVersion: string
  capabilities: ServerCapabilities
  serverInfo: Implementation
  instructions?: string
}

export type DiscoverResult = Result &
  CacheHints & { supportedVersions: string[]; capabilities: ServerCapabilities; instructions?: string }

// Content

export type Annotations = { audience?: Role[]; priority?: number; lastModified?: string }
type Annotated = { annotations?: Annotations; _meta?: JsonObject }

export type TextContent = Annotated & { type: 'text'; text: string }
export type ImageContent = Annotated & { type: 'image'; data: string; mimeType: string }
export type AudioContent = Annotated & { type: 'audio'; data: string; mimeType: string }
export type ResourceLink = Resource & { type: 'resource_link' }
export type EmbeddedResource = Annotated & { type: 'resource'; resource: ResourceContents }
export type ContentBlock = TextContent | ImageContent | AudioContent | ResourceLink | EmbeddedResource

// Tools

export type ToolAnnotations = {
  title?: string
  readOnlyHint?: boolean
  destructiveHint?: boolean
  idempotentHint?: boolean
  openWorldHint?: boolean
}

export type Tool = Described & {
  name: string
  /** A JSON Schema of type `object`. Example arguments are under its `examples`. */
  inputSchema: JsonObject
  outputSchema?: JsonObject
  annotations?: ToolAnnotations
}

export type CallToolResult = Result & { content: ContentBlock[]; structuredContent?: unknown; isError?: boolean }

// Resources

export type Resource = Described & Annotated & { uri: string; name: string; mimeType?: string; size?: number }
export type ResourceTemplate = Described & Annotated & { uriTemplate: string; name: string; mimeType?: string }
export type ResourceContents = { uri: string; mimeType?: string; _meta?: JsonObject } & (
  | { text: string }
  | { blob: string }
)
export type ReadResourceResult = Result & CacheHints & { contents: ResourceContents[] }

// Prompts and completion

export type PromptArgument = { name: string; title?: string; description?: string; required?: boolean }
export type Prompt = Described & { name: string; arguments?: PromptArgument[] }
export type PromptMessage = { role: Role; content: ContentBlock }
export type GetPromptResult = Result & { description?: string; messages: PromptMessage[] }

export type CompleteParams = {
  ref: { type: 'ref/prompt'; name: string } | { type: 'ref/resource'; uri: string }
  argument: { name: string; value: string }
  context?: { arguments?: Record<string, string> }
}
export type CompleteResult = Result & { completion: { values: string[]; total?: number; hasMore?: boolean } }

// Notifications

export type Progress = { progress: number; total?: number; message?: string }
export type LogMessage = { level: LogLevel; data: unknown; logger?: string }
/** The lists whose changes a server announces, as `notifications/KIND/list_changed`. */
export type ListKind = 'tools' | 'prompts' | 'resources'

export type SubscriptionFilter = {
  toolsListChanged?: boolean
  promptsListChanged?: boolean
  resourcesListChanged?: boolean
  resourceSubscriptions?: string[]
  taskIds?: string[]
}

// Questions: what a server asks of a client

export type ElicitParams = { message: string; _meta?: JsonObject } & (
  | { mode?: 'form'; requestedSchema: JsonObject }
  | { mode: 'url'; url: string; elicitationId?: string }
)
export type ElicitResult = Result & { action: 'accept' | 'decline' | 'cancel'; content?: JsonObject }

export type ToolUseContent = { type: 'tool_use'; id: string; name: string; input: JsonObject }
export type ToolResultContent = CallToolResult & { type: 'tool_result'; toolUseId: string }
export type SamplingContent = TextContent | ImageContent | AudioContent | ToolUseContent | ToolResultContent
export type SamplingMessage = { role: Role; content: SamplingContent | SamplingContent[] }

export type SampleParams = {
  messages: SamplingMessage[]
  maxTokens: number
  systemPrompt?: string
  temperature?: number
  stopSequences?: string[]
  modelPreferences?: {
    hints?: { name?: string }[]
    costPriority?: number
    speedPriority?: number
    intelligencePriority?: number
  }
  includeContext?: 'none' | 'thisServer' | 'allServers'
  metadata?: JsonObject
  tools?: Tool[]
  toolChoice?: { mode?: 'auto' | 'required' | 'none' }
  _meta?: JsonObject
}
export type SampleResult = Result & SamplingMessage & { model: string; stopReason?: string }

export type Root = { uri: string; name?: string; _meta?: JsonObject }

export type Question =
  | { method: 'elicitation/create'; params: ElicitParams }
  | { method: 'sampling/createMessage'; params: SampleParams }
  | { method: 'roots/list'; params?: JsonObject }

export type InputRequiredResult = Result & {
  resultType: 'input_required'
  inputRequests?: Record<string, Question>
  requestState?: string
}

// The tasks extension

export type Task = {
  taskId: string
  status: 'working' | 'input_required' | 'completed' | 'cancelled' | 'failed'
  statusMessage?: string
  createdAt: string
  lastUpdatedAt: string
  ttlMs: number | null
  pollIntervalMs?: number
  inputRequests?: Record<string, Question>
  result?: Result
  error?: ErrorObject
}

/** A server that a client can reach inside the same process. Each side hands the other whole JSON-RPC messages. */
export interface InProcessServer {
  connect(send: (message: string) => void): { receive(message: string): void; close(): void }
}
