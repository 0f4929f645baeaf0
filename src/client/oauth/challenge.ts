const ITEM = /([\w!#$%&'*+.^`|~-]+)(?:\s*=\s*(?:"([^"\\]*(?:\\.[^"\\]*)*)"|([^\s,]*)))?/g

/** The parameters of the Bearer challenge in a `WWW-Authenticate` header, which may list other schemes too. */
export function bearerChallenge(header = ''): Partial<Record<string, string>> {
  const parameters: [string, string][] = []
  let scheme = ''
  for (const [, name = '', quoted, bare] of header.matchAll(ITEM)) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare
    if (value === undefined) scheme = name.toLowerCase()
    else if (scheme === 'bearer') parameters.push([name.toLowerCase(), value])
  }
  return Object.fromEntries(parameters)
}

/** The scopes in some space-separated lists, each once. */
export function scopesIn(...lists: (string | undefined)[]): string[] {
  return [...new Set(lists.join(' ').split(' '))].filter(Boolean)
}
