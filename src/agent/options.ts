import type { JsonObject } from '../protocol/json.ts'
import type { ElicitParams, ElicitResult } from '../protocol/types.ts'
import type { Conversation } from './conversation.ts'
import type { Image } from './messages.ts'

/** What the user is asked to allow. All of its text may come from the model or a server. */
export interface ApprovalRequest {
  /** A call; a built-in tool reaching outside the roots; or a server asking to use the model. */
  kind: 'tool' | 'folder' | 'sampling'
  /** The call that it is about. */
  callId: string
  /** The tool's name in the hub. */
  tool: string
  server: string
  arguments: JsonObject
  /** What will happen: a unified diff, a command, a folder's path, the arguments as JSON, or a server's prompt. */
  preview: { type: 'diff' | 'command' | 'folder' | 'arguments' | 'prompt'; text: string }
  /** What `always` would allow for the rest of the conversation, such as "the command npm test". */
  always: string
}

export type Approval = 'once' | 'always' | 'no'

export interface RunOptions {
  /** The conversation to continue; by default a new one, which is not stored. */
  conversation?: Conversation
  images?: Image[]
  /** Stops the run with the outcome `aborted`. Leaving the loop over its events stops it too. */
  signal?: AbortSignal
  /** Offers only the built-in tools that read, inside the roots, whatever the rules allow. Nobody is asked anything. */
  readOnly?: boolean
  /** Asks the user, one request at a time. Without it, whatever needs approval is denied. */
  onApproval?(request: ApprovalRequest, signal: AbortSignal): Approval | Promise<Approval>
  /** Puts a server's question to the user, one at a time. Without it, questions are declined. */
  onElicit?(
    params: ElicitParams,
    from: { server: string; callId: string },
    signal: AbortSignal,
  ): ElicitResult | Promise<ElicitResult>
}
