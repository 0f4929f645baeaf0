export type JsonObject = Record<string, unknown>

/** Whether a value is a JSON object: not null, and not an array. */
export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value)
}

/** JSON text that every reader takes for one line. */
export function stringify(value: unknown): string {
  return escapeSeparators(JSON.stringify(value))
}

/** Escapes U+2028 and U+2029 in JSON text, since some readers take them for line ends. */
export function escapeSeparators(text: string): string {
  if (!text.includes('\u2028') && !text.includes('\u2029')) return text
  return text.replaceAll('\u2028', '\\u2028').replaceAll('\u2029', '\\u2029')
}

/** JSON text with sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_key, member) =>
    isObject(member) ? Object.fromEntries(Object.entries(member).sort(([a], [b]) => (a < b ? -1 : 1))) : member,
  )
}
