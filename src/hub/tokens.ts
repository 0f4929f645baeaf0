const ASCII_PER_TOKEN = 4

/**
 * Roughly how many tokens a model spends on a text, or on a value as JSON: one for four ASCII characters, and
 * one for every other character. Good enough for a budget; tokenizers differ too much for more.
 */
export function estimateTokens(value: unknown): number {
  const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? '')
  let wide = 0
  for (let at = 0; at < text.length; at++) if (text.charCodeAt(at) > 0x7f) wide++
  return Math.ceil((text.length - wide) / ASCII_PER_TOKEN) + wide
}
