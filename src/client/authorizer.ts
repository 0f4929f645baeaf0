/** A server's refusal of a request's credentials. */
export interface Refusal {
  status: 401 | 403
  wwwAuthenticate?: string
  /** The token that the refused request carried. */
  token?: string
}

/** A source of bearer tokens for HTTP servers. `oauth()` makes one. */
export interface Authorizer {
  /** The token to send, refreshed if that is due. Called before every HTTP request. */
  token(server: URL): Promise<string | undefined>
  /**
   * Resolves when a retry is worthwhile, and otherwise throws an AuthorizationError. A request is retried at most
   * three times, and its deadline stands still meanwhile, since a person may be logging in.
   */
  challenge(server: URL, refusal: Refusal, signal?: AbortSignal): Promise<void>
}
