// Text from the command line, as the value that a schema asks for. The schema decides, never the look of the text.
import { isObject, type JsonObject } from '../protocol/json.ts'

const BOOLEANS = new Map([
  ...['true', 'yes', 'y', '1'].map((word) => [word, true] as const),
  ...['false', 'no', 'n', '0'].map((word) => [word, false] as const),
])

/** A schema and those that it combines. References must have been inlined. */
export function branchesOf(schema: unknown): JsonObject[] {
  if (!isObject(schema)) return []
  return [schema, ...[schema.anyOf, schema.oneOf, schema.allOf].flat().flatMap(branchesOf)]
}

/** The JSON types that a schema names. */
export function typesOf(schema: unknown): string[] {
  return [...new Set(branchesOf(schema).flatMap((branch) => (branch.type ?? []) as string | string[]))]
}

/** The values that a schema lists. */
export function constantsOf(schema: unknown): unknown[] {
  return branchesOf(schema).flatMap((branch) => ('const' in branch ? [branch.const] : [branch.enum ?? []].flat()))
}

/** Whether JSON text has a whole number that would lose digits when parsed. */
export function hasInexactNumber(json: string): boolean {
  const tokens = json.match(/"[^"\\]*(?:\\.[^"\\]*)*"?|[\d.eE+-]+/g) ?? []
  return tokens.some((token) => /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token)))
}

/** The value that `text` stands for. Text that stands for none is returned as it is, for validation to refuse. */
export function fromText(text: string, schema: unknown): unknown {
  const constants = constantsOf(schema)
  if (constants.includes(text)) return text
  const listed = constants.find((value) => JSON.stringify(value) === text)
  if (listed !== undefined) return listed
  const types = typesOf(schema)
  const isFreeText = (branch: JsonObject): boolean =>
    [branch.type].flat().includes('string') && !branch.enum && !('const' in branch)
  if (branchesOf(schema).some(isFreeText)) return text
  if (types.includes('number') || types.includes('integer')) {
    const isWhole = /^[-+]?\d+$/.test(text)
    const exact = isWhole ? Number.isSafeInteger(Number(text)) : Number.isFinite(Number(text))
    if (exact && /^[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?$/i.test(text)) return Number(text)
  }
  if (types.includes('boolean') && BOOLEANS.has(text.toLowerCase())) return BOOLEANS.get(text.toLowerCase())
  if (types.includes('null') && text === 'null') return null
  if ((types.includes('array') && text.startsWith('[')) || (types.includes('object') && text.startsWith('{'))) {
    try {
      return hasInexactNumber(text) ? text : JSON.parse(text)
    } catch {
      return text
    }
  }
  return types.includes('array') ? [fromText(text, branchesOf(schema).find((branch) => branch.items)?.items)] : text
}
