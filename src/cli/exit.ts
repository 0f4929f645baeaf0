export const EXIT = { ok: 0, failed: 1, usage: 2, connection: 3, authorization: 4, interrupted: 130 } as const

/** The command line is wrong. The message says what to change. */
export class UsageError extends Error {
  override name = 'UsageError'
}

// By name, so that no command has to load the client for the sake of its error classes.
const CODES = new Map<string, number>([
  ['UsageError', EXIT.usage],
  ['ConfigError', EXIT.usage],
  ['ConnectionError', EXIT.connection],
  ['TimeoutError', EXIT.connection],
  ['AuthorizationError', EXIT.authorization],
  ['AbortError', EXIT.interrupted],
])

export function exitCodeOf(error: unknown): number {
  return (error instanceof Error && CODES.get(error.name)) || EXIT.failed
}

/** Exits once all that was written has left the process; a bare `process.exit` cuts piped output short. */
export async function exit(code: number): Promise<never> {
  process.exitCode = code
  const pending = [process.stdout, process.stderr].filter((stream) => stream.writableLength > 0)
  await Promise.all(pending.map((stream) => new Promise((flushed) => stream.write('', flushed))))
  process.exit()
}

/** Makes something from the user's options, whose refusal is then a usage error. */
export function asUsage<T>(make: () => T): T {
  try {
    return make()
  } catch (error) {
    throw new UsageError((error as Error).message)
  }
}
