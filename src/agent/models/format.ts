import type { JsonObject } from '../../protocol/json.ts'
import type { Definition } from './definitions.ts'
import type { Draft } from './draft.ts'
import type { Turn } from './model.ts'
import type { Quirk } from './quirks.ts'

/** A request with everything settled that does not depend on the wire format. */
export interface Prepared {
  model: string
  system?: string
  turns: Turn[]
  /** Absent rather than empty, which some endpoints refuse. */
  tools?: Definition[]
  maxTokens?: number
  temperature?: number
  contextTokens?: number
  quirks: ReadonlySet<Quirk>
}

/** One wire format. It does no I/O. */
export interface Format {
  encode(request: Prepared): JsonObject
  /** Gives the reader for one reply. It takes each frame of a stream, or the one body of a plain reply. */
  decoder(draft: Draft): (frame: JsonObject) => void
}
