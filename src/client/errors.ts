// Failures of our own. An error that the server sent is an RpcError.

export interface ConnectionErrorOptions extends ErrorOptions {
  mayHaveRun?: boolean
  status?: number
}

/** The server could not be reached, went away, or sent something that is not MCP. */
export class ConnectionError extends Error {
  override name = 'ConnectionError'
  /** False when the request provably never reached a handler, so that sending it again is safe. */
  readonly mayHaveRun: boolean
  /** The HTTP status, where one was the cause. */
  readonly status: number | undefined

  constructor(message: string, options: ConnectionErrorOptions = {}) {
    super(message, options)
    this.mayHaveRun = options.mayHaveRun ?? true
    this.status = options.status
  }
}

/** A deadline passed. The request was cancelled on the wire, and may have run. */
export class TimeoutError extends Error {
  override name = 'TimeoutError'
}

/** The server wants credentials that we do not have, or refuses those that we do. */
export class AuthorizationError extends Error {
  override name = 'AuthorizationError'
}
