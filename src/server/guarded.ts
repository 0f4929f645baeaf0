/** Runs a user's hook whose failure no client can be told of. Resolves to its result, if it has one. */
export async function guarded(what: string, hook: () => unknown): Promise<unknown> {
  try {
    return await hook()
  } catch (error) {
    console.error(`${what} failed:`, error)
    return undefined
  }
}
